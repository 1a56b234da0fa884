/** However pi-codex is removed, Pi still starts and the replaced packages come back. */
import { expect, test } from "bun:test";
import { cpSync, existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { binary, KEYS, toolNames } from "../support/index.ts";
import { CLASHING, machine, npmPackage, succeed } from "./machine.ts";
import { NPM } from "./source.ts";

const OLD = "@howaboua/pi-codex-conversion";

/** Without a Pi on PATH, setup installs and skips its self-test. */
const setUp = (box) => box.cli(["setup", "--yes"], { env: { PATH: "" } });
const piSettingsOf = (box) => JSON.parse(box.read(join(box.agentDir, "settings.json")));

/** A built copy of pi-codex, as Pi finds it in a package or a checkout. */
async function copyOfBuild(box) {
	const root = join(box.home, "José's copy");
	cpSync(join(await binary(), "..", "extension"), join(root, "dist/extension"), { recursive: true });
	symlinkSync(await binary(), join(root, "dist/pi-codex"));
	box.write({ "package.json": { name: "pi-codex", pi: { extensions: ["./dist/extension/index.ts"] } } }, root);
	return root;
}

test("after `pi remove` has taken a package's binary, uninstall still switches the replaced packages back on", async () => {
	await using box = await machine({
		agentFiles: { ...npmPackage(OLD, { "index.ts": CLASHING }), "extensions/other.ts": "export default () => {};" },
	});
	const root = await copyOfBuild(box);
	const before = { packages: [{ source: `npm:${OLD}`, skills: [] }], extensions: ["!**/unused.ts"] };
	box.writeAgent({ "settings.json": { ...before, packages: [...before.packages, root] } });
	await setUp(box);
	expect(existsSync(box.entry)).toBe(false);

	await succeed(box, ["pi", "remove", root]);
	rmSync(root, { recursive: true });
	// The machine's own Node may be as old as 20.
	rmSync(join(box.bin, "node"), { force: true });
	symlinkSync(NPM.node, join(box.bin, "node"));
	expect(await box.run([box.command, "doctor"])).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("run `pi-codex uninstall`"),
	});
	expect((await box.run([box.command, "uninstall"])).code).toBe(2);
	const screen = box.screen([box.command, "uninstall"]);
	await screen.shows("[y/N]");
	screen.type(`y${KEYS.enter}`);
	await screen.shows(`Switched ${OLD} back on`);
	expect(await screen.process.exited).toBe(0);

	expect(piSettingsOf(box)).toEqual(before);
	expect([box.command, join(box.agentDir, "pi-codex")].filter(existsSync)).toEqual([]);
	expect(await box.print("hi")).toMatchObject({ code: 0, stdout: "done\n" });
	expect(toolNames(box.last)).toContain("exec_command");
});

test("the command is removed also where its package lies outside the agent directory", async () => {
	await using box = await machine();
	box.writeAgent({ "settings.json": { packages: [await copyOfBuild(box)] } });
	await setUp(box);
	await succeed(box, [box.command, "uninstall", "--yes"]);
	expect(existsSync(box.command)).toBe(false);
});

test("Pi starts after an uninstall that meets a checkout, a damaged entry and an extension that needs its shim", async () => {
	await using box = await machine({
		piSettings: { packages: ["npm:pi-codex-core", "npm:pi-codex-tools"] },
		agentFiles: {
			...npmPackage("pi-codex-core", { "index.ts": CLASHING }),
			"extensions/importer.ts": `import { adaptToolForCodeMode } from "${OLD}/code-mode";
				export default () => void adaptToolForCodeMode.name;`,
		},
	});
	await setUp(box);
	const [core] = piSettingsOf(box).packages;
	box.writeAgent({
		"settings.json": { packages: [core], extensions: [join(await copyOfBuild(box), "dist/extension")] },
		[box.entry]: "torn(",
	});

	const { stdout } = await succeed(box, [box.command, "uninstall", "--yes"]);
	expect(stdout).toContain("Switched pi-codex-core back on");
	expect(stdout).toContain("Left pi-codex-tools as it is");
	expect(stdout).toContain("without which importer cannot load");
	expect(box.read(`${box.entry}.bak`)).toBe("torn(");
	expect(await box.print("hi")).toEqual({ code: 0, stdout: "done\n", stderr: "" });

	rmSync(join(box.agentDir, "extensions/importer.ts"));
	await box.cli(["uninstall", "--yes"]);
	expect(existsSync(join(box.agentDir, "node_modules"))).toBe(false);
});
