import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { call, KEYS, say, think } from "../support/index.ts";
import { checkpointsIn, PLACEHOLDER, REJECTION, rig, text, userTexts } from "./rig.ts";

const V2 = { method: "v2" };

async function compacted(box) {
	const pi = await box.start();
	await pi.turn("build the bridge", call("exec_command", { cmd: "echo steel-ordered" }));
	await pi.send("compact");
	return pi;
}

test("another provider gets a summary from the original route, and switching back uses the checkpoint", async () => {
	await using box = await rig(V2);
	const pi = await compacted(box);
	await pi.switchTo("other/plain");
	box.script.summary.push(async () => {
		await pi.event((event) => event.message?.includes?.("will be sent to openai-codex/gpt-6-sol in one request"));
		return say("the bridge so far");
	});
	const elsewhere = await pi.turn("carry on");
	expect(box.sent("summary").map(checkpointsIn)).toEqual([["checkpoint-1"]]);
	expect(checkpointsIn(elsewhere)).toEqual([]);
	expect(userTexts(elsewhere)).toEqual(["build the bridge", expect.stringContaining("the bridge so far"), "carry on"]);
	expect((await pi.turn("again")).input.slice(0, elsewhere.input.length)).toEqual(elsewhere.input);

	await pi.switchTo("openai-codex/gpt-6-luna");
	const back = await pi.turn("home");
	expect(checkpointsIn(back)).toEqual(["checkpoint-1"]);
	expect(text(back)).not.toContain("the bridge so far");
	expect(box.sent("summary")).toHaveLength(1);

	const [{ id }] = (await pi.probe("branch")).filter((entry) => entry.message?.role === "user");
	await pi.probe("jump", id, true);
	expect(box.backend.requests.map(text).join()).not.toMatch(PLACEHOLDER);
});

test("another account gets a summary of the stored transcript, in pieces and within the budget", async () => {
	const providers = (origin) => ({
		"openai-codex": { baseUrl: `${origin}/backend-api`, modelOverrides: { "gpt-6-luna": { contextWindow: 20_000 } } },
	});
	await using box = await rig(V2, { providers });
	const pi = await compacted(box);
	for (let n = 0; n < 12; n++) await pi.turn(`request ${n}.`, say(`reply ${n} ${"x".repeat(25_000)}`));
	await pi.send("compact");
	await pi.close();

	box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth("second-account") } });
	const { stderr } = await box.print("carry on", ["--continue", "--model", "openai-codex/gpt-6-luna"]);
	expect(stderr).toMatch(
		/another account.*transcript \(about [\d,]+ tokens in 8 requests.*to openai-codex\/gpt-6-luna/,
	);
	const pieces = box.sent("summary").map(text);
	expect(pieces).toHaveLength(8);
	expect(Math.max(...pieces.map((piece) => piece.length))).toBeLessThan(32_000);
	expect(pieces[0]).toContain("build the bridge");
	expect(pieces[7]).toContain("summary-7");
	for (let n = 0; n < 12; n++) expect(pieces.join()).toContain(`request ${n}.`);
	expect(text(box.last)).toContain("summary-8");
	const later = box.backend.requests.filter((request) => request.headers["chatgpt-account-id"] === "second-account");
	expect(later.flatMap(checkpointsIn)).toEqual([]);
});

test("a rejected checkpoint is replaced within the run, once, and also during a compaction", async () => {
	await using box = await rig(V2);
	const pi = await compacted(box);
	await pi.turn("think", [think("hm"), say("thought")]);
	const retried = await pi.turn("carry on", REJECTION, say("recovered"));
	expect(text(box.sent("summary")[0])).toContain("steel-ordered");
	expect(text(retried)).toContain("summary-1");
	expect(text(retried)).not.toContain("encrypted_content");
	expect((await pi.send("get_last_assistant_text")).text).toBe("recovered");
	expect(pi.told()).toContain("was rejected by the server");

	await pi.send("compact");
	expect(checkpointsIn(await pi.turn("fresh"))).toEqual(["checkpoint-2"]);
	box.script.compaction.push(REJECTION);
	await pi.send("compact");
	expect(text(box.sent("compaction").at(-1))).toContain("summary-2");

	const turns = box.sent("turn").length;
	await pi.turn("hopeless", REJECTION, REJECTION);
	expect(box.sent("turn")).toHaveLength(turns + 2);
});

test("when no summary can be made nothing is sent, and the next prompt tries again", async () => {
	await using box = await rig(V2);
	const pi = await compacted(box);
	await pi.switchTo("other/plain");
	const turns = box.sent("turn").length;
	const refusal = { status: 400, error: { message: "closed" } };
	box.script.summary.push(refusal, refusal, refusal);
	const count = box.backend.requests.length;
	await pi.turn("carry on");
	expect(box.backend.requests).toHaveLength(count + 2);
	expect(box.sent("turn")).toHaveLength(turns);
	expect(pi.told()).toContain("Nothing was sent.");
	expect(userTexts(await pi.turn("again")).slice(1)).toEqual([
		expect.stringContaining("summary-4"),
		"carry on",
		"again",
	]);
});

test("a Tree fork whose parent file is gone still gets a summary", async () => {
	await using box = await rig({ ...V2, continuity: "notes-and-compaction", historyStorage: "tree" });
	const pi = await box.start();
	box.script.summary.push(say("the archived window"));
	await pi.turn("build the bridge", call("new_context"));
	const { sessionFile } = await pi.send("get_state");
	await pi.send("clone");
	rmSync(sessionFile);
	await pi.send("switch_session", { sessionPath: (await pi.send("get_state")).sessionFile });
	expect(text(await pi.turn("carry on", REJECTION))).toContain("summary-2");
	expect(text(box.sent("summary")[1])).toMatch(/the archived window.*build the bridge/);
});

test("the TUI shows the method, says what would be sent where, and can decline", async () => {
	await using box = await rig(V2);
	await (await compacted(box)).close();
	const tui = box.screen(box.piArgv(["--continue", "--model", "other/plain"]));
	await tui.shows("Compacted with Codex V2");
	const count = box.backend.requests.length;
	await tui.submit("carry on");
	expect(await tui.shows("Make a readable summary?")).toContain("sent to openai-codex/gpt-6-sol");
	tui.type(KEYS.escape);
	await tui.shows("Switch back to openai-codex/gpt-6-sol");
	await tui.shows(/aborted/i);
	expect(box.backend.requests).toHaveLength(count);

	box.script.turn.push(say("here we go"));
	await tui.submit("second try");
	await tui.shows("Make a readable summary?");
	tui.type(KEYS.enter);
	expect(await tui.shows("here we go")).toContain("Readable summary of the checkpoint");
});
