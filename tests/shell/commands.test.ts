import { describe, expect, test } from "bun:test";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import {
	available,
	call,
	messages,
	piRelease,
	RUNTIMES,
	textOf,
	toolNames,
	toolOutputs,
	until,
} from "../support/index.ts";
import { BRIEF, gate, HAS_PROCFS, isAlive, pidIn, sandbox, sharedPi, shellOf, WITH_PROBE } from "./support.ts";

const HOSTS = [
	...RUNTIMES.map((runtime) => [`Pi on ${runtime}`, async () => ({ runtime })]),
	["the oldest Pi", async () => ({ piCli: await piRelease("0.99.1") })],
];

describe.each(HOSTS)("%s", (_name, options) => {
	const sh = sharedPi(async () => ({ ...WITH_PROBE, ...(await options()) }));

	test("a result has Codex's form, with both streams in order", async () => {
		const { text } = await sh.exec("echo one; echo two >&2; echo three; echo four >/dev/stderr; exit 3");
		expect(text).toMatch(
			/^Chunk ID: [0-9a-f]{6}\nWall time: \d+\.\d{4} seconds\nProcess exited with code 3\nOriginal token count: 5\nOutput:\none\ntwo\nthree\nfour\n$/,
		);
		expect(toolNames(sh.box.last)).toEqual(expect.arrayContaining(["exec_command", "write_stdin"]));
		expect(toolNames(sh.box.last)).not.toContain("bash");
	});

	test("a terminal session takes input until it ends", async () => {
		const { sessionId, output } = await sh.exec('stty size; read -p "Name? " name; echo "hello $name"', { tty: true });
		expect(output).toBe("24 80\nName? ");
		expect(await sh.write(sessionId, "Zoë\n")).toMatchObject({ exitCode: 0, output: "Zoë\nhello Zoë\n" });
	});

	test("a longer command can apply a patch", async () => {
		const { output } = await sh.exec("apply_patch '*** Begin Patch\n*** Add File: a\n+made\n*** End Patch' && cat a");
		expect(output).toEndWith("A a\nmade\n");
	});

	test("a script gets the raw output, uncut", async () => {
		const args = { cmd: String.raw`printf '\033[31mred\033[0m\r\n'; seq 1 20000` };
		const result = JSON.parse(await sh.pi.tool("script", { tool: "exec_command", args }));
		const numbers = Array.from({ length: 20_000 }, (_, at) => `${at + 1}\n`).join("");
		expect(result).toEqual({
			chunk_id: expect.any(String),
			wall_time_seconds: expect.any(Number),
			exit_code: 0,
			original_token_count: 27_227,
			output: `\x1b[31mred\x1b[0m\r\n${numbers}`,
		});
	});
});

