import { describe, expect, test } from "bun:test";
import { waitsForInput } from "../../src/shell/prompts.ts";
import { available, call, RUNTIME_PATHS, RUNTIMES } from "../support/index.ts";
import { BRIEF, gate, HAS_PROCFS, PATIENT, sharedPi } from "./support.ts";

const TTY = { tty: true };
const python =
	available("python3") &&
	Bun.spawnSync(["python3", "-c", "import sys; print(sys.executable)"]).stdout.toString().trim();

describe("a program on a terminal", () => {
	const sh = sharedPi({
		files: {
			"watcher.cjs": `
				process.stdin.setRawMode(true).on("data", () => {});
				process.stdout.write(process.argv[2]);
				setTimeout(() => { console.log("\\nbuilt"); process.exit(); }, 500);`,
			"menu.cjs": `
				process.stdin.setRawMode(true).on("data", (key) => { console.log("chose " + key); process.exit(); });
				console.log("? Pick one\\n  a apples\\n  b pears");`,
			"redraw.cjs": `
				process.stdin.setRawMode(true).on("data", (key) => {
					if (String(key) === "\\r") process.exit(7);
					process.stdout.write("\\x1b[3A\\x1b[1B\\x1b[2K  pears\\x1b[2B\\r");
				});
				console.log("Welcome\\n◆  Fruit\\n  apples\\n└");`,
			"ask.cjs": `
				const lines = require("node:readline").createInterface({ input: process.stdin, output: process.stdout });
				lines.question("Name: ", (name) => lines.question("version: (1.0.0) ", () =>
					lines.question("Is this OK? (yes) ", () => process.exit(name.length))));`,
			"keys.py":
				"import sys, threading, time\nthreading.Thread(target=sys.stdin.read, daemon=True).start()\ntime.sleep(.5)\nprint('built')",
		},
	});
	/** A call that ran to its 30 s limit did not notice the prompt. */
	const early = (result) => {
		expect(result.seconds).toBeLessThan(29);
		return result;
	};

	test.each(
		[
			["Python", python && `${python} -q`, ">>> ", "import time; time.sleep(.4); 6 * 7\n"],
			["Node", RUNTIME_PATHS.node, "> ", "await new Promise((done) => setTimeout(done, 400, 6 * 7))\n"],
			["bash", "PS1='$ ' bash --norc", "$ ", "sleep .4; echo $((6 * 7))\n"],
			[
				"bash on a terminal inside it",
				python && `PS1='$ ' ${python} -c "import pty; pty.spawn(['bash', '--norc'])"`,
				"$ ",
				"sleep .4; echo $((6 * 7))\n",
			],
			["sh", "PS1='$ ' sh -i", "$ ", "sleep .4; echo $((6 * 7))\n"],
		].filter(([, cmd]) => cmd),
	)("%s returns at its prompt, and not while it works", async (_name, cmd, prompt, slow) => {
		const { sessionId, output } = early(await sh.exec(cmd, TTY));
		expect(output).toEndWith(prompt);
		expect(early(await sh.write(sessionId, slow)).output).toEndWith(`\n42\n${prompt}`);
		expect((await sh.write(sessionId, "\x04")).exitCode).toBe(0);
	});

	test.each([
		["6n", "R", "24;1"],
		["c", "c", "?1;2"],
		["18t", "t", "8;24;80"],
	])("its question %s to the terminal is answered, also when it comes in pieces", async (question, last, answer) => {
		const cmd = `stty -icanon -echo; printf '\\e['; sleep .02; printf ${question}; read -rd ${last} said; echo "\${said:2}"`;
		expect(await sh.exec(cmd, TTY)).toMatchObject({ output: `${answer}\n`, exitCode: 0 });
	});

	test("such a question in a file that is only shown gets no answer", async () => {
		const { sessionId } = await sh.exec(`printf 'a\\e[6n\\n'; read -r line; echo "\${#line}"`, TTY);
		expect((await sh.write(sessionId, "abc\n")).output).toBe("abc\n3\n");
	});

	test.each(
		[
			["read -p", 'read -p "Continue? [y/N] "', "Continue? [y/N] "],
			["Python's input()", python && `${python} -c "input('Name: ')"`, "Name: "],
			["rm -i", "touch doomed; rm -i doomed", "? "],
		].filter(([, cmd]) => cmd),
	)("%s is noticed although it reads whole lines", async (_name, cmd, prompt) => {
		const { sessionId, output } = early(await sh.exec(cmd, TTY));
		expect(output).toEndWith(prompt);
		expect((await sh.write(sessionId, "y\n")).exitCode).toBe(0);
	});

	test.if(Boolean(python))("Python's REPL is waited for while it waits for a child", async () => {
		const { sessionId } = await sh.exec(`${python} -q`, TTY);
		const line =
			"import subprocess; 42 + subprocess.run('timeout 5 sleep .7'.split(), capture_output=True).returncode\n";
		expect(early(await sh.write(sessionId, line)).output).toEndWith("\n42\n>>> ");
	});

	test("Ctrl+Z does not end a command", async () => {
		const { sessionId } = await sh.exec('read -p "Name? " name; echo "hello $name"', TTY);
		await sh.write(sessionId, "\x1a", BRIEF);
		expect(await sh.write(sessionId, "you\n")).toMatchObject({ exitCode: 0, output: "you\nhello you\n" });
	});

	test("several lines at once return after the last", async () => {
		const { sessionId } = await sh.exec("PS1='$ ' bash --norc", TTY);
		expect(early(await sh.write(sessionId, "echo a\nsleep .3\necho $((6 * 7))\n")).output).toEndWith("42\n$ ");
	});

	test.if(HAS_PROCFS)("a read with no prompt, and one with no echo, are noticed", async () => {
		const { sessionId, output } = early(await sh.exec('read a; read -s b; sleep .3; echo "$a$b"; cat', TTY));
		expect(output).toBe("");
		expect(early(await sh.write(sessionId, "x\n")).output).toBe("x\n");
		expect(early(await sh.write(sessionId, "y\n")).output).toBe("xy\n");
		expect((await sh.write(sessionId, "\x03")).exitCode).toBe(130);
	});

	test.if(HAS_PROCFS && Boolean(python))("a raw program that only a key can wake is noticed", async () => {
		const cmd = `${python} -c "import select, tty; tty.setcbreak(0); print('ready'); select.select([0], [], [])"`;
		expect(early(await sh.exec(cmd, TTY)).output).toBe("ready\n");
	});

	test.if(Boolean(RUNTIME_PATHS.node))("a menu is noticed", async () => {
		const { sessionId, output } = early(await sh.exec(`${RUNTIME_PATHS.node} menu.cjs`, TTY));
		expect(output).toEndWith("pears\n");
		expect((await sh.write(sessionId, "b")).output).toBe("chose b\n");
	});

	test("a menu that redraws one line is shown whole, and takes a line feed for Enter", async () => {
		const { sessionId } = await sh.exec(`${RUNTIME_PATHS.bun} redraw.cjs`, TTY);
		expect(early(await sh.write(sessionId, "j")).output).toBe("◆  Fruit\n  pears\n└\n");
		expect((await sh.write(sessionId, "\n")).exitCode).toBe(7);
	});

	test.each([
		["one call", ["head -1 > ahead; exit\nword\n"]],
		["two calls of one reply", ["head -1 > ahead; exit\n", "term\n"]],
	])("a line typed ahead in %s reaches the program that the line before it starts", async (_name, texts) => {
		const { sessionId } = await sh.exec("PS1='$ ' bash --norc", TTY);
		sh.box.backend.reply(texts.map((chars) => call("write_stdin", { session_id: sessionId, chars, ...PATIENT })));
		await sh.pi.prompt("type");
		expect(sh.box.read("ahead")).toBe(texts.at(-1).slice(-5));
	});

	test("a prompt with text to the right of the cursor is noticed", async () => {
		const cmd = "stty -icanon; printf '> \\e7    12:30\\e8'; read -t 60";
		expect(early(await sh.exec(cmd, TTY)).output).toBe(">     12:30");
	});

	test.each(RUNTIMES)("a label is noticed in a program on %s", async (runtime) => {
		const { sessionId, output } = early(await sh.exec(`${RUNTIME_PATHS[runtime]} ask.cjs`, TTY));
		expect(output).toBe("Name: ");
		expect(early(await sh.write(sessionId, "abc\n")).output).toEndWith("(1.0.0) ");
		expect(early(await sh.write(sessionId, "\n")).output).toEndWith("(yes) ");
		expect((await sh.write(sessionId, "\n")).exitCode).toBe(3);
	});

	test.if(HAS_PROCFS)(
		"a poll at a prompt waits for a job's output, and says only once that there is nothing",
		async () => {
			const { sessionId } = await sh.exec("PS1='$ ' bash --norc", TTY);
			await sh.write(sessionId, `(${gate("go")}; sleep .5; echo $((6 * 7))) &\n`);
			sh.box.write({ go: "" });
			expect(early(await sh.write(sessionId)).output).toBe("42\n");

			const reader = await sh.exec("cat", TTY);
			early(await sh.write(reader.sessionId));
			expect((await sh.write(reader.sessionId, "", BRIEF)).seconds).toBeGreaterThan(4.9);
		},
	);

	test.each(
		[
			["a sleep behind what looks like a prompt", "printf 'Continue? '; sleep .5; echo built"],
			["a raw terminal that nothing reads", "stty raw; printf '> '; sleep .5; echo built"],
			["a busy loop", "printf '$ '; end=$((SECONDS + 1)); while ((SECONDS < end)); do :; done; echo built"],
			["a pipeline", "sleep .5 | cat; echo built"],
			["a watcher with key shortcuts", RUNTIME_PATHS.node && `${RUNTIME_PATHS.node} watcher.cjs 'press q to quit\n'`],
			["a watcher's progress line", RUNTIME_PATHS.node && `${RUNTIME_PATHS.node} watcher.cjs 'Compiling: '`],
			["a watcher's arrow", RUNTIME_PATHS.node && `${RUNTIME_PATHS.node} watcher.cjs 'building> '`],
			["a label before a timer", HAS_PROCFS && RUNTIME_PATHS.node && `${RUNTIME_PATHS.node} watcher.cjs 'tests: '`],
			["a label in a loop that looks for keys", HAS_PROCFS && "printf 'tests: '; read -t .5; echo built"],
			["a terminal inside it", python && `${python} -c "import pty; pty.spawn(['sh', '-c', 'sleep .5; echo built'])"`],
			...["run", "Popen"].map((how) => [
				`Python that reads a child in a group of its own, through ${how}`,
				python &&
					`${python} -c "from subprocess import *; print('go', end=' ', flush=True); p = ${how}('timeout 5 sleep .7', shell=True, stdout=PIPE, stderr=PIPE); ${how === "run" ? "" : "p.communicate(); "}print('built')"`,
			]),
			["a watcher on Bun", `${RUNTIME_PATHS.bun} watcher.cjs 'Building 45%'`],
			["a thread that reads keys beside one that works", python && `${python} keys.py`],
		].filter(([, cmd]) => cmd),
	)("%s is waited for", async (_name, cmd) => {
		expect((await sh.exec(cmd, TTY)).output).toContain("built");
	});
});

