import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { call, KEYS, messages, piRelease, ROOT, say, textOf, toolOutputs, until } from "../support/index.ts";
import { allDead, BRIEF, gate, isAlive, PATIENT, pidIn, sandbox, WITH_PROBE } from "./support.ts";

const exec = (cmd, rest = {}) => call("exec_command", { cmd, ...PATIENT, ...rest });
const alt = (key) => `\x1b${key}`;
const TAPE_LOG = `TAP version 13\nok 1 loads\nnot ok 2 adds\n${"  detail\n".repeat(6)}${"npm notice\n".repeat(5)}`;
const files = {
	"tape.log": TAPE_LOG,
	"page.yml": "head: main\n",
	"src/a.ts": "const needle = 1;\n",
	long: "row\n".repeat(2_000),
};

let turns = 0;
/** Has the model make these calls, one reply each, and resolves to the screen. */
async function turn(box, tui, ...calls) {
	box.backend.reply(...calls, say(`finished-${++turns}`));
	await tui.submit(`turn-${turns}`);
	return tui.shows(`finished-${turns}`);
}

describe("a command on screen", () => {
	test("is summarised, streams, expands, and cannot control the terminal", async () => {
		await using box = await sandbox({ ...WITH_PROBE, files: { ...WITH_PROBE.files, ...files } });
		const tui = await box.tui([], { rows: 190 });
		const escapes = String.raw`printf '\033]0;TITLE\007\033]52;c;QQ==\007\302\2337msafe\n' #`;
		const hostile = `${escapes}\x1b]0;TITLE\x07`;
		const patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: b.ts\n+fresh\n*** End Patch\nEOF";
		const misfit = patch.replace("Add File: b.ts\n+fresh", "Update File: src/a.ts\n@@\n-absent\n+new");
		const commands = [
			"cat src/a.ts",
			"grep -rn needle src",
			"ls src && cat src/a.ts",
			"seq 101 120; exit 2",
			"grep -r absent src",
			hostile,
			patch,
		];
		const screen = await turn(
			box,
			tui,
			...commands.map((cmd) => exec(cmd)),
			exec("true", { workdir: "gone" }),
			exec("echo forbidden"),
			call("write_stdin", { session_id: 5, terminate: true }),
			exec("cat long", { max_output_tokens: 10 }),
			exec("cat tape.log; exit 1"),
			exec("printf 'a 1%%\\ra 2%%'"),
			exec("cat missing | head"),
			exec("cat page.yml | head"),
			exec(misfit),
			exec(`true && ${misfit}`),
		);
		expect(screen).toContain("• Search absent in src (no matches)");
		expect(screen).toMatch(
			/• Read src\/a.ts.*\n+ • Search needle in src.*\n+ • List src.*\n • Read src\/a.ts\n+ • Ran/,
		);
		expect(screen).toMatch(/• Read long.*\n+ • Ran/);
		expect(screen).toMatch(/• Ran cat tape.log; exit 1.*\n +└ … 2 earlier lines\n +not ok 2 adds\n/);
		expect(screen).not.toContain("npm notice");
		expect(screen).toMatch(/• Ran seq 101 120; exit 2 \(exit 2.*\)\n +└ … 15 earlier lines\n +116\n/);
		expect(screen).toMatch(/• Added b.ts \(\+1 -0\)\n.*\+fresh/);
		expect(screen).toMatch(/• Did not run true in gone \(failed\)\n +└ the working directory/);
		expect(screen).toMatch(/• Did not run echo forbidden \(failed\)\n +└ Not that\./);
		expect(screen).toContain("• Did not stop session 5 (failed)");
		expect(screen).toMatch(/• Read missing \(a step failed.*\n +└ cat: .*missing.*: No such file/);
		expect(screen).toMatch(/• Read page.yml( \([\d.]+s\))?\n\n/);
		expect(screen.match(/└ Failed to find expected lines in src\/a.ts\n\n/g)).toHaveLength(2);
		expect(screen).not.toMatch(/Chunk ID|as workdir|Redrawn lines|truncated output/);
		expect(tui.raw).not.toMatch(/\x1b\]0;TITLE|\x1b\]52|\x9b/);

		box.backend.reply(exec(`echo half$((1 + 1)); ${gate("go")}`), say("all done"));
		await tui.submit("stream");
		expect((await tui.shows("half2")).match(/• Running echo/g)).toHaveLength(1);
		box.write({ go: "" });
		expect(await tui.shows("all done")).not.toContain("Running");

		const row = tui.text.split("\n").findIndex((line) => line.includes("• Read src/a.ts")) + 1;
		tui.type(`\x1b[<0;5;${row}M\x1b[<0;5;${row}m`);
		expect(await tui.shows(/│ cat src\/a.ts\n +└ const needle = 1;/)).not.toContain("│ grep");

		tui.type(KEYS.ctrlO);
		expect(await tui.shows(/└ 101\n +102/)).toContain("│ grep -rn needle src");
	});

	test.each([
		[{ compactTools: "on" }, /• Ran cat src\/a.ts; seq 3.*\n +│ seq 2\n\n/],
		[{ compactTools: "minimal" }, /• Ran cat src\/a.ts; seq 3 … 1 more line.*\n\n/],
		[
			{ toolRenaming: false, glyphStyle: "ascii" },
			/\* exec_command cat src\/a.ts; seq 3.*\n +\| seq 2\n +` const needle/,
		],
	])("follows %j", async (ui, expected) => {
		await using box = await sandbox({ files, settings: { ui } });
		const tui = await box.tui();
		expect(await turn(box, tui, exec("cat src/a.ts; seq 3\nseq 2"))).toMatch(expected);
		tui.type(KEYS.ctrlO);
		await tui.shows("const needle");
	});
});

test("a session from the first release is drawn, and its lost command is reported", async () => {
	await using box = await sandbox();
	const stored = readFileSync(join(ROOT, "tests/fixtures/released/shell/session.jsonl"), "utf8");
	box.write({ "stored.jsonl": stored.replace("PROJECT", box.cwd) });
	const tui = await box.tui(["--session", "stored.jsonl"], { rows: 70 });
	const screen = await turn(box, tui);
	expect(screen).toMatch(/• Ran echo stored-output; exit 3 \(exit 3\)\n +└ stored-output\n/);
	expect(screen).toMatch(/Session \d+ exited with code 0 .*late-output/);
	expect(screen).toMatch(/• Started sleep 600 \(session \d+\)/);
	expect(screen).toContain("Background commands no longer run sleep 600");
	expect(screen).not.toContain("Chunk ID");
});

describe("the background shells", () => {
	test.each([
		["this Pi", async () => ({})],
		["the oldest Pi", async () => ({ piCli: await piRelease("0.99.1") })],
	])("can be watched, typed into and stopped on %s", async (_name, options) => {
		await using box = await sandbox(await options());
		const tui = await box.tui([], { cols: 80 });
		const asking = exec('read -p "Name? " name; echo "hello $name"; exec cat', { tty: true });
		await turn(box, tui, asking, exec("echo $$ > pid; exec sleep 600", BRIEF));
		const [asker, sleeper] = toolOutputs(box.last).map((item) => /session ID (\d+)/.exec(textOf(item))[1]);
		expect(await tui.shows("2 background shells")).toContain(`• ${sleeper} echo`);

		tui.type(alt("q"));
		await tui.shows(`• ${asker} read`);
		tui.type(alt("w"));
		await tui.shows(/running\nName\?/);
		// The last two are "o" and Enter from a terminal with the Kitty protocol.
		tui.type("Zx\x7f\x1b[111u\x1b[13u");
		await tui.shows("hello Zo");
		tui.type(alt("e"));
		await tui.shows(`Session ${sleeper} echo`);
		tui.type(alt("w"));
		await tui.shows(`• ${sleeper} echo`);

		const pid = await pidIn(box, "pid");
		tui.type(alt("r"));
		await allDead([pid]);
		await tui.shows(`Session ${sleeper} was stopped`);
		await tui.shows("1 background shell ");

		const screen = await turn(box, tui, call("write_stdin", { session_id: Number(asker), chars: "\x03", ...PATIENT }));
		expect(screen).toContain('• Typed "^C" into read -p');
		expect(textOf(toolOutputs(box.last).at(-1))).toContain("hello Zo");
		expect(messages(box.last, "developer").at(-1)).toContain("The user stopped it.");
		await tui.hides("background shell");
	});

	test("show the top of a full screen in their row, and all of it when watched at 80 columns", async () => {
		await using box = await sandbox();
		const tui = await box.tui([], { cols: 80, rows: 60 });
		const draw = String.raw`printf '\e[?1049h'; for n in $(seq 24); do printf '\e[%d;1Hrow%02d%075d' $n $n 7; done`;
		const screen = await turn(box, tui, exec(`stty raw; ${draw}; read`, { tty: true }));
		expect(screen).toMatch(/└ row01.*\n(.*\n){4} +… 19 more lines/);
		tui.type(alt("w"));
		await tui.shows(/running\nrow010{74}7\n(row\d{77}\n){23} keys go to the shell/);
	});

	test("hold a poll until the user has typed a whole line", async () => {
		await using box = await sandbox();
		const tui = await box.tui();
		await turn(box, tui, exec('read -p "Name? " name; echo "hello $name"', { tty: true }));
		const session_id = Number(/session ID (\d+)/.exec(textOf(toolOutputs(box.last)[0]))[1]);
		const poll = () => call("write_stdin", { session_id, ...PATIENT });
		box.backend.reply(poll(), poll(), say("greeted"));
		await tui.submit("wait for me");
		await tui.shows(/Waited for.*Waiting for read -p [^\n]*\(\d+s of up to 2m 0s\)/s);
		tui.type(alt("w"));
		await tui.shows("keys go to the shell");
		tui.type("Z");
		await tui.shows("Name? Z");
		const waited = Number(/\((\d+)s of up to/.exec(tui.text)[1]);
		await until(() => Number(/\((\d+)s of up to/.exec(tui.text)?.[1]) > waited + 1);
		tui.type(KEYS.enter);
		await tui.shows("greeted");
		expect(textOf(toolOutputs(box.last).at(-1))).toEndWith("Z\nhello Z\n");
	});

	test("are named before a new session or a fork ends them, and after a reload has", async () => {
		await using box = await sandbox();
		const tui = await box.tui();
		await turn(box, tui, exec("echo $$ > first; exec sleep 601", BRIEF));
		const first = await pidIn(box, "first");
		await tui.submit("/clone");
		await tui.shows(/Forking ends 1 background command\s+echo .*sleep 601/);
		tui.type(KEYS.escape);
		await tui.hides("Forking ends");
		await turn(box, tui, exec("true"));
		expect(isAlive(first)).toBe(true);

		await tui.submit("/new");
		await tui.shows("A new session ends 1 background command");
		tui.type(KEYS.enter);
		await allDead([first]);
		await tui.shows("New session started");

		await turn(box, tui, exec("sleep 602", BRIEF));
		await tui.submit("/reload");
		await tui.shows("Reloaded");
		await tui.shows(/The reload ended 1 background command:\s+sleep 602/);
		await tui.submit("/reload");
		await tui.hides("The reload ended");
		await tui.shows("Reloaded");
		expect(await turn(box, tui)).not.toContain("The reload ended");
		expect(await turn(box, tui, exec("true"))).not.toContain("may be unfinished");
	});

	test("are joined by a cell that has yielded, whose end the model is told of", async () => {
		await using box = await sandbox({ settings: { executionMode: "code" } });
		const tui = await box.tui();
		const progress = "printf 'Copying 1%%\\rCopying 99%%\\n'";
		await turn(box, tui, call("exec", `await tools.exec_command(${JSON.stringify({ cmd: progress })})`));
		await tui.shows("└ Copying 99%");

		const yielding = (rest) => call("exec", `const work = ${rest}; await yield_control(); text(await work)`);
		await turn(
			box,
			tui,
			yielding(`tools.exec_command(${JSON.stringify({ cmd: gate("go"), ...PATIENT })}).then(() => "late")`),
		);
		await tui.shows(/1 running cell .*\n • cell 2 const work/);
		box.write({ go: "" });
		await tui.shows("Cell 2 completed");
		await tui.hides("running cell");

		await turn(box, tui, yielding("new Promise((later) => setTimeout(later, 600_000))"));
		expect(
			messages(box.last, "developer").filter((text) => /^Cell 2 .* completed\.\n.*"late"/.test(text)),
		).toHaveLength(1);
		await tui.shows("• cell 3");
		tui.type(alt("r"));
		await tui.shows("Cell 3 terminated");
	});

	test("take their keys from the settings", async () => {
		const keys = { Toggle: "alt+o", Prev: "alt+j", Next: "alt+k", Close: "Alt+X" };
		const ui = Object.fromEntries(Object.entries(keys).map(([name, key]) => [`backgroundShell${name}Shortcut`, key]));
		await using box = await sandbox({ settings: { ui, tools: { wakeOnBackgroundExit: true } } });
		const tui = await box.tui();
		await turn(box, tui, exec("sleep 601", BRIEF), exec("sleep 602", BRIEF));
		await tui.shows("alt+o open  alt+j/alt+k select");
		const requests = box.backend.requests.length;
		for (const [key, result] of [
			["j", /• \d+ sleep 601/],
			["k", /• \d+ sleep 602/],
			["o", /sleep 602 running/],
			["x", /sleep 602 exited/],
		]) {
			tui.type(alt(key));
			await tui.shows(result);
		}
		tui.type(KEYS.escape);
		await tui.shows("1 background shell ");
		// Stopping a shell oneself wakes nobody.
		expect(box.backend.requests).toHaveLength(requests);
	});

	test("stay hidden with ui.backgroundShellWidget off, and are not stopped unseen", async () => {
		await using box = await sandbox({ settings: { ui: { backgroundShellWidget: false } } });
		const tui = await box.tui();
		expect(await turn(box, tui, exec("echo $$ > pid; exec sleep 600", BRIEF))).not.toContain("background shell");
		tui.type(alt("r"));
		await turn(box, tui, exec("true"));
		expect(isAlive(await pidIn(box, "pid"))).toBe(true);
	});
});
