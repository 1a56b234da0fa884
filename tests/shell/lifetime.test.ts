import { describe, expect, test } from "bun:test";
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { available, call, extensionDir, messages, RUNTIMES, until } from "../support/index.ts";
import {
	allDead,
	BRIEF,
	HAS_PROCFS,
	isAlive,
	NO_REWIND,
	PATIENT,
	pidIn,
	sandbox,
	shellOf,
	WITH_PROBE,
} from "./support.ts";

const leftovers = (box) => readdirSync(box.tmp).filter((name) => name.startsWith("pi-codex-"));

/** Starts a stubborn tree, a terminal's job and a finished command's child, and resolves to their pids. */
async function startTrees(box, { exec }, tty = true) {
	await exec("trap '' HUP TERM INT; sleep 600 & echo $! > stubborn; wait", BRIEF);
	await exec("sleep 600 >/dev/null 2>&1 & echo $! > left; seq 100", { max_output_tokens: 1 });
	await exec("set -m; sleep 600 & echo $! > job; wait", { tty, ...BRIEF });
	return Promise.all(["stubborn", "left", "job"].map((name) => pidIn(box, name)));
}

describe("no process or temporary file outlives", () => {
	test.each([
		["a quit", (pi) => pi.close()],
		["SIGHUP", (pi) => pi.process.kill("SIGHUP")],
		["kill -9", (pi) => pi.process.kill("SIGKILL")],
	])("%s", async (_name, end) => {
		await using box = await sandbox();
		const pi = await box.rpc();
		const pids = await startTrees(box, shellOf(pi));
		expect(pids.filter(isAlive)).toEqual(pids);
		await end(pi);
		await allDead(pids);
		await until(() => leftovers(box).length === 0);
	});

	test("a reload or a new session, after which commands work again", async () => {
		await using box = await sandbox(WITH_PROBE);
		const pi = await box.rpc();
		const sh = shellOf(pi);
		for (const [name, end] of Object.entries({ a: () => pi.prompt("/again"), b: () => pi.send("new_session") })) {
			await sh.exec(`echo $$ > ${name}; sleep 600`, BRIEF);
			const pid = await pidIn(box, name);
			await end();
			await allDead([pid]);
			expect((await sh.exec("echo again")).output).toBe("again\n");
		}
	});

	test.each(RUNTIMES)("print mode on %s", async (runtime) => {
		await using box = await sandbox({ runtime, settings: NO_REWIND });
		box.backend.reply(call("exec_command", { cmd: "sleep 600 & echo $! > pid" }));
		box.backend.reply(call("exec_command", { cmd: "sleep 600", ...BRIEF }));
		expect(await box.print("go")).toMatchObject({ code: 0, stderr: "" });
		await allDead([await pidIn(box, "pid")]);
		expect(leftovers(box)).toEqual([]);
	});
});

test.each([false, true])(
	"with tty %p, an abort lets traps run, then kills the whole tree, and says so",
	async (tty) => {
		await using box = await sandbox();
		const pi = await box.rpc();
		const stubborn = `sh -c 'trap "" INT TERM HUP; echo $$ > pid; exec sleep 600' &`;
		const cmd = `echo begun; touch lock; trap 'sleep 0.1; rm lock; exit 9' TERM; ${stubborn} wait; touch next`;
		box.backend.reply(call("exec_command", { cmd, tty, ...PATIENT }));
		await pi.send("prompt", { message: "go" });
		const pid = await pidIn(box, "pid");
		await pi.send("abort");
		await allDead([pid]);
		const { result } = await pi.event("tool_execution_end");
		expect(result.content[0].text).toMatch(/code 9\n.*begun\n\n\[The user interrupted this call\.\]$/s);
		expect(readdirSync(box.cwd)).toEqual(["pid"]);
	},
);

test("what detached on purpose lives on", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	const ways = {
		nohup: "nohup",
		...(available("setsid") && { setsid: "setsid" }),
		...(available("perl") && { perl: "perl -MPOSIX -e 'setsid; exec @ARGV'" }),
	};
	const starts = Object.entries(ways).map(
		([name, how]) => `${how} sh -c 'echo $$ > ${name}; exec sleep 60' >/dev/null 2>&1 &`,
	);
	await shellOf(pi).exec(`${starts.join(" ")} sleep 600 & echo $! > plain`);
	const [plain, ...detached] = await Promise.all(["plain", ...Object.keys(ways)].map((name) => pidIn(box, name)));
	await pi.close();
	await allDead([plain]);
	const alive = detached.filter(isAlive);
	for (const pid of alive) process.kill(pid, "SIGKILL");
	expect(alive).toEqual(detached);
});

