/** A sandbox that looks like a user's machine: its own PATH, and a Pi that loads only what is installed. */
import { expect } from "bun:test";
import { chmodSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { binary, call, PI_CLI, RUNTIME_PATHS, sandbox, textOf, toolOutputs } from "../support/index.ts";

const SYSTEM_TOOLS = ["sh", "bash", "cat", "env", "sleep", "git", "cut", "tr", "uname"];

/** What package managers need to reach the registry and their caches from a scratch home. */
export const ONLINE = {
	...Object.fromEntries(
		Object.entries(process.env).filter(([name]) => /^npm_config_(registry|ca)|_proxy$|_CA_|^SSL_/i.test(name)),
	),
	npm_config_userconfig: join(homedir(), ".npmrc"),
	npm_config_cache: join(homedir(), ".npm"),
	npm_config_prefer_offline: "true",
	BUN_INSTALL_CACHE_DIR: join(homedir(), ".bun", "install", "cache"),
	NO_PROXY: "127.0.0.1",
	no_proxy: "127.0.0.1",
};

/** `programs` are more commands on PATH, each a path to link to or the text of a script. `undefined` leaves one out. */
export async function machine({ programs = {}, ...options } = {}) {
	const box = await sandbox({ extensions: () => [], ...options });
	const bin = join(box.root, "bin");
	const pi = options.piCli ?? PI_CLI;
	const all = {
		...Object.fromEntries(SYSTEM_TOOLS.map((name) => [name, Bun.which(name)])),
		node: RUNTIME_PATHS.node,
		pi: RUNTIME_PATHS.node ? pi : `#!/bin/sh\nexec '${process.execPath}' '${pi}' "$@"\n`,
		...programs,
	};
	mkdirSync(bin);
	for (const [name, program] of Object.entries(all)) {
		if (program?.startsWith("#!")) {
			box.write({ [name]: program }, bin);
			chmodSync(join(bin, name), 0o755);
		} else if (program) symlinkSync(program, join(bin, name));
	}
	box.env.PATH = bin;
	return Object.assign(box, {
		bin,
		command: join(box.home, ".local", "bin", "pi-codex"),
		entry: join(box.agentDir, "extensions", "pi-codex", "index.ts"),
		builds: join(box.agentDir, "pi-codex", "builds"),
	});
}

/** A machine with the extension and its helper installed. */
export async function installed(options?) {
	const box = await machine(options);
	// With no Pi on PATH, the install is not tried out first.
	await succeed(box, [await binary(), "helpers", "install"], { env: { PATH: "" } });
	return Object.assign(box, { build: join(box.builds, readdirSync(box.builds)[0]) });
}

/** Runs a program and fails, with all that it said, unless it succeeds. */
export async function succeed(box, argv, options?) {
	const result = await box.run(argv, options);
	if (result.code !== 0)
		throw new Error(`${argv.join(" ")} exited with ${result.code}\n${result.stdout}${result.stderr}`);
	return result;
}

/** The megabytes that these folders take on disk. A file with several hard links counts once. */
export async function megabytesIn(...dirs) {
	const report = await Bun.$`du -skc ${dirs}`.text();
	return (Number.parseInt(report.trim().split("\n").at(-1), 10) * 1024) / 2 ** 20;
}

/** Checks that setup printed a passed line for each step of the self-test. */
export function expectSelfTestPassed(stdout) {
	expect(stdout).not.toMatch(/[!✗] self-test/);
	expect(stdout).toMatch(/✓ self-test .*Declared[\s\S]*✓ self-test .*Applied a patch[\s\S]*✓ self-test .* cell/);
}

/** `doctor --json`, with the checks by id. */
export async function doctor(box, args = [], options = {}) {
	const { stdout, code } = await box.cli(["doctor", "--json", ...args], options);
	const { ok, checks } = JSON.parse(stdout);
	return { ok, code, checks, ...Object.fromEntries(checks.map((check) => [check.id, check])) };
}

const CELL = 'text("cell " + (await tools.exec_command({ cmd: "echo $((6 * 9))" })).output)';
const PTY = { cmd: "test -t 0 && echo pty $((6 * 7))", tty: true };

/** Has the Pi that `argv` starts run a PTY command, and then a cell. Both need the helper. */
export async function expectWorkingPi(box, argv = box.piArgv(["-p", "go"]), settings = {}) {
	for (const [executionMode, step, expected] of [
		["normal", call("exec_command", PTY), "pty 42"],
		["code", call("exec", CELL), "cell 54"],
	]) {
		box.writeAgent({ "pi-codex-conversion.json": { ...settings, executionMode } });
		box.backend.reply(step);
		expect(await box.run(argv)).toEqual({ stdout: "done\n", stderr: "", code: 0 });
		expect(textOf(toolOutputs(box.last).at(-1))).toContain(expected);
	}
}

/** Has a Pi that is already running load its lazy chunks and start its helper for the first time. */
export async function expectRunningPiWorks(box, pi) {
	expect(await pi.tool("exec_command", PTY)).toContain("pty 42");
	await pi.tool("apply_patch", "*** Begin Patch\n*** Add File: late.txt\n+late\n*** End Patch");
	expect(box.read("late.txt")).toBe("late\n");
}

/** An extension that declares a tool of ours, as each replaced package does. */
export const CLASHING = `export default (pi) => pi.registerTool({
	name: "exec_command", label: "exec", description: "theirs", parameters: { type: "object", properties: {} },
	execute: async () => ({ content: [] }),
});`;

/** The files of an npm package that Pi has installed. */
export function npmPackage(name, files) {
	const manifest = { name, version: "1.0.0", type: "module", pi: { extensions: ["./index.ts"] } };
	const all = Object.entries({ "package.json": manifest, ...files });
	return Object.fromEntries(all.map(([path, content]) => [`npm/node_modules/${name}/${path}`, content]));
}
