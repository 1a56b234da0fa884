/** Other people's extensions, installed unchanged beside ours. */
import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import {
	available,
	call,
	messages,
	piRelease,
	RUNTIMES,
	release,
	sandbox,
	say,
	textOf,
	toolNames,
	toolOutputs,
	until,
} from "../support/index.ts";
import { answerDialogs, example, MODES, patch, sessionOf, user } from "./support.ts";

const FILES = { "data/keep.txt": "kept", ".env": "TOKEN=hunter2\n", "a.txt": "one\n" };
const PIS = ["bash", "edit", "read", "write"];

async function pisExamplesHold(mode, options) {
	await using box = await sandbox({ settings: { executionMode: mode }, files: FILES, ...options });
	const pi = await box.rpc();
	const use = user(pi, mode);
	let choice = "No";
	const asked = answerDialogs(pi, () => choice);

	expect(await use("exec_command", { cmd: "rm -rf data" })).toContain("Blocked by user");
	const session_id = sessionOf(await use("exec_command", { cmd: "sh", tty: true, yield_time_ms: 250 }));
	expect(await use("write_stdin", { session_id, chars: "rm -rf data\n" })).toContain("Blocked by user");
	await use("write_stdin", { session_id, chars: "rm -" });
	expect(await use("write_stdin", { session_id, chars: "rf data\n" })).toContain("Blocked by user");
	expect(box.read("data/keep.txt")).toBe("kept");
	expect(asked).toHaveLength(3);

	const harmless = ["*** Update File: a.txt", "@@", "-one", "+two"];
	for (const section of [
		["*** Update File: .env", "@@", "-TOKEN=hunter2", "+TOKEN=x"],
		["*** Add File: .env", "+TOKEN=x"],
		["*** Delete File: .env"],
		["*** Update File: .env", "*** Move to: b.txt"],
		["*** Update File: data/keep.txt", "*** Move to: .env.local"],
	])
		expect(await use("apply_patch", patch(...harmless, ...section))).toContain("is protected");
	const heredoc = `apply_patch <<'E'\n${patch("*** Delete File: .env")}\nE`;
	expect(await use("exec_command", { cmd: heredoc })).toContain("is protected");
	expect(await use("exec_command", { cmd: `echo first; ${heredoc}` })).toContain("is protected");
	expect([box.read(".env"), box.read("a.txt")]).toEqual([FILES[".env"], "one\n"]);

	choice = "Yes";
	await use("exec_command", { cmd: "rm -rf data" });
	await use("apply_patch", patch(...harmless));
	expect([existsSync(join(box.cwd, "data")), box.read("a.txt")]).toEqual([false, "two\n"]);
	expect(asked).toHaveLength(4);
}

describe("Pi's permission-gate and protected-paths", () => {
	const guards = ["permission-gate", "protected-paths"].map(example);
	test.each(MODES)("hold in %s mode", (mode) => pisExamplesHold(mode, { extensions: (ours) => [ours, ...guards] }));
	test("hold when they load first, on Bun", () =>
		pisExamplesHold("normal", { runtime: "bun", extensions: (ours) => [...guards, ours] }));
	test("hold on Pi 0.99.1", async () =>
		pisExamplesHold("normal", { piCli: await piRelease("0.99.1"), extensions: (ours) => [ours, ...guards] }));
});

test.skipIf(!available("git")).each(MODES)("cc-safety-net saves work and secrets in %s mode", async (mode) => {
	const guard = await release("cc-safety-net", "2.4.5");
	await using box = await sandbox({
		settings: { executionMode: mode },
		files: FILES,
		extensions: (ours) => [ours, guard],
	});
	await box.run(["sh", "-c", "git init -q && git add a.txt && git -c user.name=t -c user.email=t@t commit -qm one"]);
	box.write({ "a.txt": "unsaved work\n" });
	const use = user(await box.rpc(), mode);

	expect(await use("exec_command", { cmd: "git reset --hard" })).toContain("BLOCKED");
	expect(await use("exec_command", { cmd: "git reset --hard", workdir: "data" })).toContain("BLOCKED");
	expect(await use("exec_command", { cmd: "cat .env" })).toContain("BLOCKED");
	expect(await use("exec_command", { cmd: "cat a.txt" })).toContain("unsaved work");
	expect(await use("apply_patch", patch("*** Add File: new.txt", "+fine"))).toContain("Success");
	expect(JSON.stringify(box.last.input)).not.toContain("hunter2");
});

