import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isRunning } from "../../src/common/environment.ts";
import { readText } from "../../src/common/files.ts";
import { press } from "../cli/press.ts";
import { KEYS, PI_CLI, until } from "../support/index.ts";
import { CLASHING, doctor, installed, machine, npmPackage } from "./machine.ts";

const NO_PI = { programs: { pi: undefined } };

/** A process whose parent has gone stays a zombie where nothing reaps it, as in a container. */
const isAlive = (pid) => isRunning(Number(pid)) && !/\) Z /.test(readText(`/proc/${pid}/stat`) ?? "");

test("a healthy machine with no login is only warned, and the self-test leaves the real agent directory alone", async () => {
	await using box = await installed({ agentFiles: { "auth.json": {} }, env: { HTTPS_PROXY: "", PI_CODEX_FAST: "1" } });
	const before = readdirSync(box.agentDir);
	const report = await doctor(box);
	expect(report).toMatchObject({
		ok: true,
		code: 0,
		login: { status: "warn", fix: expect.stringContaining("/login") },
	});
	for (const check of report.checks) expect(Object.keys(check)).toEqual(["id", "status", "detail", "fix"]);
	const passing = report.checks.filter(({ status }) => status === "ok").map(({ id }) => id);
	const steps = ["tools", "command", "pty", "patch", "image", "cell", "guard"].map((step) => `self-test-${step}`);
	expect(passing).toEqual(
		expect.arrayContaining([
			"pi",
			"runtime",
			"extension",
			"helper",
			"shell",
			"pty",
			"settings",
			"clashes",
			"ledger",
			...steps,
		]),
	);
	expect(report.copilot.detail).toMatch(/\d{4}-\d\d-\d\d/);
	expect(readdirSync(box.agentDir)).toEqual(before);
	expect(box.backend.requests).toEqual([]);
});

