import { describe, expect, test } from "bun:test";
import { call, RUNTIMES, say, textOf, toolNames, toolOutputs } from "../support/index.ts";
import {
	checkpointsIn,
	developerText,
	kindOf,
	OVERFLOW,
	PLACEHOLDER,
	POLICY,
	rig,
	text,
	userTexts,
	using,
} from "./rig.ts";

const V2 = { method: "v2" };
const run = (cmd) => call("exec_command", { cmd });

describe.each(RUNTIMES)("Codex V2 on %s", (runtime) => {
	test("compacts by a delta, replays the checkpoint, and does both again after a resume", async () => {
		await using box = await rig(V2, { runtime });
		let pi = await box.start();
		await pi.turn("first", run("echo tool-noise"), say("answer one"));
		await pi.turn("second");
		await pi.send("compact");
		expect(box.last.body.input).toEqual([{ type: "compaction_trigger" }]);
		expect(pi.told()).toBe("Compacted with Codex V2.");

		const next = await pi.turn("third");
		const conversation = next.input.filter((item) => item.role !== "developer");
		expect(conversation.map((item) => item.encrypted_content ?? textOf(item))).toEqual([
			"first",
			"second",
			"checkpoint-1",
			"third",
		]);
		expect(next.body.client_metadata["x-codex-window-id"]).toEndWith(":1");
		expect((await pi.turn("fourth")).body.input).toHaveLength(1);
		const before = box.last.input;

		await pi.close();
		pi = await box.start(["--continue"]);
		await pi.send("compact");
		expect(box.last.input.slice(0, before.length)).toEqual(before);
		const last = await pi.turn("fifth");
		expect(userTexts(last)).toEqual(["first", "second", "third", "fourth", "fifth"]);
		expect(checkpointsIn(last)).toEqual(["checkpoint-2"]);
		expect(box.backend.requests.map(text).join()).not.toMatch(PLACEHOLDER);
	});
});

test("keeps 16k, 32k or 64k tokens of user messages, cutting the one on the edge in its middle", async () => {
	await using box = await rig(V2);
	const pi = await box.start();
	for (const name of "abcdefg") await pi.turn(`<${name.repeat(39_998)}>`);
	for (const thousands of [64, 32, 16]) {
		await pi.configure({ ...V2, v2UserMessageRetention: thousands });
		await pi.send("compact");
		const kept = userTexts(await pi.turn("go"));
		expect(Math.round(kept.join("").length / 4000)).toBe(thousands);
		expect(kept[0]).toMatch(/^<.*characters left out.*>$/s);
		expect(kept).toContain(`<${"g".repeat(39_998)}>`);
	}
});

test("Both gives Codex the checkpoint and others the summary, and Pi summary converts a checkpoint", async () => {
	await using box = await rig({ method: "both" });
	const pi = await box.start();
	await pi.turn("the task");
	const { summary } = await pi.send("compact");
	expect(pi.told()).toBe("Compacted with Codex V2 and Pi summary.");
	expect(box.sent("summary")[0].headers["session-id"]).not.toBe(box.sent("turn")[0].headers["session-id"]);
	expect(summary).toContain("summary-1");
	expect(text(await pi.turn("on codex"))).not.toContain("summary-1");
	await pi.switchTo("other/plain");
	expect(text(await pi.turn("elsewhere"))).toContain("summary-1");
	expect(checkpointsIn(box.last)).toEqual([]);
	expect(box.sent("summary")).toHaveLength(1);

	await pi.switchTo("openai-codex/gpt-6-sol");
	await pi.configure(V2);
	await pi.send("compact");
	await pi.configure({ method: "pi" });
	expect(checkpointsIn(await pi.turn("still encrypted"))).toEqual(["checkpoint-2"]);
	box.script.summary.push(say("what the checkpoint held"));
	await pi.send("compact");
	expect(checkpointsIn(box.sent("summary")[1])).toEqual(["checkpoint-2"]);
	expect(box.sent("summary").slice(2).map(text).join()).toContain("what the checkpoint held");
	const converted = await pi.turn("readable");
	expect(checkpointsIn(converted)).toEqual([]);
	expect(userTexts(converted)[0]).toBe("still encrypted");
	expect(box.backend.requests.map(text).join()).not.toMatch(PLACEHOLDER);
});