test("jobs in groups of their own live until Pi quits, which lets a trap run", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	const { exec, write } = shellOf(pi);
	const job = (name) => `sh -c 'echo $$ > ${name}; exec sleep 600'`;
	expect((await exec(`${job("terminal")} &`, { tty: true })).exitCode).toBe(0);
	await exec(`timeout 600 ${job("timed")}; true`, BRIEF);
	await exec(`timeout 600 ${job("left")} &`);
	await write((await exec("PS1='$ ' bash --norc", { tty: true })).sessionId, `${job("interactive")} &\n`);
	await exec(`(trap 'sleep 600 & echo $! > respawned; exit' TERM; echo $BASHPID > parent; sleep 600 & wait) &`);
	await exec("trap 'touch tidied; exit' TERM; echo $$ > trapping; sleep 600", BRIEF);
	const pids = await Promise.all(
		["terminal", "timed", "left", "interactive", "parent", "trapping"].map((name) => pidIn(box, name)),
	);
	expect(pids.filter(isAlive)).toEqual(pids);
	await pi.close();
	await allDead(pids);
	if (HAS_PROCFS) await allDead([await pidIn(box, "respawned")]);
	expect(readdirSync(box.cwd)).toContain("tidied");
});

test("when the helper is killed, its commands end, the model is told, and the next command works", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	const { exec } = shellOf(pi);
	// These two jobs are in process groups of their own, which the watchdog finds through /proc.
	const job = (name) => `sh -c 'echo $$ > ${name}; exec sleep 600'`;
	await exec(`${job("left")} &`, { tty: true });
	const { sessionId } = await exec(`echo $PPID > helper; echo $$ > pid; timeout 600 ${job("timed")}; true`, BRIEF);
	const pids = await Promise.all(["pid", "left", "timed"].map((name) => pidIn(box, name)));
	process.kill(await pidIn(box, "helper"), "SIGKILL");
	await allDead(process.platform === "linux" ? pids : pids.slice(0, 1));
	await pi.event((event) => event.message?.customType === "pi-codex-shell-exit");
	expect((await exec("echo back", { tty: true })).output).toBe("back\n");
	expect(messages(box.last, "developer").at(-1)).toMatch(new RegExp(`${sessionId}.*\n.*helper was ended by SIGKILL`));
});

describe.each(RUNTIMES)("without a helper, on %s", (runtime) => {
	test("one that cannot run leaves pipes and patches working, and gives the cause once", async () => {
		await using box = await sandbox({ runtime });
		await Bun.write(join(box.root, "pi-codex"), "#!/bin/sh\necho 'GLIBC_2.99 not found' >&2; exit 1");
		await Bun.$`chmod +x ${join(box.root, "pi-codex")}`;
		box.writeAgent({ "pi-codex-conversion.json": { ...NO_REWIND, tools: { customRustBinariesDir: box.root } } });
		const pi = await box.rpc();
		const { exec, write } = shellOf(pi);
		expect(await exec("echo a; echo b >&2; echo c; exit 2")).toMatchObject({ output: "a\nb\nc\n", exitCode: 2 });
		expect((await exec("true", { workdir: "gone" })).text).toContain("gone does not exist");
		expect((await exec("cat", { tty: true })).text).toMatch(/rerun with tty=false.*GLIBC_2.99 not found/);
		expect((await write((await exec("sleep 600", BRIEF)).sessionId, "\x03")).exitCode).toBe(130);
		await exec("printf '*** Begin Patch\\n*** Add File: a\\n+x\\n*** End Patch' | apply_patch");
		expect(box.read("a")).toBe("x\n");
		expect(pi.notices).toEqual([expect.stringMatching(/^pi-codex: Commands .*no terminal.*GLIBC_2.99 not found/)]);

		const pids = await startTrees(box, { exec }, false);
		await pi.close();
		await allDead(pids);
		expect(leftovers(box)).toEqual([]);
	});

	test("with none installed, commands still end after kill -9", async () => {
		const source = await extensionDir();
		await using box = await sandbox({ runtime, extensions: () => ["../bare/extension/index.ts"] });
		cpSync(source, join(box.root, "bare", "extension"), { recursive: true });
		const pi = await box.rpc();
		await shellOf(pi).exec("trap '' HUP; sleep 600 & echo $! > pid; wait", BRIEF);
		expect(pi.notices.join()).toContain("pi-codex helpers install");
		const pid = await pidIn(box, "pid");
		pi.process.kill("SIGKILL");
		await allDead([pid]);
		await until(() => leftovers(box).length === 0);
	});
});
