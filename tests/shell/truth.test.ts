import { describe, expect, test } from "bun:test";
import { readFileSync, rmSync } from "node:fs";
import { available } from "../support/index.ts";
import { sandbox, sharedPi, shellOf, WITH_PROBE } from "./support.ts";

const TTY = { tty: true };

describe("control characters", () => {
	const files = {
		"old-mac.csv": "name,qty\rapples,12\rfig,3\r",
		"escapes.txt": "keep\x1b[2J\x1b[31mred\x1b[0m\b\b10%\r20%\r\nlast\r\n",
		"recording.txt": "one\n\x1b[?1049htwo\x1b[?1049l\nthree\n",
		"colours.txt": "\x1b[31mred\x1b[0m\n",
	};
	const sh = sharedPi({ files });

	test.each(Object.keys(files))("in %s are shown, on a pipe and on a terminal", async (name) => {
		for (const tty of [false, true])
			expect(await sh.exec(`cat ${name}`, { tty })).toMatchObject({ output: files[name], note: undefined });
	});

	test("that may come from a file are never left out without a note and the raw file", async () => {
		for (const cmd of ["cat colours.txt; uname", "for f in col*; do cat $f; done", "cat < colours.txt"]) {
			const { output, note, file } = await sh.exec(cmd);
			expect([output.slice(0, 4), note]).toEqual(["red\n", "Control characters such as colour codes are left out."]);
			expect(readFileSync(file, "utf8")).toStartWith(files["colours.txt"]);
		}
		expect(await sh.exec("cat /dev/null; uname", TTY)).toMatchObject({ note: undefined, file: undefined });
	});

	test("that end rows are shown also when a program prints them", async () => {
		expect((await sh.exec("dd status=none < old-mac.csv")).output).toBe(files["old-mac.csv"]);
	});

	test("reach the model from a cell too", async () => {
		await using box = await sandbox({ files, settings: { executionMode: "code" } });
		const pi = await box.rpc();
		const cell = (cmd, part) => pi.tool("exec", `text((await tools.exec_command(${JSON.stringify({ cmd })}))${part})`);
		expect(await cell("cat old-mac.csv", ".output")).toEndWith(files["old-mac.csv"]);
		expect(await cell("cat escapes.txt", "")).toContain("holds escape codes");
		expect(await cell("printf 'Copying 1%%\\rCopying 9%%'", ".output")).toMatch(/Copying 9%\n\[Redrawn lines/);
	});

	test("that redraw progress are acted on, with a note and the raw file", async () => {
		const { output, note, file } = await sh.exec(String.raw`printf 'Copying 1%%\rCopying 50%%\rCopying 100%%\n'`);
		expect([output, note]).toEqual(["Copying 100%\n", "Redrawn lines show their last state."]);
		expect(readFileSync(file, "utf8")).toBe("Copying 1%\rCopying 50%\rCopying 100%\n");
	});
});

describe("a full-screen program", () => {
	const lines = Array.from({ length: 100 }, (_, at) => `line ${at + 1}`);
	const sh = sharedPi({ ...WITH_PROBE, files: { ...WITH_PROBE.files, text: `${lines.join("\n")}\n` } });
	const rowsOf = ({ output }) => output.split("\n");

	test.if(available("vim"))("vim is shown as its screen, also from a shell and to a script", async () => {
		const opened = await sh.exec("vim -u NONE -i NONE -n text", TTY);
		expect(rowsOf(opened).slice(0, 23)).toEqual(lines.slice(0, 23));
		const moved = await sh.write(opened.sessionId, "jx");
		expect(rowsOf(moved).slice(0, 3)).toEqual(["line 1", "ine 2", "line 3"]);
		expect(moved.note).toBe("This is the terminal's screen. The cursor is at line 2, column 1.");
		const args = { session_id: opened.sessionId, chars: "x", yield_time_ms: 30_000 };
		expect(JSON.parse(await sh.pi.tool("script", { tool: "write_stdin", args })).output).toStartWith("line 1\nne 2\n");
		expect((await sh.write(opened.sessionId, ":q!\n")).exitCode).toBe(0);

		// Only bash gives the programs that are typed into it a capable terminal, so this vim finds a dumb one.
		const { sessionId } = await sh.exec("PS1='$ ' sh -i", TTY);
		await sh.write(sessionId, "vim -u NONE -i NONE -n text\n");
		expect((await sh.write(sessionId, "jx")).output).toContain("line 1\nine 2\nline 3");
		await sh.write(sessionId, ":q!\n");
		expect((await sh.write(sessionId, "echo back\n")).output).toBe("echo back\nback\n$ ");
	});

	test.if(available("less"))("less scrolls, and what was printed around it is kept", async () => {
		const opened = await sh.exec("echo before; less text; seq 201 260", TTY);
		expect(rowsOf(opened)).toEqual(["before", ...lines.slice(0, 23), "text"]);
		expect(rowsOf(await sh.write(opened.sessionId, "j"))).toEqual([...lines.slice(1, 24), ":"]);
		expect((await sh.write(opened.sessionId, "q")).output).toMatch(/201\n202\n[\d\n]+260$/);
	});

	test.if(available("less"))("less, typed into bash, has a capable terminal while other programs do not", async () => {
		const { sessionId } = await sh.exec("PS1='$ ' bash --norc", TTY);
		expect(rowsOf(await sh.write(sessionId, "less text\n")).slice(-24)).toEqual([...lines.slice(0, 23), "text"]);
		await sh.write(sessionId, "q");
		expect((await sh.write(sessionId, "printenv TERM\n")).output).toBe("printenv TERM\ndumb\n$ ");
	});

	test.if(process.platform === "linux" && available("top"))("top returns with one frame, also in bash", async () => {
		const first = await sh.exec("top -d 0.5", TTY);
		const bash = await sh.exec("PS1='$ ' bash --norc", TTY);
		const typed = await sh.write(bash.sessionId, "top -d 0.5\n");
		await sh.write(bash.sessionId, "q");
		for (const frame of [first, await sh.write(first.sessionId), typed]) {
			expect(frame.seconds).toBeLessThan(29);
			expect(frame.output.match(/load average/g)).toHaveLength(1);
			expect(rowsOf(frame).length).toBeLessThanOrEqual(24);
		}
		expect((await sh.write(first.sessionId, "q")).exitCode).toBe(0);
	});

	test.if(process.platform === "linux")("one that is slow to draw is waited for until its first frame", async () => {
		const script = String.raw`#!/bin/bash\nstty raw; printf "\033[?1h"; until read -n 1 -t 0.7; do echo frame; done`;
		await sh.exec(`printf '%b' '${script}' >top; chmod +x top`);
		const { sessionId, output } = await sh.exec("./top", TTY);
		expect(output).toContain("frame");
		expect((await sh.write(sessionId, "q")).exitCode).toBe(0);
	});
});

describe.if(available("git"))("an editor on a pipe", () => {
	const identity = {
		GIT_AUTHOR_NAME: "a",
		GIT_AUTHOR_EMAIL: "a@b",
		GIT_COMMITTER_NAME: "a",
		GIT_COMMITTER_EMAIL: "a@b",
	};
	const sh = sharedPi({ env: { EDITOR: "vim", ...identity } });

	test("ends at once and says how to go on, while one that needs nobody still runs", async () => {
		await sh.exec("git init -q; echo 1 > a; git add a; git commit -qm one; echo 2 > a");
		const editors = ["", "-c core.editor=/usr/bin/nano", "-c 'core.editor=code --wait'"];
		for (const option of editors) {
			const refused = await sh.exec(`git ${option} commit -a`);
			expect(refused).toMatchObject({ exitCode: 1, output: expect.stringContaining("GIT_EDITOR=true") });
		}
		expect((await sh.exec("$EDITOR a")).output).toContain("rerun with tty=true");
		for (const way of [
			"GIT_EDITOR=true git",
			"EDITOR=true git",
			"git -c core.editor=true",
			"git -c 'core.editor=echo two >'",
		])
			expect((await sh.exec(`${way} commit -q --amend`)).exitCode).toBe(0);
		expect((await sh.exec("git log --format=%s")).output).toBe("two\n");
		expect((await sh.exec("echo $EDITOR", TTY)).output).toBe("vim\n");
	});

	test.if(available("vim"))("that the command itself names is reported, and can be ended", async () => {
		const { sessionId, note } = await sh.exec("vim -u NONE -i NONE -n notes");
		expect(note).toContain("End it with terminate=true");
		expect((await sh.write(sessionId, "", { terminate: true })).exitCode).toBeGreaterThan(0);
	});
});

test("when the project folder is gone, a command says so, and works in another", async () => {
	await using box = await sandbox();
	const { exec } = shellOf(await box.rpc());
	rmSync(box.cwd, { recursive: true });
	expect((await exec("pwd")).text).toBe(
		`exec_command failed: the working directory ${box.cwd} does not exist; give a folder that exists as workdir`,
	);
	for (const tty of [false, true]) expect((await exec("pwd", { workdir: box.tmp, tty })).output).toBe(`${box.tmp}\n`);
	await exec("apply_patch '*** Begin Patch\n*** Add File: a\n+made\n*** End Patch'", { workdir: box.tmp });
	expect(box.read(`${box.tmp}/a`)).toBe("made\n");
});