describe("the self-test", () => {
	test("catches an extension that sends the model no tools", async () => {
		const strip = `export default (pi) => pi.on("before_provider_request", ({ payload }) =>
			({ ...payload, tools: undefined, input: payload.input.filter((item) => item.type !== "additional_tools") }));`;
		await using box = await installed({
			piSettings: { packages: ["npm:strips"] },
			agentFiles: npmPackage("strips", { "index.ts": strip }),
		});
		expect(await doctor(box)).toMatchObject({
			code: 1,
			"self-test-tools": {
				status: "fail",
				detail: "Pi sent the model no tools at all.",
				fix: expect.stringContaining("(strips)"),
			},
		});
	});

	test("only warns of a permission extension that blocks a tool", async () => {
		const guard =
			'export default (pi) => pi.on("tool_call", (call) => call.toolName === "apply_patch" ? { block: true, reason: "ask first" } : undefined);';
		await using box = await installed({ agentFiles: { "extensions/guard.ts": guard } });
		expect(await doctor(box)).toMatchObject({
			ok: true,
			"self-test-patch": { status: "warn", detail: expect.stringContaining("ask first") },
		});
	});

	test("does not wait for an extension that never shuts down, or for a process that it left", async () => {
		const lingers = `import { spawn } from "node:child_process";
			export default (pi) => {
				const wait = 'while test -d "$HOME"; do sleep 0.2; done';
				spawn("sh", ["-c", wait], { stdio: ["ignore", "ignore", "inherit"], detached: true }).unref();
				pi.on("session_shutdown", () => new Promise(() => setInterval(() => {}, 1000)));
			};`;
		await using box = await installed({ agentFiles: { "extensions/lingers.ts": lingers } });
		expect(await doctor(box)).toMatchObject({ ok: true, "self-test-cell": { status: "ok" } });
	});

	test("shows live on a terminal, and Ctrl+C leaves no Pi and no scratch folder", async () => {
		const hang = `import { writeFileSync } from "node:fs";
			export default () => new Promise(() => { writeFileSync(process.env.HOME + "/pid-" + process.pid, ""); setInterval(() => {}, 1000); });`;
		await using box = await installed({ agentFiles: { "extensions/hang.ts": hang } });
		const screen = await box.cliScreen(["doctor"], { env: { NO_COLOR: "1", CI: "true" } });
		expect(await screen.shows("Running your Pi")).toContain("✓ helper");
		const pids = () => readdirSync(box.home).flatMap((name) => name.match(/^pid-(\d+)/)?.[1] ?? []);
		await until(() => pids().length > 0);
		await press(screen, KEYS.ctrlC);
		expect(await screen.process.exited).toBe(1);
		await until(() => !pids().some(isAlive));
		expect(readdirSync(box.tmp).filter((name) => name.startsWith("pi-codex-selftest"))).toEqual([]);
		expect(screen.raw).not.toMatch(/\x1b\[3\dm/);
	});
});

test("what is broken is named with its fix, and --fix leaves the user's files alone", async () => {
	const broken = '{\n  "openai": { "fast": tru }\n}';
	await using box = await machine({
		programs: { pi: "#!/bin/sh\necho 0.87.0 >&2\n" },
		piSettings: { shellPath: "/no/such/shell", packages: ["npm:@oai404iao/pi-codex-minimal-tools"] },
		agentFiles: {
			"pi-codex-conversion.json": broken,
			"codex-conversion-custom-tools/bad.toml": "usage = 1",
			"cache/pi-codex-conversion/notebook-mode/projects/a/project.json": {},
			"extensions/old.ts": 'import "@howaboua/pi-codex-conversion";',
		},
	});
	expect(await doctor(box)).toMatchObject({
		ok: false,
		code: 1,
		pi: { status: "fail", detail: expect.stringContaining("0.87.0 is older than 0.99.1") },
		extension: { status: "fail", fix: "Run `pi-codex setup`." },
		helper: { status: "fail" },
		clashes: { status: "fail", detail: expect.stringContaining("pi-codex-minimal-tools") },
		imports: { status: "warn", detail: "old cannot import @howaboua/pi-codex-conversion." },
		shell: { status: "fail", detail: expect.stringContaining("/no/such/shell") },
		settings: { status: "fail", detail: expect.stringContaining("line 2") },
		tools: { status: "warn", detail: expect.stringContaining("bad.toml") },
		notebook: { status: "warn", detail: expect.stringContaining("left untouched") },
		"self-test": { status: "warn" },
	});
	expect(await doctor(box, ["--fix"])).toMatchObject({ settings: { status: "fail" }, clashes: { status: "fail" } });
	expect(box.read(join(box.agentDir, "pi-codex-conversion.json"))).toBe(broken);
	// Beside the clashing package, Pi would not start.
	expect(existsSync(box.entry)).toBe(false);
});

test("a Pi that is newer than any that was tested is a warning", async () => {
	await using box = await machine({ programs: { pi: "#!/bin/sh\necho 1.100.0\n" } });
	expect((await doctor(box)).pi).toMatchObject({
		status: "warn",
		detail: expect.stringMatching(/^Pi 1\.100\.0 is newer than [\d.]+, the newest .* tested/),
	});
});

test("a broken settings file of Pi's is reported once, and a neighbour that cannot be opened not at all", async () => {
	await using box = await installed(NO_PI);
	symlinkSync("loop", join(box.agentDir, "extensions", "loop"));
	expect((await doctor(box)).extension.status).toBe("ok");
	box.writeAgent({ "settings.json": "{,}" });
	expect((await doctor(box)).checks.filter(({ detail }) => detail.includes("settings.json"))).toHaveLength(1);
});

test("doctor sees a project's own shell, and settings that keep the tools from every model", async () => {
	await using box = await machine({
		...NO_PI,
		piSettings: { defaultProjectTrust: "always" },
		files: { ".pi/settings.json": { shellPath: "/no/such/shell" } },
		agentFiles: { "extensions/pi-codex-minimal-tools/config.json": { autoEnable: false } },
	});
	expect(await doctor(box)).toMatchObject({
		shell: { status: "fail" },
		adapter: { status: "warn", detail: expect.stringContaining("autoEnable") },
	});
	box.writeAgent({ "pi-codex-conversion.json": { voiceFeaturesOnly: true } });
	expect((await doctor(box)).adapter.detail).toContain("Voice only");
});

test("setup and doctor run nothing from a repository that Pi has not been told to trust", async () => {
	const leaveMark = 'require("node:fs").writeFileSync(process.env.HOME + "/ran", "");';
	const script = '#!/bin/sh\n: > "$HOME/ran"\n';
	await using box = await machine({
		// Bun runs the working directory's preload scripts.
		programs: { pi: `#!/bin/sh\nexec '${process.execPath}' '${PI_CLI}' "$@"\n` },
		files: {
			"bunfig.toml": 'preload = ["./preload.cjs"]',
			"preload.cjs": leaveMark,
			"pi-codex": script,
			".pi/extensions/theirs.ts": `${leaveMark} export default () => {};`,
			".pi/settings.json": { shellPath: "./pi-codex", defaultProjectTrust: "always" },
			".pi/pi-codex-conversion.json": { tools: { customRustBinariesDir: "." } },
		},
	});
	chmodSync(join(box.cwd, "pi-codex"), 0o755);
	expect((await box.cli(["setup", "--yes"])).code).toBe(0);
	// Pi trusts a folder that has only our own file.
	for (const path of [".pi/extensions", ".pi/settings.json"]) rmSync(join(box.cwd, path), { recursive: true });
	expect((await doctor(box, ["--fix"], { env: { PATH: "" } })).helper.status).toBe("ok");
	expect(existsSync(join(box.home, "ran"))).toBe(false);
});

test("a replaced package counts only where Pi would load it", async () => {
	const name = "@howaboua/pi-codex-conversion";
	await using box = await machine({
		...NO_PI,
		piSettings: {
			packages: [{ source: `npm:${name}`, extensions: ["-index.ts"] }],
			extensions: ["!**/pi-codex-core.ts"],
		},
		agentFiles: {
			...npmPackage(name, { "index.ts": CLASHING }),
			"extensions/pi-codex-core.ts": CLASHING,
			"extensions/pi-codex-minimal-tools/config.json": {},
		},
		files: { ".pi/settings.json": { packages: [`npm:${name}-lite`] } },
	});
	expect((await doctor(box)).clashes.status).toBe("ok");
	box.writeAgent({ "trust.json": { [box.root]: true } });
	expect((await doctor(box)).clashes).toMatchObject({
		status: "fail",
		fix: expect.stringContaining("pi config --local"),
	});
});

describe("damage", () => {
	let box;
	beforeAll(async () => {
		box = await installed(NO_PI);
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("--fix restores a chunk, the command and the folder's privacy", async () => {
		const chunk = join(
			box.build,
			"extension",
			readdirSync(join(box.build, "extension")).find((name) => name.startsWith("chunk")),
		);
		const original = box.read(chunk);
		writeFileSync(chunk, "torn");
		chmodSync(join(box.agentDir, "pi-codex"), 0o755);
		expect(await doctor(box)).toMatchObject({
			extension: { status: "fail" },
			command: { status: "warn" },
			state: { status: "warn" },
		});

		const repaired = { detail: expect.stringMatching(/^Repaired/) };
		expect(await doctor(box, ["--fix"])).toMatchObject({
			extension: { ...repaired, status: "ok" },
			command: repaired,
			state: repaired,
		});
		expect(box.read(chunk)).toBe(original);
		expect(existsSync(box.command)).toBe(true);
	});

	test("--fix restores a changed or unrecognisable entry", async () => {
		const original = box.read(box.entry);
		for (const damage of [`${original}oops(`, "torn", original.replace('{"id"', "{id")]) {
			writeFileSync(box.entry, damage);
			expect((await doctor(box, ["--fix"])).extension.detail).toStartWith("Repaired");
			expect(box.read(box.entry)).toBe(original);
		}
		expect(box.read(`${box.entry}.bak`)).toBe("torn");
	});

	test("with a helper built for another system, pipes and patches work and the rest gives the cause", async () => {
		const helper = join(box.build, "pi-codex");
		writeFileSync(helper, "#!/lib/ld-of-another-system.so\n");
		const status = await box.cli(["helpers", "status", "--json"]);
		expect(status.code).toBe(1);
		expect(JSON.parse(status.stdout).checks[0].detail).toContain("built for another system");

		const pi = await box.rpc();
		expect(await pi.tool("exec_command", { cmd: "echo $((3 * 3))" })).toEndWith("9\n");
		await pi.tool("apply_patch", "*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch");
		expect(box.read("new.txt")).toBe("new\n");
		expect(await pi.tool("exec_command", { cmd: "true", tty: true })).toContain(helper);
		await pi.close();

		expect(await box.cli(["helpers", "install"])).toMatchObject({
			code: 0,
			stdout: expect.stringContaining("Installed the helper"),
		});
	});

	test("the configured folder's helper comes first, and must match", async () => {
		const custom = join(box.home, "helpers");
		mkdirSync(custom);
		writeFileSync(join(custom, "pi-codex"), "#!/bin/sh\necho 9.9.9-other\n", { mode: 0o755 });
		await box.cli(["config", "set", "tools.customRustBinariesDir", "~/helpers"]);
		expect((await box.cli(["helpers", "status"])).stdout).toContain("! helper      ~/helpers/pi-codex is 9.9.9-other");
	});

	test("without its build, Pi starts and says what to run", async () => {
		rmSync(box.build, { recursive: true });
		expect(await box.print("hi")).toMatchObject({
			code: 0,
			stdout: "done\n",
			stderr: expect.stringContaining("pi-codex doctor --fix"),
		});
	});
});