describe("where the system does not say what a program is blocked on", () => {
	const signs = { foreground: undefined, raw: false, quietMs: 300, unread: true, isIdle: () => true };

	test.each([
		">>> ",
		"... ",
		"> ",
		"bash-5.2$ ",
		"host% ",
		"(Pdb) ",
		"In [3]: ",
		"Password:",
		"Go on [y/N] ",
		"Name: ",
		"Is this OK? (yes) ",
		"Overwrite (y/n [n]) ",
		"Really? y/n ",
		"Continue? [y/N]\n",
		"Warning: this deletes the table. Type yes to continue: ",
		"続行しますか？",
		"名前：",
	])("%p is a prompt once it is new and quiet, and the program rests", (line) => {
		expect(waitsForInput({ ...signs, screen: line })).toBe(true);
		for (const lack of [{ isIdle: () => false }, { quietMs: 10 }, { unread: false }])
			expect(waitsForInput({ ...signs, screen: line, ...lack })).toBe(false);
	});

	test.each([
		"",
		"Building 45%",
		"[=====> ",
		"[#### ",
		"Compiling: ",
		"Working...",
		"Continue? [y/N] y\n",
		"3 of 9 [00:12]",
	])("%p is not", (line) => {
		expect(waitsForInput({ ...signs, screen: line })).toBe(false);
	});
});
