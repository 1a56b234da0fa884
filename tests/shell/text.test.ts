import { afterAll, describe, expect, test } from "bun:test";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Terminal } from "@xterm/headless";
import * as fc from "fast-check";
import { parsePatch } from "../../src/patch/parse.ts";
import { readable } from "../../src/shell/clean.ts";
import { invocation, resolveWorkdir } from "../../src/shell/command.ts";
import { createEngine } from "../../src/shell/engine.ts";
import { failureLines } from "../../src/shell/failure-lines.ts";
import { mayPrintFiles, printsFiles } from "../../src/shell/file-printing.ts";
import { filesRead } from "../../src/shell/files-read.ts";
import { idleKind } from "../../src/shell/idle.ts";
import { OutputBuffer } from "../../src/shell/output.ts";
import { Page } from "../../src/shell/page.ts";
import { patchInCommand, rebasePatch } from "../../src/shell/patch-command.ts";
import { Spool } from "../../src/shell/spool.ts";
import { summarize } from "../../src/shell/summary.ts";
import { parseCommands } from "../../src/shell/syntax.ts";
import { terminalMode, withEnterKey } from "../../src/shell/terminal-mode.ts";
import { truncate } from "../../src/shell/truncate.ts";

const SEEDED = { seed: 7, numRuns: 200 };
const dir = realpathSync(mkdtempSync(join(tmpdir(), "pi-codex-test-")));
afterAll(() => rmSync(dir, { recursive: true }));

const pieces = (...options) => fc.array(fc.constantFrom(...options), { maxLength: 30 }).map((parts) => parts.join(""));

const clean = (output, origin = { tty: true }) => readable(output, origin).text;

describe("truncation", () => {
	test("matches Codex's", () => {
		const warning = (tokens, lines) =>
			`Warning: truncated output (original token count: ${tokens})\nTotal output lines: ${lines}\n\n`;
		expect(truncate("é".repeat(100), 5)).toBe(`${warning(50, 1)}ééééé…45 tokens truncated…ééééé`);
		expect(truncate("1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n", 0)).toBe(`${warning(6, 10)}…6 tokens truncated…`);
		expect(truncate("12345678", 2)).toBe("12345678");
	});

	test("keeps whole characters of both ends, within the budget", async () => {
		const property = fc.property(pieces("a", "é", "€", "😀", "\n"), fc.nat(8), (text, budget) => {
			const [, head, tail] =
				/\n\n(.*)…\d+ tokens truncated…(.*)/s.exec(truncate(text, budget).replace(/^W.*\nT.*/, "")) ?? [];
			if (head === undefined) return Buffer.byteLength(text) <= budget * 4;
			const fits = (part) => part.isWellFormed() && [0, 1, 2, 3].includes(budget * 2 - Buffer.byteLength(part));
			return text.startsWith(head) && text.endsWith(tail) && fits(head) && fits(tail);
		});
		await fc.assert(property, SEEDED);
	});
});

