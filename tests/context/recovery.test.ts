/** Sessions that could be left with no way on, with Pi's default of 20,000 recent tokens. */
import { expect, test } from "bun:test";
import { call, say } from "../support/index.ts";
import {
	checkpointsIn,
	developerText,
	OVERFLOW,
	PLACEHOLDER,
	remoteCall,
	rig,
	serveRemote,
	text,
	userTexts,
	write,
} from "./rig.ts";

const DEFAULTS = { piSettings: { compaction: {} } };
const WINDOW = 100_000;

/** A model that counts three bytes as a token, and refuses what does not fit. */
async function smallModel(compaction, piSettings = {}) {
	const providers = (origin) => ({
		"openai-codex": { baseUrl: `${origin}/backend-api`, modelOverrides: { "gpt-6-sol": { contextWindow: WINDOW } } },
	});
	const box = await rig(compaction, { piSettings: { compaction: piSettings }, providers });
	const answer = box.backend.fallback;
	box.backend.fallback = (request) => (Buffer.byteLength(text(request)) > 3 * WINDOW ? OVERFLOW : answer(request));
	return box;
}

test.each([
	["pi", "compaction"],
	["v2", "compaction"],
	["pi", "notes"],
])("a message larger than the window does not end the session (%s, %s)", async (method, continuity) => {
	await using box = await smallModel({ method, continuity });
	const pi = await box.start();
	for (const filler of ["log line\n".repeat(50_000), "日志".repeat(70_000)]) {
		box.script.turn.push(say("read it"));
		await pi.prompt(`Find the bug. ${filler} Be brief.`);
		expect((await pi.send("get_last_assistant_text")).text).toBe("read it");
		expect(userTexts(box.last)).toContainEqual(expect.stringMatching(/^Find the bug.*left out.*Be brief\.$/s));
	}
	expect(checkpointsIn(box.last)).toHaveLength(method === "v2" ? 1 : 0);
	expect(text(box.last)).not.toMatch(PLACEHOLDER);
});

test("an overflow compacts nothing while Pi's automatic compaction is off", async () => {
	await using box = await smallModel({}, { enabled: false });
	await (await box.start()).prompt("word ".repeat(90_000));
	expect(box.backend.requests).toHaveLength(1);
});

test("a transcript in Chinese is summarised in pieces that fit", async () => {
	await using box = await smallModel({ method: "v2" });
	const pi = await box.start();
	for (const round of [1, 2, 3]) {
		await pi.turn(`request ${round}`, say("完成".repeat(42_000)));
		await pi.turn("go on");
		await pi.send("compact");
	}
	box.script.summary.push({ status: 400, error: { message: "closed" } });
	await pi.configure({ method: "pi" });
	await pi.turn("more", say("完成".repeat(42_000)));
	await pi.turn("go on");
	await pi.send("compact");
	expect(text(await pi.turn("readable"))).toContain("summary-");
});

test.each(["notes", "notes-and-compaction"])("/compact opens a window in a small session (%s)", async (continuity) => {
	await using box = await rig({ continuity }, DEFAULTS);
	const pi = await box.start();
	await pi.turn("first task", write("state.md", "saved"));
	await pi.send("compact");
	expect(developerText(await pi.turn("second task"))).toContain("Previous window");
	await pi.configure({});
	await expect(pi.send("compact")).rejects.toThrow("too small");
});

test("a Tree session that was killed just after archiving resumes in the window that it was in", async () => {
	await using box = await rig({ continuity: "notes", historyStorage: "tree" });
	let pi = await box.start();
	await pi.turn("the task", write("a.md", "kept"), call("new_context"));
	const { sessionFile } = await pi.send("get_state");
	await pi.close();
	const lines = box.read(sessionFile).trimEnd().split("\n");
	const from = lines.findIndex((line) => line.includes('"branch_summary"'));
	const to = lines.findIndex((line) => line.includes('"type":"compaction"'));
	pi = await box.start();
	for (let end = from; end <= to + 2; end++) {
		box.write({ [`${end}.jsonl`]: `${lines.slice(0, end).join("\n")}\n` });
		await pi.send("switch_session", { sessionPath: `${box.cwd}/${end}.jsonl` });
		const resumed = await pi.turn("go on");
		expect(`${end} ${text(resumed)}`).toMatch(/the task|Latest user requests/);
		expect((await pi.use("notes", { action: "read_file", path: "a.md" })).file.content).toBe("kept");
		const { items } = await pi.use("history", { action: "search_contents", query: "the task", role: "user" });
		expect(items).toHaveLength(1);
	}
});

test("the request is sent again where Remote history does not have it", async () => {
	const remote = { continuity: "notes", historyStorage: "remote" };
	await using box = await rig({ continuity: "notes" });
	serveRemote(box);
	const pi = await box.start();
	await pi.turn("local task", call("new_context"));
	await pi.configure(remote);
	expect(userTexts(await pi.turn("go on"))).toEqual(["local task", "go on"]);

	await pi.turn("remote task", remoteCall("notes", "write_file", { path: "a", text: "b" }), call("new_context"));
	expect(userTexts(box.last)).toEqual([]);
	await pi.send("clone");
	expect(userTexts(await pi.turn("go on"))).toEqual(["remote task", "go on"]);
});

test("a checkpoint is replaced however the server words its refusal", async () => {
	await using box = await rig({ method: "v2" });
	const pi = await box.start();
	await pi.turn("the task");
	for (const message of [
		"Invalid value: 'compaction'. Supported values are: 'message', 'reasoning'.",
		"Item with id 'cmp_1' not found.",
		"The compaction item could not be verified.",
	]) {
		await pi.send("compact");
		const retried = await pi.turn("go on", { status: 400, error: { type: "invalid_request_error", message } });
		expect([checkpointsIn(retried), text(retried).includes("summary-")]).toEqual([[], true]);
	}
});

test.each(["local", "tree"])(
	"an interrupted new_context keeps its window, and the next one opens (%s)",
	async (historyStorage) => {
		await using box = await rig({ continuity: "notes-and-compaction", historyStorage, method: "both" });
		const pi = await box.start();
		const stuck = Promise.withResolvers();
		box.script.compaction.push(() => {
			pi.write({ type: "abort" });
			return stuck.promise;
		});
		await pi.turn("the task", call("new_context"));
		stuck.resolve(say("too late"));
		expect(box.sent("turn")).toHaveLength(1);
		const kept = await pi.turn("go on");
		expect([userTexts(kept), checkpointsIn(kept)]).toEqual([["the task", "go on"], []]);
		expect(checkpointsIn(await pi.turn("again", call("new_context")))).toEqual(["checkpoint-2"]);
	},
);

test("a freeform tool that was called with other arguments does not end the session", async () => {
	await using box = await rig({ method: "v2" });
	const pi = await box.start();
	const patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch";
	const inputs = ({ input }) => input.filter((item) => item.type === "custom_tool_call").map((item) => item.input);
	const calls = [call("apply_patch", { patch }), call("apply_patch", {}), call("exec", "text(1)")];
	expect(inputs(await pi.turn("edit", ...calls))).toEqual([patch, "{}"]);
	await pi.configure({ method: "v2" }, { executionMode: "code" });
	expect(inputs(await pi.turn("go on"))).toEqual(["text(1)"]);

	await pi.close();
	await (await box.start(["--continue"])).send("compact");
	expect(box.sent("compaction")).toHaveLength(1);
});
