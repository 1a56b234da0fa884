import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { press } from "../cli/press.ts";
import {
	binary,
	call,
	extensionDir,
	KEYS,
	PI_CLI,
	RUNTIME_PATHS,
	RUNTIMES,
	say,
	textOf,
	toolNames,
	toolOutputs,
} from "../support/index.ts";
import {
	CLASHING,
	expectRunningPiWorks,
	expectWorkingPi,
	machine,
	megabytesIn,
	npmPackage,
	succeed,
} from "./machine.ts";

const NO_PI = { programs: { pi: undefined } };
const OLD_NODE = '#!/bin/sh\n[ "$1" = -p ] && echo 20.11.0 && exit\necho "SyntaxError: too new for me" >&2; exit 1\n';

describe("the binary alone", () => {
	let box;
	let first;
	beforeAll(async () => {
		box = await machine({ agentFiles: { "auth.json": {} } });
		const download = join(box.tmp, "download");
		copyFileSync(await binary(), download);
		first = await box.run([download, "setup", "--yes"]);
		rmSync(download);
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("setup installs offline, shows each step of the self-test, and says how to go on", () => {
		expect(first).toMatchObject({ code: 0, stderr: "" });
		for (const step of [
			"Declared exec_command",
			"Ran a command",
			"PTY session",
			"Applied a patch",
			"Viewed an image",
			"Code Mode cell",
		]) {
			expect(first.stdout).toMatch(new RegExp(`✓ self-test .*${step}`));
		}
		expect(first.stdout).toContain("~/.local/bin is not on PATH");
		expect(first.stdout).toMatch(/Start Pi with: pi\n.*\/login/);
		expect(first.stdout).not.toContain("\x1b");
		expect(existsSync(join(box.agentDir, "pi-codex-conversion.json"))).toBe(false);
		expect(readdirSync(box.tmp).filter((name) => name.startsWith("pi-codex"))).toEqual([]);
	});

	test("the binary is installed once", async () => {
		expect(await megabytesIn(box.agentDir, join(box.home, ".local"))).toBeLessThan(220);
	});

	test("another agent directory shares the command, and leaves it when it is removed", async () => {
		const options = { env: { PI_CODING_AGENT_DIR: join(box.tmp, "other"), PATH: "" } };
		const before = box.read(box.command);
		await box.run([box.command, "setup"], options);
		await succeed(box, [box.command, "uninstall", "--yes"], options);
		expect(box.read(box.command)).toBe(before);
	});

	test("a second setup changes nothing", async () => {
		const stamps = () =>
			[box.entry, box.command].map((path) => statSync(path)).map(({ ino, mtimeMs }) => [ino, mtimeMs]);
		const before = stamps();
		const { stdout } = await succeed(box, [box.command, "setup"], {
			env: { PATH: `${box.bin}:${join(box.command, "..")}` },
		});
		expect(stdout).toContain("up to date");
		expect(stdout).not.toContain("not on PATH");
		expect(stamps()).toEqual(before);
	});

	test("Pi runs a tool turn and a cell, with the download deleted", async () => {
		box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth() } });
		await expectWorkingPi(box);
	});

	test("a second copy named by -e leaves Pi working, also after a reload", async () => {
		box.writeAgent({ "pi-codex-conversion.json": {} });
		box.write({
			"reload.ts": 'export default (pi) => pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });',
		});
		const pi = await box.rpc(["-e", await extensionDir(), "-e", "reload.ts"]);
		await pi.prompt("/again");
		expect(await pi.tool("exec_command", { cmd: "echo $((2 + 3))" })).toEndWith("5\n");
		await pi.close();
	});

	test("uninstall needs consent, undoes setup and keeps user data", async () => {
		box.writeAgent({ "pi-codex/kept.txt": "mine" });
		expect(await box.run([box.command, "uninstall"])).toMatchObject({
			code: 2,
			stderr: expect.stringContaining("--yes"),
		});
		expect(existsSync(box.entry)).toBe(true);

		const running = await box.rpc();
		await succeed(box, [box.command, "uninstall", "--yes"]);
		await expectRunningPiWorks(box, running);
		await running.close();
		for (const path of [join(box.entry, ".."), box.command]) expect(existsSync(path)).toBe(false);
		expect(readdirSync(box.builds)).toEqual([]);
		expect(await megabytesIn(box.agentDir, join(box.home, ".local"))).toBeLessThan(5);
		for (const path of ["pi-codex/kept.txt", "pi-codex-conversion.json", "auth.json"])
			expect(existsSync(join(box.agentDir, path))).toBe(true);
		await box.print("hi");
		expect(toolNames(box.last)).toContain("bash");
		expect((await box.cli(["uninstall", "--yes"])).stdout).toContain("installed nothing");
	});
});