describe("cleaning", () => {
	test.each([
		["links and titles", "\x1b]0;title\x07\x1b]8;;http://a\x1b\\text\x1b]8;;\x1b\\", "text"],
		["a bar that erases its line", "long first\r\x1b[Kdone\n", "done\n"],
		["a block that is drawn again", "a 1\nb 1\n\x1b[2A\x1b[Ja 2\nb 2\n", "a 2\nb 2\n"],
		["overstruck bold", "N\bNA\bA", "NA"],
		["a cleared screen", "error\n\x1b[2J\x1b[Hagain", "error\nagain"],
		["tabs, form feeds and NULs", "a\tb\fc\0d\r\r\n", "a\tb\fc\0d\n"],
		["blanks that wipe a line", `long first\r${" ".repeat(70)}\r$ `, "$ "],
		["zsh's prompt after a whole line", `a\r\n%${" ".repeat(79)}\r \r\r% `, "a\n% "],
		["fish's prompt after half a line", `a⏎${" ".repeat(78)}\r⏎ \r\r> `, "a\n> "],
		["a redraw after a line that wraps", `${"😀a".repeat(1000)}\r\x1b[Kdone`, `${"😀a".repeat(1000)}done`],
		["an unended title", "\x1b]0;title\nnext", "\nnext"],
	])("%s", (_name, output, seen) => expect(clean(output)).toBe(seen));

	test.each([
		["a percentage", "\r1%\r50%\r100%\n", "100%\n"],
		[
			"git's count",
			"Receiving objects:  1% (1/90)\rReceiving objects: 50% (45/90)\rReceiving objects: 100% (90/90), done.\n",
			"Receiving objects: 100% (90/90), done.\n",
		],
		[
			"tqdm",
			"\r  0%|   | 0/9 [00:00<?, ?it/s]\r 50%|█  | 5/9 [00:01<00:01, 4it/s]\r100%|███| 9/9 [00:02<00:00, 4it/s]\n",
			"100%|███| 9/9 [00:02<00:00, 4it/s]\n",
		],
		["a counter", "\rfiles 1\rfiles 2\rfiles 3\n", "files 3\n"],
		["a spinner", "⠋ fetch\r⠙ parse\r✔ built\n", "✔ built\n"],
		["a spinner that steps back", "|\b/\b-\b\\\bok", "ok"],
	])("%s folds, and that is reported", (_name, output, text) => {
		expect(readable(output)).toEqual({ text, folded: true });
	});

	test.each([
		"name,qty\rapples,12\rfig,3\r",
		"quarter,share\rq1,10%\rq2,20%\r",
		"first line\rsecond\rthird",
		"row 1\rrow 2\rrow 3\r",
		"1\r2\r3\r",
		"a long line\rshort\n",
		"secret\b\b\b\b\b\bpublic\n",
		"one\r\ntwo\r\n",
		"key\x1bvalue\x07\n",
	])("%j may be content, and stays", (text) => expect(readable(text)).toEqual({ text, folded: false }));

	test("whatever it drops, it reports", async () => {
		const words = ["alpha", "beta 5%", "gamma,1"];
		const parts = fc.array(
			fc.tuple(fc.constantFrom(...words), fc.constantFrom("\r", "\n", "\r\n", "\b", "\r\x1b[K", "\n\x1b[A")),
		);
		const property = fc.property(parts, fc.boolean(), (pairs, tty) => {
			const { text, folded } = readable(pairs.flat().join(""), { tty });
			return folded || pairs.every(([word]) => text.includes(word));
		});
		await fc.assert(property, SEEDED);
	});

	test("a page agrees with a terminal", async () => {
		const moves = [
			"\r",
			"\r\n",
			"\b",
			"\x1b[K",
			"\x1b[1K",
			"\x1b[2K",
			"\x1b[A",
			"\x1b[B",
			"\x1b[2C",
			"\x1b[D",
			"\x1b[3G",
			"\x1b[J",
		];
		const terminal = new Terminal({ cols: 200, rows: 40, allowProposedApi: true });
		const trimmed = (lines) =>
			lines
				.map((line) => line.trimEnd())
				.join("\n")
				.trimEnd();
		const property = fc.asyncProperty(pieces("ab", "c", "é", "\x1b[31m", "\x1b[?25l", ...moves), async (output) => {
			await new Promise((done) => terminal.write(`\x1bc${output}`, done));
			const shown = Array.from({ length: 40 }, (_, row) => terminal.buffer.active.getLine(row).translateToString());
			expect(trimmed(new Page().draw(output).text().split("\n"))).toBe(trimmed(shown));
		});
		await fc.assert(property, SEEDED);
	});

	test("cursor jumps cannot inflate the output", () => {
		expect(clean("\x1b[999999999C\x1b[999999999Bx".repeat(1000)).length).toBeLessThan(2000);
	});
});

