/** One fresh clone, used by each route that starts from one, and deleted before the last tests. */
import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { dependencies, version } from "../../package.json";
import { signatureFault } from "../../scripts/build/mach-o-signature.ts";
import { lazy } from "../../src/common/values.ts";
import { OLDEST_PI } from "../../src/common/version.ts";
import { PI_PACKAGE } from "../../src/install/pi.ts";
import { hostTarget } from "../../src/install/system.ts";
import { call, ROOT, RUNTIME_PATHS } from "../support/index.ts";
import { RpcPi } from "../support/rpc.ts";
import { expectTaskFinishes, TASK_FILES } from "../transport/task.ts";
import { expectSelfTestPassed, expectWorkingPi, machine, megabytesIn, ONLINE, succeed } from "./machine.ts";
import { copySource, NPM } from "./source.ts";

const BUN = ["npx", "-y", `bun@${Bun.version}`];
const SLOW = 300_000;

let box;
let clone;
let setup;
const inClone = (argv) => succeed(box, argv, { cwd: clone, env: { ...ONLINE, PI_OFFLINE: "" } });

/** Packs a clone in which nothing has been installed. */
const pack = lazy(async () => {
	const cwd = await copySource(join(box.root, "fresh"));
	await succeed(box, ["npm", "pack", "--pack-destination", box.tmp], { cwd, env: ONLINE });
	return join(box.tmp, `pi-codex-${version}.tgz`);
});

beforeAll(async () => {
	box = await machine({ programs: { ...NPM, pi: undefined } });
	clone = await copySource(join(box.root, "clone"));
	setup = await inClone([...BUN, "run", "setup", "--yes"]);
}, SLOW);
afterAll(() => box[Symbol.asyncDispose]());

test("one command installs Pi and pi-codex where there is only Node and npm", () => {
	expect(setup.stdout).toMatch(/Set up Pi [\d.]+ on Bun/);
	expectSelfTestPassed(setup.stdout);
	expect(setup.stdout).toContain("Start Pi with: ~/.local/bin/pi");
});

test.each(["normal", "code", "notebook"])("that Pi finishes a whole task in %s mode", async (executionMode) => {
	const cwd = join(box.root, `task-${executionMode}`);
	box.write(TASK_FILES, cwd);
	box.writeAgent({ "pi-codex-conversion.json": { executionMode } });
	const argv = [join(box.command, "..", "pi"), ...box.piArgv(["--mode", "rpc"]).slice(2)];
	const pi = new RpcPi(argv, { cwd, env: box.env }, box.backend);
	await expectTaskFinishes(box, pi, executionMode).finally(() => pi.close());
});

test(
	"the packed tarball gives the extension, the command and typed subpaths",
	async () => {
		const tarball = await pack();
		expect(lstatSync(tarball).size).toBeLessThan(5_000_000);
		await using user = await machine({ programs: { npm: NPM.npm, node: RUNTIME_PATHS.node ?? NPM.node } });
		await succeed(user, ["pi", "install", `npm:pi-codex@file:${tarball}`], { env: ONLINE });
		expect(await megabytesIn(user.agentDir)).toBeLessThan(220);
		const prefix = join(user.agentDir, "npm");
		user.write(
			{
				"root.ts":
					'import { createApplyPatchTool } from "pi-codex";\nexport default () => void createApplyPatchTool();',
			},
			prefix,
		);
		const onRuntime = (runtime) => [
			RUNTIME_PATHS[runtime],
			...user.piArgv(["-e", join(prefix, "root.ts"), "-p", "go"]).slice(1),
		];
		await expectWorkingPi(user, onRuntime("bun"));

		const subpaths = [
			"code-mode",
			"code-mode-hooks",
			"code-mode-preflight",
			"developer-messages",
			"context-sharing",
			"realtime-voice",
			"apply-patch-display",
		];
		const imports = ["pi-codex", ...subpaths.map((name) => `pi-codex/${name}`)].map(
			(name, at) => `export * as api${at} from "${name}";`,
		);
		const misuse =
			'import { sendCodexDeveloperMessage } from "pi-codex/developer-messages";\nsendCodexDeveloperMessage(null as never, 42);';
		const compilerOptions = {
			module: "nodenext",
			strict: true,
			noEmit: true,
			skipLibCheck: true,
			types: [],
			paths: { "@earendil-works/*": [join(ROOT, "node_modules/@earendil-works/*")] },
		};
		user.write(
			{
				"uses.mjs": imports.slice(1).join("\n"),
				"typed.mts": [...imports, misuse].join("\n"),
				"tsconfig.json": { compilerOptions, files: ["typed.mts"] },
			},
			prefix,
		);
		await succeed(user, [NPM.node, "uses.mjs"], { cwd: prefix });
		const { stdout } = await user.run([NPM.node, join(ROOT, "node_modules/.bin/tsc")], { cwd: prefix });
		expect(stdout.trim().split("\n")).toEqual([
			expect.stringContaining("'number' is not assignable to parameter of type 'string'"),
		]);

		await expectWorkingPi(user);
		await succeed(user, ["pi", "remove", "npm:pi-codex"], { env: ONLINE });
		expect(await megabytesIn(user.agentDir)).toBeLessThan(10);
	},
	SLOW,
);