describe("exec_command", () => {
	const sh = sharedPi({ ...WITH_PROBE, files: { ...WITH_PROBE.files, "sub dir/a.txt": "" } });

	test("takes aliases, nulls and Codex's approval fields", async () => {
		const extra = { tty: null, sandbox_permissions: "use_default", justification: "", prefix_rule: ["ls"] };
		expect(await sh.pi.tool("exec_command", { command: "ls", cwd: "sub dir", ...extra })).toEndWith("\na.txt\n");
		expect(await sh.pi.tool("exec_command", { cmd: "ls", working_directory: "sub dir" })).toEndWith("\na.txt\n");
		expect(await sh.pi.tool("exec_command", { command: ["echo", "it's $HOME"] })).toEndWith("\nit's $HOME\n");
	});

	test("takes filler values for arguments that were not given", async () => {
		const fillers = { workdir: "", shell: "", login: false, tty: false, yield_time_ms: 0, max_output_tokens: 0 };
		expect(await sh.exec("sleep 0.4; echo said", fillers)).toMatchObject({ exitCode: 0, output: "said\n" });
		sh.box.backend.alwaysFills = true;
		const filled = await sh.pi.tool("exec_command", { cmd: "sleep 0.4; echo said" });
		sh.box.backend.alwaysFills = false;
		expect(filled).toEndWith("\nsaid\n");
		expect(await sh.pi.tool("exec_command", { cmd: "", command: "ls", workdir: "", cwd: "sub dir" })).toEndWith(
			"\na.txt\n",
		);
		const { sessionId } = await sh.exec("sleep 0.4; echo late", BRIEF);
		const last = await sh.write(sessionId, "", { yield_time_ms: 0, max_output_tokens: 0, terminate: false });
		expect(last).toMatchObject({ exitCode: 0, output: "late\n" });
	});

	test("bad arguments name their cause", async () => {
		expect((await sh.exec("ls", { workdir: "gone" })).text).toMatch(
			/^exec_command failed: .*gone does not exist; give a folder/,
		);
		expect((await sh.exec("ls", { workdir: "gone", tty: true })).text).toMatch(/gone does not exist/);
		expect((await sh.exec("ls", { shell: "no-such-shell" })).text).toMatch(/no-such-shell was not found$/);
		expect((await sh.exec("ls", { yield_time_ms: -1 })).text).toStartWith("failed to parse function arguments: ");
		expect((await sh.exec(`echo ${"x".repeat(3_000_000)}`)).text).toContain("too long");
		expect((await sh.exec("ls", { workdir: "probe.ts" })).text).toContain("probe.ts is a file");
		expect(await sh.pi.tool("exec_command", {})).toBe("failed to parse function arguments: missing field `cmd`");
	});

	test("a command that lets go of its terminal runs on", async () => {
		const cmd = "exec >log 2>&1 </dev/null; sleep 0.2; echo finished";
		expect((await sh.exec(cmd, { tty: true })).exitCode).toBe(0);
		expect(sh.box.read("log")).toBe("finished\n");
	});

	test.if(available("pgrep"))("a search for processes does not find the shell that runs it", async () => {
		const cmd = `pgrep -f absent-${crypto.randomUUID()} && echo running || echo "it's not"`;
		for (const tty of [false, true]) expect((await sh.exec(cmd, { tty })).output).toBe("it's not\n");
	});

	test("a signal gives 128 + n", async () => {
		expect((await sh.exec("kill -9 $$")).exitCode).toBe(137);
	});

	test("calls of one reply run together", async () => {
		const calls = [`touch left; ${gate("right")}; echo met`, `touch right; ${gate("left")}; echo met`];
		sh.box.backend.reply(calls.map((cmd) => call("exec_command", { cmd })));
		await sh.pi.prompt("both");
		for (const output of toolOutputs(sh.box.last).slice(-2)) expect(textOf(output)).toEndWith("\nmet\n");
	});

	test("a cut result keeps head and tail, and names a private file with the raw bytes", async () => {
		const { output, file } = await sh.exec(String.raw`printf '\033[1m'; seq 1 100`, { max_output_tokens: 10 });
		expect(output).toBe(
			"Warning: truncated output (original token count: 73)\nTotal output lines: 100\n\n1\n2\n3\n4\n5\n6\n7\n8\n9\n10…63 tokens truncated…\n95\n96\n97\n98\n99\n100\n",
		);
		expect(readFileSync(file, "utf8")).toMatch(/^\x1b\[1m1\n[\d\n]{286}100\n$/);
		expect(statSync(file).mode & 0o777).toBe(0o600);
	});

	test("one huge line shows both ends, within 10,000 tokens whatever was asked", async () => {
		const { output } = await sh.exec("printf start; printf 'é%.0s' $(seq 100000); printf end", {
			max_output_tokens: 1e6,
		});
		expect(output).toMatch(/Total output lines: 1\n\nstarté+…40002 tokens truncated…é+end$/);
	});

	test("a flood is counted in full, and its file is capped but ends with the error", async () => {
		const { output, text, file } = await sh.exec(
			"echo first; head -c 299999984 /dev/zero | tr '\\0' x; echo the-error",
		);
		expect(text).toContain("Original token count: 75000000\n");
		expect(output).toMatch(
			/\n\.\.\. 298951424 bytes omitted \.\.\.\n\nfirst\nx+…74990000 tokens truncated…x+the-error\n$/,
		);
		const saved = readFileSync(file, "latin1");
		expect(saved.length).toBeLessThanOrEqual(32 * 2 ** 20);
		expect([saved.slice(0, 7), saved.slice(-11)]).toEqual(["first\nx", "xthe-error\n"]);
	});

	test("past 1 MiB a script gets both ends and the file", async () => {
		const args = { cmd: "seq 1 400000" };
		const { output, full_output_path } = JSON.parse(await sh.pi.tool("script", { tool: "exec_command", args }));
		expect(output).toMatch(/^1\n2\n[\d\n]+\n\.\.\. \d+ bytes omitted \.\.\.\n[\d\n]+400000\n$/);
		expect(readFileSync(full_output_path, "utf8").split("\n")).toHaveLength(400_001);
	});

	test("the model reads what a person would see", async () => {
		const { output } = await sh.exec(
			String.raw`for n in 1 50 100; do printf '\r\033[32m%s%%\033[0m' $n; done; printf '\n\377ok\n'`,
		);
		expect(output).toBe("100%\n\ufffdok\n");
	});

	test("a child that holds the pipe does not hold the call, and can still write to it", async () => {
		const cmd = `(${gate("speak")}; echo late; echo $BASHPID > spoke; sleep 600) & echo early`;
		expect(await sh.exec(cmd)).toMatchObject({ exitCode: 0, output: "early\n" });
		sh.box.write({ speak: "" });
		expect(isAlive(await pidIn(sh.box, "spoke"))).toBe(true);
		const chatty = await sh.exec("(for n in $(seq 3000); do echo tick; sleep 0.01; done) & exit 0");
		expect(chatty.exitCode).toBe(0);
	});

	test("the tools still work after a command empties the temporary folder", async () => {
		await sh.exec('rm -rf "$TMPDIR"/pi-codex-*');
		const { file } = await sh.exec("seq 100; command -v apply_patch", { max_output_tokens: 1 });
		expect(readFileSync(file, "utf8")).toEndWith("/apply_patch\n");
	});
});

describe("write_stdin", () => {
	const sh = sharedPi();

	test("a poll waits for the end and returns only what is new", async () => {
		const { sessionId, output } = await sh.exec(`echo before; ${gate("a")}; echo after; exit 7`, BRIEF);
		sh.box.write({ a: "" });
		const last = await sh.write(sessionId);
		expect([output + last.output, last.exitCode]).toEqual(["before\nafter\n", 7]);
		expect((await sh.write(sessionId)).text).toMatch(
			new RegExp(`^write_stdin failed: Unknown process id ${sessionId}\nIt exited with code 7.*\n(before\n)?after$`),
		);
		expect((await sh.write(5)).text).toBe("write_stdin failed: Unknown process id 5");
	});

	test("waits are at least 250 ms, and 5 s for a poll", async () => {
		const started = await sh.exec(`${gate("b")}; sleep 0.6`, { yield_time_ms: 1 });
		expect(started.seconds).toBeGreaterThan(0.24);
		sh.box.write({ b: "" });
		expect((await sh.write(started.sessionId, "", { yield_time_ms: 1 })).exitCode).toBe(0);
	});

	test("a pipe has no stdin, but can be interrupted", async () => {
		expect(await sh.exec("cat")).toMatchObject({ exitCode: 0, output: "" });
		const { sessionId } = await sh.exec("sleep 600", BRIEF);
		expect((await sh.write(sessionId, "y\n")).text).toBe(
			"write_stdin failed: stdin is closed for this session; rerun exec_command with tty=true to keep stdin open",
		);
		expect((await sh.write(sessionId, "\x03")).exitCode).toBe(130);
	});

	test("terminate ends a program that ignores an interrupt, and a stubborn one too", async () => {
		const start = async (traps) => {
			const { sessionId } = await sh.exec(`${traps}; echo $$ > pid; sleep 600`, BRIEF);
			await pidIn(sh.box, "pid");
			await sh.exec("rm pid");
			return sessionId;
		};
		const polite = await start("trap '' INT; trap 'echo tidied; exit 5' TERM");
		expect((await sh.write(polite, "\x03", BRIEF)).note).toContain("terminate=true");
		const ended = await sh.write(polite, "", { terminate: true });
		expect(ended).toMatchObject({ exitCode: 5, output: expect.stringContaining("tidied") });
		expect((await sh.write(await start("trap '' INT TERM"), "", { terminate: true })).exitCode).toBe(137);
	});

	test("a line longer than the terminal's limit arrives whole", async () => {
		const line = `${"aé😀".repeat(3_000)}\n`;
		const { sessionId } = await sh.exec("cat > long", { tty: true, ...(!HAS_PROCFS && BRIEF) });
		expect((await sh.write(sessionId, `${line}\x04`)).exitCode).toBe(0);
		expect(sh.box.read("long")).toBe(line);
	});

	test("a character or an escape split between reads arrives whole", async () => {
		for (const [name, first, second] of [
			["c", "a\\342\\202", "\\254b"],
			["d", "a\\033[3", "1m€b"],
		]) {
			const started = await sh.exec(`printf '${first}'; ${gate(name)}; printf '${second}'`, BRIEF);
			sh.box.write({ [name]: "" });
			expect(started.output + (await sh.write(started.sessionId)).output).toBe("a€b");
		}
	});

	test("an aborted poll leaves the command running and its output unread", async () => {
		const { sessionId } = await sh.exec(`${gate("e")}; echo middle; ${gate("f")}; echo end`, BRIEF);
		const from = sh.pi.events.length;
		sh.box.backend.reply(call("write_stdin", { session_id: sessionId, yield_time_ms: 300_000 }));
		await sh.pi.send("prompt", { message: "wait" });
		sh.box.write({ e: "" });
		await sh.pi.event((event) => event.partialResult?.content[0].text === "middle\n", from);
		await sh.pi.send("abort");
		await sh.pi.event("agent_settled", from);
		sh.box.write({ f: "" });
		expect(await sh.write(sessionId)).toMatchObject({ exitCode: 0, output: "middle\nend\n" });
	});

	test("past 64 running sessions, a new command is refused and none is ended", async () => {
		sh.box.backend.reply(Array.from({ length: 64 }, () => call("exec_command", { cmd: "exec sleep 600", ...BRIEF })));
		await sh.pi.prompt("many");
		const { text } = await sh.exec("true");
		expect(text).toStartWith("exec_command failed: 64 sessions are running");
		expect((await sh.write(Number(/\d+$/.exec(text)), "\x03")).exitCode).toBe(130);
		expect((await sh.exec("true")).exitCode).toBe(0);
	});
});

describe("the shell", () => {
	test("inherits the environment, with Pi's prefix, tools and session variables", async () => {
		await using box = await sandbox({
			piSettings: { shellPath: Bun.which("bash"), shellCommandPrefix: "greet() { echo hello; }" },
			env: { PATH: `/venv/bin:${join(process.execPath, "..")}:${process.env.PATH}`, PAGER: "less" },
		});
		box.write({ ".bash_profile": "export PATH=/login:$PATH; cd ~" }, box.home);
		const pi = await box.rpc();
		const { exec } = shellOf(pi);
		const { sessionId, sessionFile } = await pi.send("get_state");
		const { output } = await exec(
			'greet; echo "$PI_SESSION_ID $PI_SESSION_FILE $PI_PROVIDER/$PI_MODEL $PAGER $TERM $NO_COLOR"; echo "$PATH"',
		);
		expect(output).toStartWith(
			`hello\n${sessionId} ${sessionFile} openai-codex/gpt-6-sol cat dumb 1\n${box.agentDir}/bin:/venv/bin:`,
		);
		expect((await exec("echo $PATH", { login: true })).output).toMatch(/^[^:]+:\/venv\/bin:.*:\/login:/);
		expect((await exec("pwd", { login: true, workdir: box.tmp })).output).toBe(`${box.tmp}\n`);
		expect((await exec("echo $0", { shell: "sh" })).output).toBe("sh\n");
		// A bare name means Pi's own shell, whatever the PATH has under that name.
		expect((await exec("echo $0", { shell: "bash.exe" })).output).toBe(`${Bun.which("bash")}\n`);
		expect(messages(box.last, "developer")[0]).toContain("The shell is bash.");
	});

	test.if(available("fish"))("is the one that shellPath names, in the prompt too", async () => {
		await using box = await sandbox({ piSettings: { shellPath: Bun.which("fish") } });
		const { exec } = shellOf(await box.rpc());
		expect((await exec("set word fins; echo $word >&2; echo (status fish-path)")).output).toMatch(/^fins\n.*fish\n$/);
		expect(messages(box.last, "developer")[0]).toContain("The shell is fish.");
	});

	test("a missing shellPath is reported, and other models get no shell guidance", async () => {
		await using box = await sandbox({ piSettings: { shellPath: "/no/such/shell" } });
		const pi = await box.rpc();
		expect((await shellOf(pi).exec("true")).text).toMatch(/^exec_command failed: .*\/no\/such\/shell/);
		await pi.send("new_session");
		await pi.send("set_model", { provider: "other", modelId: "plain" });
		await pi.prompt("hi");
		expect(JSON.stringify(box.last.body)).not.toMatch(/exec_command|The shell is/);
	});

	test("in Code Mode, a cell can patch through it, and a cell's id is sent to wait", async () => {
		await using box = await sandbox({ settings: { executionMode: "code" } });
		const pi = await box.rpc();
		const cmd = "apply_patch '*** Begin Patch\n*** Add File: a\n+made\n*** End Patch' >/dev/null; cat a";
		const cell = `text((await tools.exec_command(${JSON.stringify({ cmd })})).output)`;
		expect(await pi.tool("exec", cell)).toEndWith("\nmade\n");
		expect(await pi.tool("exec", "await tools.write_stdin({ session_id: 1 })")).toContain("use wait");
	});

	test("a command never gets Pi's terminal", async () => {
		await using box = await sandbox();
		const tui = await box.tui();
		box.backend.reply(call("exec_command", { cmd: "read -s password < /dev/tty" }));
		await tui.submit("ask me");
		const output = await until(() => box.last && toolOutputs(box.last)[0]);
		expect(textOf(output)).toMatch(/exited with code 1\n.*\/dev\/tty.*tty=true/s);
	});
});