describe("the output buffer", () => {
	test("loses nothing, wherever chunks and reads fall", async () => {
		const cuts = fc.array(fc.tuple(fc.integer({ min: 1, max: 5 }), fc.boolean()));
		const property = fc.property(pieces("a", "é", "😀", "\x1b[1m", "\n"), cuts, fc.boolean(), (text, steps, raw) => {
			const buffer = new OutputBuffer(new Spool(dir));
			let [rest, read] = [Buffer.from(text), ""];
			for (const [size, takes] of steps) {
				buffer.push(rest.subarray(0, size));
				rest = rest.subarray(size);
				if (takes) read += buffer.take({ raw }, false).text;
			}
			buffer.push(rest);
			expect(read + buffer.take({ raw }, true).text).toBe(raw ? text : clean(text));
		});
		await fc.assert(property, SEEDED);
	});

	test("past its limit, keeps whole characters and counts the rest", async () => {
		const spool = new Spool(join(dir, "gap"));
		const property = fc.property(
			fc.integer({ min: 349_520, max: 600_000 }),
			fc.integer({ min: 999, max: 2e6 }),
			(count, size) => {
				const bytes = Buffer.from(`<${"€".repeat(count + 6)}>`);
				const buffer = new OutputBuffer(spool);
				for (let at = 0; at < bytes.length; at += size) buffer.push(bytes.subarray(at, at + size));
				const { text, file } = buffer.take({ raw: true }, true);
				const [head, omitted, tail] = text.split(/\n\.\.\. (\d+) bytes omitted \.\.\.\n/);
				expect(/^<€+>$/.test(head + tail)).toBe(true);
				expect(Buffer.byteLength(head + tail) + Number(omitted)).toBe(bytes.length);
				expect(readFileSync(file).equals(bytes)).toBe(true);
			},
		);
		await fc.assert(property, { ...SEEDED, numRuns: 8 });
	});

	test("the oldest files go once the folder is full, and an unwritable folder costs only the file", () => {
		const spool = new Spool(join(dir, "full"));
		const paths = Array.from({ length: 9 }, () => spool.keep(Object.assign(spool.create(), { size: 32 * 2 ** 20 })));
		expect(paths.filter(existsSync)).toEqual(paths.slice(1));

		const buffer = new OutputBuffer(new Spool(join(paths[1], "under-a-file")));
		buffer.push(Buffer.from("x".repeat(100)));
		expect(buffer.take({ raw: false, maxTokens: 1 }, true)).toEqual({
			text: expect.stringContaining("xx…"),
			tokens: 25,
		});
	});
});

test("output that comes after the exit is kept, even if nothing ever closes the pipe", async () => {
	const spawner = (_launch, events) => {
		queueMicrotask(() => {
			events.exit(0);
			setImmediate(() => events.data(Buffer.from("late")));
		});
		// Above any system's pid limit, so that no process is signalled.
		return { pid: 2 ** 30 };
	};
	const engine = createEngine(spawner, join(dir, "late"), { finished() {}, applyPatch() {} });
	expect(await engine.exec(1, { env: {} }, { waitMs: 30_000, raw: false })).toMatchObject({
		text: "late",
		exitCode: 0,
	});
	engine.close();
});