test(
	"a Pi package works without install scripts, and its setup deletes only dependencies that no other package needs",
	async () => {
		await using user = await machine({ programs: { npm: NPM.npm, node: RUNTIME_PATHS.node ?? NPM.node } });
		const prefix = join(user.agentDir, "npm");
		const install = (source, env = {}) => succeed(user, ["pi", "install", source], { env: { ...ONLINE, ...env } });
		/** Installs a package that shares a dependency with us, and returns a check that it can still load that. */
		async function installNeighbour(name, dependency) {
			const manifest = { name, version: "1.0.0", dependencies: { [dependency]: dependencies[dependency] } };
			user.write({ "package.json": manifest, "uses.mjs": `import "${dependency}";` }, join(user.tmp, name));
			await succeed(user, ["npm", "pack", join(user.tmp, name)], { cwd: user.tmp, env: ONLINE });
			await install(`npm:${name}@file:${join(user.tmp, `${name}-1.0.0.tgz`)}`);
			return () => succeed(user, [NPM.node, join(prefix, "node_modules", name, "uses.mjs")]);
		}
		const expectEarlierLoads = await installNeighbour("earlier", "https-proxy-agent");
		await install(`npm:pi-codex@file:${await pack()}`, { npm_config_ignore_scripts: "true" });
		expect(existsSync(join(prefix, "node_modules/pi-codex/dist/pi-codex"))).toBe(false);
		await expectWorkingPi(user);

		const command = [NPM.node, join(prefix, "node_modules/.bin/pi-codex")];
		expectSelfTestPassed((await succeed(user, [...command, "setup", "--yes"])).stdout);
		expect(await megabytesIn(user.agentDir, join(user.home, ".local"))).toBeLessThan(220);
		expect((await user.run([...command, "nonsense"])).code).toBe(2);
		await expectEarlierLoads();
		await succeed(user, ["npm", "rebuild", "pi-codex", "--prefix", prefix], { env: ONLINE });
		expect((await succeed(user, [...command, "helpers", "status"])).stdout).toMatch(/^✓ helper .*dist\/pi-codex\n$/);

		const expectLaterLoads = await installNeighbour("later", "markdown-it");
		await expectLaterLoads();
	},
	SLOW,
);

test(
	"a global npm install and its setup share one copy of the binary",
	async () => {
		await using user = await machine({ programs: { npm: NPM.npm, node: RUNTIME_PATHS.node ?? NPM.node } });
		const prefix = join(user.home, "global");
		const npm = (...args) => succeed(user, ["npm", ...args, "--global", "--prefix", prefix], { env: ONLINE });
		await npm("install", await pack());
		expectSelfTestPassed((await succeed(user, [join(prefix, "bin/pi-codex"), "setup", "--yes"])).stdout);
		expect(await megabytesIn(prefix, user.agentDir, join(user.home, ".local"))).toBeLessThan(220);
		await npm("rebuild", "pi-codex");

		await npm("uninstall", "pi-codex");
		await expectWorkingPi(user);
		await succeed(user, [user.command, "uninstall", "--yes"]);
		expect(await megabytesIn(prefix, user.agentDir)).toBeLessThan(10);
	},
	SLOW,
);