// Its background runner starts Pi on Node.
test.skipIf(!RUNTIMES.includes("node")).each(MODES)(
	"pi-subagents' write: deny holds for a background agent in %s mode",
	async (mode) => {
		const subagents = await release("pi-subagents", "0.88.1");
		let ours;
		await using box = await sandbox({
			settings: { executionMode: mode },
			extensions: (path) => {
				ours = path;
				return [];
			},
			agentFiles: {
				"agents/scribe.md":
					"---\nname: scribe\ndescription: Writes notes\npermission:\n  write: deny\n---\nYou are the scribe.\n",
			},
		});
		box.piArgv();
		box.writeAgent({ "settings.json": { packages: [subagents], extensions: [ours], retry: { enabled: false } } });
		const add = patch("*** Add File: forbidden.txt", "+text");
		let childGot;
		box.backend.fallback = (request) => {
			if (!messages(request, "developer").join().includes("You are the scribe.")) return say("started");
			const [output] = toolOutputs(request);
			if (!output)
				return mode === "normal"
					? call("apply_patch", add)
					: call("exec", `await tools.apply_patch(${JSON.stringify(add)})`);
			childGot = textOf(output);
			return say("finished");
		};
		const pi = await box.rpc(["--exclude-tools", "subagents_enable"]);
		const started = await pi.tool("subagent", { agent: "scribe", task: "Add a file.", async: true });
		await until(
			() => childGot,
			() => `the agent's result, after: ${started}`,
		);
		expect(childGot).toContain("'write' is denied");
		expect(existsSync(join(box.cwd, "forbidden.txt"))).toBe(false);
		await pi.event((event) => JSON.stringify(event).includes("finished"));
	},
);

describe("an extension that replaces Pi's tools keeps them", () => {
	/** Stands in for ssh: runs the command in a folder that plays the other machine. */
	const fakeSsh = '#!/bin/sh\nshift\nexec sh -c "$*"\n';

	test.each(MODES)("Pi's ssh example acts on the other machine in %s mode", async (mode) => {
		await using box = await sandbox({
			settings: { executionMode: mode },
			files: { ...FILES, "../remote/data/keep.txt": "remote", "../bin/ssh": fakeSsh },
			extensions: (ours) => [ours, example("ssh")],
		});
		await box.run(["chmod", "+x", "../bin/ssh"]);
		box.env.PATH = `${join(box.root, "bin")}:${box.env.PATH}`;
		const pi = await box.rpc(["--ssh", `host:${join(box.root, "remote")}`]);
		await pi.tool("bash", { command: "rm -rf data" });
		expect(toolNames(box.last).sort()).toEqual(PIS);
		expect(await pi.tool("exec_command", { cmd: "rm -rf data" })).toMatch(/not found|not available|not active/i);
		expect([box.read("data/keep.txt"), existsSync(join(box.root, "remote/data"))]).toEqual(["kept", false]);
		expect(pi.notices.filter((text) => text.includes("The extension ssh has its own"))).toHaveLength(1);
	});

	test("tool-override still refuses .env, and standalone tools stay off too", async () => {
		await using box = await sandbox({
			settings: { tools: { applyPatchOnly: true } },
			files: FILES,
			extensions: (ours) => [example("tool-override"), ours],
		});
		const pi = await box.rpc();
		expect(await pi.tool("read", { path: ".env" })).toContain("Access denied");
		expect(toolNames(box.last).sort()).toEqual(PIS);
	});

	test("bash-spawn-hook runs, until the user says that our tools may take its place", async () => {
		await using box = await sandbox({ extensions: (ours) => [ours, example("bash-spawn-hook")] });
		box.write({ ".profile": "" }, box.home);
		const pi = await box.rpc();
		expect(await pi.tool("bash", { command: "echo hook=$PI_SPAWN_HOOK" })).toContain("hook=1");
		expect(pi.notices.join()).toContain('run "/codex replace bash-spawn-hook"');
		expect(await pi.command("/codex replace other")).toContain("Choose from: bash-spawn-hook");
		await pi.command("/codex replace Bash-Spawn-Hook");
		await pi.prompt("again");
		expect(toolNames(box.last)).toContain("exec_command");

		const { stderr } = await box.print("in a new Pi");
		expect([stderr, toolNames(box.last).includes("bash")]).toEqual(["", false]);
	});
});