describe("reading a command", () => {
	test("words are split as sh splits them", async () => {
		const word = pieces("a", "'b c'", '"d \\" \\x e"', "\\ ", "''", "\\\n", "'$x\n;'", "=", " ", "\t");
		const property = fc.property(word, (text) => {
			const printed = Bun.spawnSync(["sh", "-c", `printf '%s|' x ${text}`]).stdout.toString();
			expect(`${parseCommands(`x ${text}`)[0].words.join("|")}|`).toBe(printed);
		});
		await fc.assert(property, { ...SEEDED, numRuns: 50 });
	});

	test("half-streamed and odd text never throws", async () => {
		const text = pieces(
			"cat ",
			"apply_patch ",
			"cd ",
			"'",
			'"',
			"\\",
			"<<",
			"EOF",
			"\n",
			"|",
			"&",
			"$(",
			">",
			"-n ",
			"#",
		);
		await fc.assert(
			fc.property(text, (command) => void [summarize(command), filesRead(command), patchInCommand(command)]),
			SEEDED,
		);
	});

	const said = (command) =>
		summarize(command)
			?.map(({ verb, query, paths }) => [verb, query, ...paths].filter(Boolean).join(" "))
			.join("; ");
	test.each([
		["cat a.ts 'b c.ts'", "Read a.ts b c.ts"],
		["sed -n '1,80p' a.ts && sed -n 81,99p a.ts", "Read a.ts"],
		["nl -ba src/a.ts | sed -n '10,20p'", "Read src/a.ts"],
		["cd src && head -n 5 a.ts; ls", "Read src/a.ts; List src"],
		["rg -n -g '*.ts' 'a|b' src tests 2>/dev/null | head -50", "Search a|b src tests"],
		["grep -rE -e -x . | sort | uniq -c", "Search -x ."],
		["/bin/bash -lc 'cat a && ls'", "Read a; List"],
		["rg --files src | grep test", "List src"],
		["find . -name '*.md'", "Search *.md ."],
		["pwd; git ls-files\ngit grep -n todo", "List; Search todo"],
	])("%p is %p", (command, summary) => expect(said(command)).toBe(summary));

	test.each([
		"cat a > b",
		"cat a; rm b",
		"cat a & rm b",
		"cat $(rm b)",
		'cat "`rm b`"',
		"cat <(rm b)",
		"cat a | sh",
		"cat a | tee b",
		"sed -i s/a/b/ c",
		"sed -n 1p -i c",
		"sed -n 'w b' c",
		"find . -delete",
		"find . -exec rm {} +",
		"fd -x rm",
		"rg --pre ./x a",
		"ls | sort -o b",
		"ls | uniq - b",
		"ls | xargs rm",
		"git grep -O./x a",
		"PATH=. cat a",
		"bash -lc 'cat a; rm b'",
		"bash -lc 'cat a' > b",
		'bash -c "cat $a"',
		"./bash -c 'cat a'",
		"cat <<E\na\nE",
		"echo hi",
		"cat",
	])("%p is shown as it is", (command) => expect(said(command)).toBeUndefined());

	test.each([
		["apply_patch <<'EOF'\nP\nEOF", { patch: "P\n", folder: "." }],
		['cd "a b" &&\napplypatch <<- "X"\n\tP\n\tX\n', { patch: "P\n", folder: "a b" }],
		["apply_patch <<'EOF'\r\nP\r\nEOF\r\n", { patch: "P\r\n", folder: "." }],
		["apply_patch 'P $x'", { patch: "P $x", folder: "." }],
		['apply_patch "$patch"', undefined],
		["cd $dir && apply_patch 'P'", undefined],
		["cd a || apply_patch 'P'", undefined],
		["apply_patch <<EOF\nP\nEOF\nmake", undefined],
		["echo apply_patch 'P'", undefined],
	])("%p as a lone patch", (command, found) => expect(patchInCommand(command)).toEqual(found));

	test.each([
		["cat a | head; sed -n 1p b", true],
		["cd src && git diff", true],
		["npm test | tail", false],
		["cat a; make", false],
		["grep --color=always a b", false],
	])("whether %p only prints files", (command, prints) => expect(printsFiles(command)).toBe(prints));

	test.each([
		["cd src && cat a; make; ls b", ["src/a"]],
		["if test -f f; then cat f; fi", ["f"]],
		["LC_ALL=C /bin/cat f", ["f"]],
		["cat < f; wc -l <'g h'", ["f", "g h"]],
		["sed -n '/X/p' f; sed -n -e 1,5p g; sed -ne 1p h; sed -i s/a/b/ edited", ["f", "g", "h"]],
		["awk -F, '{print $1}' f | jq -r .a; jq -e . g", ["f", "g"]],
		["(cat f) & echo $(date); head -n 3 g >&2", ["f", "g"]],
		['echo "$(cat f)" `cat g`; diff <(cat h) <(ls)', ["f", "g", "h"]],
		[`rg 'a|(b' f "$HOME/g" &`, ["f", "$HOME/g"]],
		["cat > s <<'E' &\ncat quoted\nE\ncat f", ["f"]],
		['timeout 5 cat f; cat "$PWD/g"; sort -k 2 h | cut -d = -f 2 i', ["f", "./g", "h", "i"]],
		["echo 'cat f; cat g' &", []],
	])("%j reads %j", (command, paths) => expect(filesRead(command)).toEqual(paths));

	test.each([
		["make || cat log", true],
		["for f in *; do head $f; done", true],
		["npm test 2>&1 | tail -20", false],
		["./concat --head", false],
	])("whether %p may print files", (command, prints) => expect(mayPrintFiles(command)).toBe(prints));

	test.each([
		["npm run watch", "watcher"],
		["tsc --watch -p 'my app'", "watcher"],
		["ng build --watch=false", undefined],
		["jest --watchAll false", undefined],
		["ng build --no-watch", undefined],
		["git commit -m 'fix watch mode'", undefined],
		["gh run watch 7", undefined],
	])("%p, once it isIdle, is %p", (command, kind) => {
		const activity = { listening: [], connectedTo: [], timerMs: 0 };
		expect(idleKind({ command, activity, recent: "started\n", quietMs: 1_000, leastQuietMs: 0 })).toBe(kind);
	});

	test("a patch from another folder names the same files and keeps every other line", async () => {
		const folder = join(dir, "sub");
		mkdirSync(folder);
		const path = fc.constantFrom("a", "b c", "../d", "../../e", "/abs/f", "..g");
		const section = fc
			.tuple(fc.nat(3), path, path)
			.map(
				([kind, a, b]) =>
					[
						`*** Add File: ${a}\n+*** Add File: ${b}`,
						`*** Delete File: ${a}\n  *** Delete File: ${b} `,
						`*** Update File: ${a}\n*** Move to: ${b}`,
						`*** Update File: ${a}\n *** Delete File: ${b}\n *** Move to: ${b}\n-x`,
					][kind],
			);
		const meaning = (patch, cwd) =>
			parsePatch(patch).map((at) => ({
				...at,
				path: resolve(cwd, at.path),
				moveTo: at.moveTo && resolve(cwd, at.moveTo),
			}));
		const property = fc.property(
			fc.array(section, { minLength: 1 }),
			fc.constantFrom("\n", "\r\n"),
			(sections, ending) => {
				const patch = ["*** Begin Patch", ...sections, "*** End Patch"].join("\n").replaceAll("\n", ending);
				expect(meaning(rebasePatch(patch, folder, dir), dir)).toEqual(meaning(patch, folder));
			},
		);
		await fc.assert(property, SEEDED);
	});
});