test("a final refusal or a cut summary leaves the context as it was", async () => {
	await using box = await rig(V2);
	const pi = await box.start();
	await pi.turn("first");
	await pi.send("compact");
	const before = (await pi.turn("second")).input;
	box.script.compaction.push(POLICY);
	await expect(pi.send("compact")).rejects.toThrow("cancelled");
	expect(pi.told()).toContain("context is unchanged: not today");
	expect(box.sent("summary")).toEqual([]);

	await pi.configure({ method: "pi" });
	const response = { id: "cut", status: "incomplete", incomplete_details: { reason: "max_output_tokens" } };
	const cut = { items: [say("half a summ")], events: [{ type: "response.incomplete", response }] };
	box.script.summary.push(cut, cut);
	await expect(pi.send("compact")).rejects.toThrow("cancelled");
	expect(pi.told()).toContain("it was cut off");
	expect((await pi.turn("third")).input.slice(0, before.length)).toEqual(before);
});

test.each(["v2", "pi"])("%s in mid-run keeps the request, the rules, live shells and queued input", async (method) => {
	await using box = await rig({ method }, { files: { "AGENTS.md": "Never touch vendor." } });
	const pi = await box.start();
	const kind = method === "v2" ? "compaction" : "summary";
	box.script[kind].push(async () => {
		await pi.send("steer", { message: "typed meanwhile" });
		return box.defaults[kind]();
	});
	const sleeper = call("exec_command", { cmd: "sleep 600", yield_time_ms: 250 });
	const after = await pi.turn("fix the parser", sleeper, using(260_000, run("echo more")));
	const [, id] = /session ID (\d+)/i.exec(textOf(toolOutputs(box.sent("turn")[1])[0]));
	expect(box.sent(kind)).toHaveLength(1);
	expect(userTexts(after)[0]).toBe("fix the parser");
	expect(userTexts(after).at(-1)).toBe("typed meanwhile");
	expect(text(after)).toContain("Never touch vendor.");
	expect(developerText(after)).toContain(`session_id ${id}: sleep 600`);

	// The usage from before the compaction does not start another.
	await pi.turn("next");
	expect(box.sent(kind)).toHaveLength(1);
});

test("compacts at the threshold, stops when that gains nothing, and takes no 429 for an overflow", async () => {
	await using box = await rig(V2, { piSettings: { retry: { enabled: false, provider: { maxRetries: 0 } } } });
	const pi = await box.start();
	const window = async () => (await pi.send("get_state")).model.contextWindow;
	const size = await window();
	await pi.turn("hello", {
		status: 429,
		error: { code: "rate_limit_exceeded", message: "Rate limit: too many tokens" },
	});
	expect(box.sent("compaction")).toHaveLength(0);

	const big = "x".repeat(90_000);
	await pi.turn(big);
	await pi.turn(big, using(260_000, say("full")));
	expect(box.sent("compaction")).toHaveLength(1);
	await pi.turn(big, ...[1, 2, 3, 4].map(() => using(260_000, run("true"))));
	expect(box.sent("compaction")).toHaveLength(1);
	expect(pi.told().match(/freed almost nothing/g)).toHaveLength(1);

	await pi.send("new_session");
	expect(await window()).toBe(size);
});