test("replaced packages are switched off only with consent, and uninstall switches them back on", async () => {
	const piSettings = {
		theme: "light",
		packages: [
			"npm:@howaboua/pi-codex-conversion@1.0.0",
			{ source: "git:github.com/someone/piclaw-addon-codex-conversion@v1", skills: [] },
			"./single/pi-codex-core.ts",
			"npm:harmless",
		],
	};
	await using box = await machine({
		agentFiles: {
			"settings.json": `\ufeff${JSON.stringify(piSettings, null, 2)}\n`,
			...npmPackage("@howaboua/pi-codex-conversion", { "index.ts": CLASHING }),
			...npmPackage("harmless", { "index.ts": "export default () => {};" }),
			"git/github.com/someone/piclaw-addon-codex-conversion/package.json": { pi: { extensions: ["index.ts"] } },
			"git/github.com/someone/piclaw-addon-codex-conversion/index.ts": CLASHING,
			"single/pi-codex-core.ts": CLASHING,
			"extensions/pi-codex-minimal-tools/index.ts": CLASHING,
		},
	});
	const settings = () => JSON.parse(box.read(join(box.agentDir, "settings.json")).replace("\ufeff", ""));

	const refused = await box.cli(["setup"]);
	expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("Nothing was installed") });
	expect(existsSync(box.entry)).toBe(false);
	expect(settings()).toEqual(piSettings);

	const { stdout } = await succeed(box, [await binary(), "setup", "--yes"]);
	expect(stdout.match(/Switched off/g)).toHaveLength(4);
	expect(settings().packages).toContain("npm:harmless");
	box.backend.reply(say("fine"));
	expect(await box.print("hi")).toEqual({ stdout: "fine\n", stderr: "", code: 0 });

	await succeed(box, [box.command, "uninstall", "--yes"]);
	expect({ ...settings(), packages: new Set(settings().packages) }).toEqual({
		...piSettings,
		packages: new Set(piSettings.packages),
	});
});

test("a setup that fails midway leaves Pi with the replaced package alone", async () => {
	const piSettings = { packages: ["npm:@howaboua/pi-codex-conversion"] };
	const obstacles = { "pi-codex/install.json": { version: 2 }, "extensions/pi-codex/package.json": {} };
	for (const [path, content] of Object.entries(obstacles)) {
		await using box = await machine({ ...NO_PI, agentFiles: { "settings.json": piSettings, [path]: content } });
		expect((await box.cli(["setup", "--yes"])).code).toBe(1);
		expect(JSON.parse(box.read(join(box.agentDir, "settings.json")))).toEqual(piSettings);
		expect(existsSync(box.entry)).toBe(false);
	}
});

test("extensions that import the replaced package's subpaths keep working unchanged", async () => {
	const importer = (name) => `
		const API = "@howaboua/pi-codex-conversion/code-mode";
		export default async (pi) => {
			(await import("@howaboua/pi-codex-conversion")).createApplyPatchTool();
			const { adaptToolForCodeMode, registerCodeModeExtensionTools } = await import(API);
			const tool = {
				name: "${name}", label: "${name}", description: "Answers", parameters: { type: "object", properties: {} },
				execute: async () => ({ content: [{ type: "text", text: "${name} answers" }] }),
			};
			pi.registerTool(tool);
			registerCodeModeExtensionTools(pi, () => [adaptToolForCodeMode(tool, { usage: "await tools.${name}({})" })]);
		};`;
	await using box = await machine({
		settings: { executionMode: "code" },
		piSettings: { packages: ["npm:packaged"], extensions: ["~/elsewhere/index.ts"] },
		agentFiles: {
			...npmPackage("packaged", { "index.ts": importer("packaged") }),
			"../../elsewhere/index.ts": importer("elsewhere"),
		},
	});
	const { stdout } = await succeed(box, [await binary(), "setup", "--yes"]);
	expect(stdout).toContain("Added ~/.pi/agent/node_modules/@howaboua/pi-codex-conversion for packaged");

	for (const runtime of RUNTIMES) {
		box.backend.reply(call("exec", "text(await tools.packaged({})); text(await tools.elsewhere({}))"));
		await succeed(box, [RUNTIME_PATHS[runtime], ...box.piArgv(["-p", "go"]).slice(1)]);
		expect(textOf(toolOutputs(box.last).at(-1))).toMatch(/packaged answers\s*elsewhere answers/);
	}
	await succeed(box, [box.command, "uninstall", "--yes"]);
	expect(existsSync(join(box.agentDir, "node_modules"))).toBe(false);
	expect(readdirSync(join(box.home, "elsewhere"))).toEqual(["index.ts"]);
});