test(
	"the release script cross-builds, with checksums, notices and a valid macOS signature",
	async () => {
		await inClone([...BUN, "run", "release", hostTarget(), "win32-x64", "darwin-x64"]);
		const release = join(clone, "release");
		const sums = box
			.read(join(release, "SHA256SUMS"))
			.trim()
			.split("\n")
			.map((line) => line.split("  "));
		expect([...sums.map(([, file]) => file), "SHA256SUMS"].sort()).toEqual(readdirSync(release).sort());
		for (const [sum, file] of sums)
			expect(Bun.SHA256.hash(await Bun.file(join(release, file)).bytes(), "hex")).toBe(sum);
		expect(await Bun.file(join(release, "pi-codex-windows-x64.exe")).slice(0, 2).text()).toBe("MZ");
		const mac = readFileSync(join(release, "pi-codex-darwin-x64"));
		expect(signatureFault(mac)).toBeUndefined();
		// Bun's own file has a signature by Apple's tools, which the check must accept too.
		const signedByApple = readFileSync(join(clone, "node_modules/@oven/bun-darwin-x64/bin/bun"));
		expect(signatureFault(signedByApple)).toBeUndefined();
		mac[mac.length >> 1] ^= 1;
		expect(signatureFault(mac)).toMatch(/^1 of \d+ pages/);
		expect((await succeed(box, [join(release, `pi-codex-${hostTarget()}`), "--version"])).stdout).toBe(`${version}\n`);
		expect(box.read(join(release, "THIRD-PARTY-NOTICES.txt"))).toMatch(
			/^Bun .*[\s\S]*^ink [\d.]+ \(MIT\)\n\nMIT License/m,
		);
	},
	SLOW,
);

test("pi:link-checkout takes only a built checkout, and an install undoes it", async () => {
	const checkout = join(box.root, "pi");
	const link = [...BUN, "run", "pi:link-checkout", "--", checkout];
	const linked = join(clone, "node_modules/@earendil-works/pi-ai");
	const names = ["ai", "agent-core", "coding-agent", "tui"];
	for (const name of names) {
		box.write(
			{ [`packages/${name}/package.json`]: { name: `@earendil-works/pi-${name}`, version: "1.11.0", type: "module" } },
			checkout,
		);
	}
	expect(await box.run(link, { cwd: clone, env: ONLINE })).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("npm run build"),
	});
	expect(lstatSync(linked).isSymbolicLink()).toBe(false);

	for (const name of names) {
		const published = join(ROOT, `node_modules/@earendil-works/pi-${name}/dist/index.js`);
		box.write(
			{ "index.js": `export * from ${JSON.stringify(published)};`, "cli.js": 'console.log("2.0.0")' },
			join(checkout, "packages", name, "dist"),
		);
	}
	expect((await inClone(link)).stdout).toContain("Linked Pi 2.0.0");
	expect(realpathSync(linked)).toBe(join(checkout, "packages/ai"));

	await inClone([process.execPath, "install", "--frozen-lockfile"]);
	expect(lstatSync(linked).isSymbolicLink()).toBe(false);
	expect(existsSync(join(linked, "dist/index.d.ts"))).toBe(true);
	expect(readdirSync(join(checkout, "packages/ai/dist")).sort()).toEqual(["cli.js", "index.js"]);
});

test("with the clone deleted, the installed Pi and command work", async () => {
	rmSync(clone, { recursive: true });
	await expectWorkingPi(box, [join(box.command, "..", "pi"), ...box.piArgv(["-p", "go"]).slice(2)]);
	await succeed(box, [box.command, "helpers", "status"]);
});

test("the Pi that setup installed is told how to update itself", async () => {
	const pi = join(box.command, "..", "pi");
	box.writeAgent({ "pi-codex-conversion.json": {} });
	box.backend.reply(call("exec_command", { cmd: 'echo "$PI_SELF_UPDATE_COMMAND" > update' }));
	await succeed(box, [pi, ...box.piArgv(["-p", "go"]).slice(2)]);
	// `pi update` itself would ask pi.dev for the version.
	const update = box.read("update").trim().replace("{installSpec}", `${PI_PACKAGE}@${OLDEST_PI}`);
	await succeed(box, update.split(" "), { env: ONLINE });
	expect((await succeed(box, [pi, "--version"])).stdout).toBe(`${OLDEST_PI}\n`);
	expect(readdirSync(box.cwd)).toEqual(["update"]);
});
