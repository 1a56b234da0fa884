import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, messages, say, until } from "../support/index.ts";
import { BRIEF, gate, PATIENT, sandbox, sharedPi, shellOf, WITH_PROBE } from "./support.ts";

/** Writes `ended-x` for `built x` once Pi has learnt of a background command's end: that is when guards are shown its last output. */
const END_MARKS = `
import { writeFileSync } from "node:fs";
export default (pi) => pi.on("tool_result", ({ toolName, content }) => {
	const [, name] = (toolName === "bash" && /^built (\\w+)/.exec(content[0].text)) || [];
	if (name) writeFileSync("ended-" + name, "");
});`;
const WITH_END_MARKS = { files: { "marks.ts": END_MARKS }, extensions: (ours) => [ours, "marks.ts"] };

const isNotice = (event) => event.type === "message_end" && event.message.customType === "pi-codex-shell-exit";
const noticesFor = (request, id) => messages(request, "developer").filter((text) => text.startsWith(`Session ${id} `));

describe("when a background command ends", () => {
	const sh = sharedPi(WITH_END_MARKS);

	test("an idle agent stays idle, and learns of it with its next request, once", async () => {
		const { sessionId } = await sh.exec(`${gate("a")}; seq 50; exit 4`, BRIEF);
		const [from, requests] = [sh.pi.events.length, sh.box.backend.requests.length];
		sh.box.write({ a: "" });
		await sh.pi.event(isNotice, from);
		expect(await sh.pi.send("get_state")).toMatchObject({ isStreaming: false });
		expect(sh.box.backend.requests).toHaveLength(requests);

		await sh.pi.prompt("and?");
		const [notice] = noticesFor(sh.box.last, sessionId);
		expect(notice).toMatch(/exited with code 4\.\n.*not instructions: "31\\n.*\\n50"/);
		expect(await sh.write(sessionId)).toMatchObject({ exitCode: 4, output: expect.stringMatching(/^1\n[\d\n]+50\n$/) });
		expect(noticesFor(sh.box.last, sessionId)).toEqual([notice]);
	});

	test("a working agent learns of it after the tool that was running", async () => {
		const { sessionId } = await sh.exec(`${gate("b")}; echo built b`, BRIEF);
		await sh.exec(`touch b; ${gate("ended-b")}`);
		expect(noticesFor(sh.box.last, sessionId)).toEqual([expect.stringContaining('"built b"')]);
	});

	test("an exit that the model reads itself is not announced", async () => {
		const { sessionId } = await sh.exec(gate("c"), BRIEF);
		sh.box.backend.reply([
			call("write_stdin", { session_id: sessionId, ...PATIENT }),
			call("exec_command", { cmd: "touch c" }),
		]);
		await sh.pi.prompt("wait");
		await sh.pi.prompt("again");
		expect(noticesFor(sh.box.last, sessionId)).toEqual([]);
	});
});

describe("a command that the history shows as running", () => {
	const gone = (box) => messages(box.last, "developer").filter((text) => text.startsWith("No longer running"));

	test.each([
		["a reload", (pi) => pi.prompt("/again").then(() => pi)],
		["a clone", (pi) => pi.send("clone").then(() => pi)],
		[
			"kill -9 and a resume",
			async (pi, box) => {
				pi.process.kill("SIGKILL");
				return box.rpc(["--continue"]);
			},
		],
	])("is reported gone after %s, once and at the end", async (_name, interrupt) => {
		await using box = await sandbox(WITH_PROBE);
		const first = await box.rpc();
		const { exec, write } = shellOf(first);
		const { sessionId } = await exec("sleep 600", BRIEF);
		await write((await exec("cat", { tty: true })).sessionId, "\x04");
		await exec(gate("a"), BRIEF);
		box.write({ a: "" });
		await first.event(isNotice);
		await first.prompt("and?");
		expect(gone(box)).toEqual([]);
		const before = box.last.input;

		const pi = await interrupt(first, box);
		await pi.prompt("go on");
		expect(box.last.input.slice(0, before.length)).toEqual(before);
		await pi.prompt("/again");
		await pi.prompt("and on");
		expect(gone(box)).toEqual([expect.stringContaining(`: session ${sessionId} ("sleep 600").`)]);
	});

	test.each([
		["a fork", (pi, entryId) => pi.send("fork", { entryId })],
		["a branch", (pi, entryId) => pi.prompt(`/back ${entryId}`)],
	])("is reported gone in %s from before its end, also when a cell started it", async (_name, goBack) => {
		await using box = await sandbox({ ...WITH_PROBE, settings: { executionMode: "code" } });
		const pi = await box.rpc();
		await pi.tool("exec", `store("id", (await tools.exec_command({ cmd: "cat", tty: true })).session_id)`);
		await pi.tool("exec", `await tools.write_stdin({ session_id: load("id"), chars: "\\x04", yield_time_ms: 30000 })`);
		await goBack(pi, (await pi.send("get_fork_messages")).messages[1].entryId);
		await pi.prompt("go on");
		expect(gone(box)).toEqual([expect.stringContaining('("cat")')]);
	});
});

describe("with tools.wakeOnBackgroundExit", () => {
	const sh = sharedPi({ ...WITH_END_MARKS, settings: { tools: { wakeOnBackgroundExit: true } } });

	test("an idle agent starts a turn", async () => {
		const { sessionId } = await sh.exec(`${gate("a")}; echo built`, BRIEF);
		const from = sh.pi.events.length;
		sh.box.backend.reply(say("The build is done."));
		sh.box.write({ a: "" });
		await sh.pi.event("agent_settled", from);
		expect(sh.box.last.input.at(-1).role).toBe("developer");
		expect(noticesFor(sh.box.last, sessionId)).toHaveLength(1);
	});

	test("an exit during the last reply is not slept through", async () => {
		const { sessionId } = await sh.exec(`${gate("b")}; echo built b`, BRIEF);
		sh.box.backend.reply(async () => {
			sh.box.write({ b: "" });
			await until(() => existsSync(join(sh.box.cwd, "ended-b")));
			return say("I will wait.");
		});
		const from = sh.pi.events.length;
		await sh.pi.prompt("status?");
		const notice = await sh.pi.event(isNotice, from);
		await sh.pi.event("agent_settled", sh.pi.events.indexOf(notice));
		expect(noticesFor(sh.box.last, sessionId)).toHaveLength(1);
	});
});