test("an overflow compacts and retries; a compaction that overflows is trimmed once, then a summary is made", async () => {
	await using box = await rig(V2);
	const pi = await box.start();
	await pi.turn("read it", run("seq 100000 103000"), run("echo recent-output"));
	box.script.compaction.push(OVERFLOW);
	const retried = await pi.turn("go on", OVERFLOW);
	const [whole, trimmed] = box.sent("compaction").map((request) => toolOutputs(request).map(textOf));
	expect(whole[0]).toContain("102999");
	expect(trimmed).toEqual(["[output left out]", whole[1]]);
	expect(checkpointsIn(retried)).toEqual(["checkpoint-2"]);
	expect(userTexts(retried)).toEqual(["read it", "go on"]);

	box.script.compaction.push(OVERFLOW, OVERFLOW);
	const rescued = await pi.turn("once more", OVERFLOW);
	expect(box.sent("compaction")).toHaveLength(4);
	expect(pi.told()).toContain("a Pi summary is made instead");
	expect(text(rescued)).toContain("summary-");
	expect(userTexts(rescued)).toContain("once more");
});

test("a compaction request drops its oldest images past 20 MB", async () => {
	await using box = await rig(V2, { piSettings: { images: { autoResize: false } } });
	const pi = await box.start();
	const png = Buffer.from(
		"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
		"base64",
	);
	const image = {
		type: "image",
		mimeType: "image/png",
		data: Buffer.concat([png, Buffer.alloc(3_200_000)]).toString("base64"),
	};
	await pi.prompt("old picture", { images: [image] });
	await pi.prompt("new pictures", { images: [image, image, image, image] });
	await pi.send("compact");
	const pictures = (request) =>
		request.input
			.filter((item) => item.role === "user")
			.map((item) => item.content.filter((part) => part.image_url).length);
	expect(pictures(box.last)).toEqual([0, 4]);
	expect(userTexts(box.last)[0]).toContain("[image left out]");
});

test("a profile can choose the compact endpoint, and a route without native compaction says so", async () => {
	const models = { version: 1, models: [{ id: "openai-codex/gpt-6-sol", compaction: "responses-compact" }] };
	await using box = await rig({}, { agentFiles: { "extensions/pi-codex-minimal-tools/models.json": models } });
	const posted = [];
	box.backend.routes.set("POST /backend-api/codex/responses/compact", async (request) => {
		posted.push(await request.json());
		const said = (role, text) => ({ type: "message", role, content: [{ type: "input_text", text }] });
		const output = [
			said("developer", "stale prompt"),
			said("user", "first"),
			{ type: "compaction", encrypted_content: "unary" },
		];
		return Response.json({ id: "resp_compact", output, usage: { input_tokens: 10, output_tokens: 2 } });
	});
	const pi = await box.start();
	await pi.turn("first");
	await pi.send("compact");
	expect(JSON.stringify(posted[0].input)).not.toContain("compaction_trigger");
	const next = await pi.turn("second");
	expect([userTexts(next), checkpointsIn(next)]).toEqual([["first", "second"], ["unary"]]);
	expect(text(next)).not.toContain("stale prompt");

	await pi.configure(V2, { openai: { codexRequestExtensions: false } });
	expect(checkpointsIn(await pi.turn("third"))).toEqual(["unary"]);
	await pi.send("compact");
	expect(pi.told()).toMatch(/Responses compact\..*Pi summary \(this route has no native compaction\)/s);
});

test.each([
	["in Code Mode", { executionMode: "code" }, [], "exec"],
	["beside Pi's codemode", {}, ["--tools", "+codemode"], "codemode"],
])("V2 works %s, and keeps what another extension masks out of the checkpoint", async (_name, settings, args, tool) => {
	await using box = await rig(V2, { settings });
	const pi = await box.start(args);
	await pi.probe("mask", "hunter2");
	for (const round of [1, 2]) {
		const turn = await pi.turn("the password is hunter2");
		await pi.send("compact");
		expect(box.last.body.input).toEqual([{ type: "compaction_trigger" }]);
		expect(toolNames(box.last)).toEqual(toolNames(turn));
		expect(toolNames(turn)).toContain(tool);
		expect(checkpointsIn(await pi.turn("next"))).toEqual([`checkpoint-${round}`]);
	}
	expect(box.backend.requests.map(text).join()).not.toContain("hunter2");

	const declared = toolNames(box.last);
	await pi.close();
	await (await box.start([...args, "--continue"])).send("compact");
	expect([kindOf(box.last), toolNames(box.last)]).toEqual(["compaction", declared]);
});