test("with Node too old for the Pi that is there, setup runs it on Bun without the network", async () => {
	await using box = await machine({ programs: { node: OLD_NODE, pi: PI_CLI, bun: process.execPath } });
	const { stdout } = await succeed(box, [await binary(), "setup", "--yes"]);
	expect(stdout).toContain("Start Pi with: ~/.local/bin/pi");
	rmSync(join(box.bin, "bun"));

	box.write({ "bunfig.toml": 'preload = ["./preload.js"]', "preload.js": 'console.log("preloaded")' });
	const launcher = join(box.command, "..", "pi");
	expect((await succeed(box, [launcher, "--version"])).stdout).toMatch(/^[\d.]+\n$/);
	await succeed(box, [box.command, "uninstall", "--yes"]);
	expect(readdirSync(join(launcher, ".."))).toEqual([]);
});

test("without Pi, a pipe is not asked and PI_OFFLINE downloads nothing", async () => {
	await using box = await machine(NO_PI);
	const { pid: ended } = Bun.spawnSync(["true"]);
	const draft = join(box.builds, (await box.cli(["--build-id"])).stdout.trim(), `pi-codex.${ended}.tmp`);
	box.write({ [draft]: "left by a setup that was killed" });
	const unasked = await box.cli(["setup"]);
	expect(existsSync(draft)).toBe(false);
	expect(unasked.stdout).toContain("To get one: ~/.local/bin/pi-codex setup --yes");
	expect(unasked).toMatchObject({ code: 1, stderr: expect.stringMatching(/Pi is not installed.*\n.*--yes agrees/) });
	expect(existsSync(box.entry)).toBe(true);

	const offline = await box.cli(["setup", "--yes", "--preset", "recommended"]);
	expect(offline).toMatchObject({ code: 1, stderr: expect.stringContaining("PI_OFFLINE is set") });
	expect(offline.stdout).toContain("gives the model full access");
	expect((await box.cli(["config", "get", "executionMode"])).stdout).toBe("notebook\n");
});

test("files that are not ours are left as they are", async () => {
	await using box = await machine({ ...NO_PI, agentFiles: { "extensions/pi-codex/index.ts": "// mine" } });
	box.write({ [box.command]: "also mine" });
	expect(await box.cli(["setup"])).toMatchObject({ code: 1, stderr: expect.stringContaining("setup did not install") });
	await box.cli(["uninstall", "--yes"]);
	expect(box.read(box.entry)).toBe("// mine");

	rmSync(box.entry);
	expect((await box.cli(["setup"])).stdout).toContain("was not put there by setup");
	await box.cli(["uninstall", "--yes"]);
	expect(box.read(box.command)).toBe("also mine");

	rmSync(box.command);
	box.write({ "pi-codex/bin/pi-codex.js": "npm's" });
	symlinkSync(join(box.cwd, "pi-codex/bin/pi-codex.js"), box.command);
	expect((await box.cli(["setup"])).stdout).not.toContain("not put there");
	expect(box.read(box.command)).toBe("npm's");
});

test("setup goes on without a bin folder, and ends without a temporary one", async () => {
	await using box = await machine();
	box.write({ ".local": "a file" }, box.home);
	const { code, stdout, stderr } = await box.cli(["setup"], { env: { TMPDIR: join(box.home, ".local", "absent") } });
	expect(code).toBe(1);
	expect(stderr).toContain(".local");
	expect(stdout).toMatch(/✓ extension[\s\S]*! command[\s\S]*✗ self-test .*absent/);
});

test("two setups at once, into a linked extensions folder, leave one working install", async () => {
	await using box = await machine();
	mkdirSync(join(box.home, "dot files"));
	symlinkSync(join(box.home, "dot files"), join(box.agentDir, "extensions"));
	const results = await Promise.all([1, 2].map(() => box.cli(["helpers", "install"])));
	expect(results.map(({ code }) => code)).toEqual([0, 0]);
	expect(readdirSync(box.builds)).toHaveLength(1);
	await box.print("hi");
	expect(toolNames(box.last)).toContain("exec_command");
});

test("on a terminal, setup asks, offers the recommended preset and shows the checks", async () => {
	await using box = await machine({ agentFiles: { "extensions/pi-codex-minimal-tools/index.ts": CLASHING } });
	const screen = await box.cliScreen(["setup"], { cols: 80 });
	await screen.shows("Switch off pi-codex-minimal-tools?");
	await press(screen, "y", "❯ Default");
	expect(screen.text).toContain("gives the model full access");
	await press(screen, KEYS.down, "❯ Recommended");
	await press(screen, KEYS.enter, "Keep the model in a sandbox?");
	await press(screen, KEYS.enter, "Start Pi with: pi");
	expect(screen.text).toContain("✓ self-test   Ran a Notebook cell");
	expect(await screen.process.exited).toBe(0);
	expect(JSON.parse(box.read(join(box.agentDir, "pi-codex-conversion.json")))).toEqual({
		executionMode: "notebook",
		prompt: { heavySystemPromptOverwrite: true },
		compaction: { method: "v2" },
	});
});