test.each([
	[
		"tape",
		"TAP version 13\nok 1 handles errors\nnot ok 2 adds\n  a\n  b\n1..2\nnpm notice\nnpm notice new",
		"not ok 2 adds",
	],
	[
		"a compiler",
		"cc -c a.c\na.c:3:1: error: expected ';'\n  3 | }\n    | ^\nmake: *** [a.o]\nLeaving",
		"a.c:3:1: error: expected ';'",
	],
	[
		"Jest",
		"PASS a.test.js\n  Error: logged on purpose\nFAIL b.test.js\n  ● b › adds\nTests: 1 failed",
		"FAIL b.test.js",
	],
	[
		"Maven",
		"[INFO] a\n[ERROR] A.java:[3,1] ';' expected\n[ERROR] b\n[ERROR] Re-run Maven with -X",
		"[ERROR] A.java:[3,1] ';' expected",
	],
	["an unknown failure", "a\nb\nc\nit broke\n\nnpm notice\nnpm notice", "c"],
])("the preview of %s starts at what failed", (_name, output, first) => {
	const lines = output.split("\n");
	expect(lines[failureLines(lines, 2)[0]]).toBe(first);
});

const FRAMES = '  File "u.py", line 6, in test_b\n    helper()\n'.repeat(3);
const SUMMARY = "ℹ tests 3\nℹ suites 0\nℹ pass 2\nℹ fail 1\nℹ cancelled 0\n\n✖ failing tests:\n\ntest at t.mjs:1:1";
test.each([
	[
		"node --test",
		`✖ adds (1ms)\n✔ later (1ms)\n${SUMMARY}\n✖ adds (1ms)\n  AssertionError [ERR_ASSERTION]: 2 == 3\n${"    at run\n".repeat(7)}`,
		/adds.*2 == 3/s,
	],
	[
		"node --test, for a file that crashes",
		`Error: Cannot find module 'a'\n${"    at load\n".repeat(7)}✖ t.mjs (1ms)\n${SUMMARY}\n✖ t.mjs (1ms)\n  'test failed'`,
		/Cannot find module/,
	],
	[
		"node --test as TAP",
		`not ok 2 - adds\n  ---\n  duration_ms: 1.1\n  type: 'test'\n  location: 't.mjs:1:1'\n  failureType: 'testCodeFailure'\n  error: '2 == 3'\n${"  more\n".repeat(7)}`,
		/adds.*2 == 3/s,
	],
	[
		"unittest",
		`E\n======\nERROR: test_b (T.test_b)\n------\nTraceback (most recent call last):\n${FRAMES}KeyError: 'x'\n\n------\nRan 1 test\n\nFAILED (errors=1)`,
		/^ERROR: test_b.*KeyError: 'x'$/s,
	],
])("the preview of %s holds the cause", (_name, output, cause) => {
	const lines = output.split("\n");
	const shown = failureLines(lines, 5).map((at) => lines[at]);
	expect([shown.length, shown.join("\n")]).toEqual([5, expect.stringMatching(cause)]);
});

describe("on Windows", () => {
	const plain = { login: false, cwd: "C:\\p", platform: "win32" };

	test("each shell gets its command the way that it takes it", () => {
		const { argv } = invocation({ shell: "C:\\PowerShell\\pwsh.EXE", args: ["-c"] }, "dir", plain);
		expect(argv.slice(1)).toEqual([
			"-NoLogo",
			"-NoProfile",
			"-Command",
			expect.stringMatching(/UTF8Encoding.*; dir\n/),
		]);
		expect(invocation({ shell: "bash.exe", args: ["-s"], commandTransport: "stdin" }, "ls", plain)).toEqual({
			argv: ["bash.exe", "-s"],
			script: "ls",
			env: {},
		});
		const login = { ...plain, login: true };
		expect(invocation({ shell: "bash.exe", args: ["-c", "run"], commandTransport: "env" }, "ls", login)).toEqual({
			argv: ["bash.exe", "-l", "-c", "run"],
			env: { PI_CODEX_WORKDIR: "C:\\p", PI_BASH_COMMAND: 'cd "$PI_CODEX_WORKDIR" || exit; ls' },
		});
	});

	test("cmd gets its quotes as they were written", () => {
		const { argv, verbatimArguments } = invocation({ shell: "cmd", args: [] }, 'type "a b.txt"', plain);
		expect([argv.join(" "), verbatimArguments]).toEqual(['cmd /d /s /c "chcp 65001 >nul & type "a b.txt""', true]);
	});

	test.each([
		["/c/Users/me/p", "C:\\Users\\me\\p"],
		["/d", "D:\\"],
		["sub/dir", "E:\\project\\sub\\dir"],
		["C:/x", "C:\\x"],
		[undefined, "E:\\project"],
	])("workdir %p is %p", (workdir, folder) => expect(resolveWorkdir("E:\\project", workdir, "win32")).toBe(folder));

	test("a terminal does not count as raw, and every line ends with Enter", () => {
		const mode = terminalMode(0, "win32");
		expect([mode.raw, terminalMode(0, "linux").raw]).toEqual([false, true]);
		expect(withEnterKey("a\nb\r\nc", mode, "win32")).toBe("a\rb\rc");
	});
});
