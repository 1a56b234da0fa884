import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { messages, textOf } from "../support/index.ts";
import { PLACEHOLDER, rig, text } from "./rig.ts";
import { MARK, ORIGIN, Transcript } from "./sessions.ts";

const V2_SUMMARY = "[OpenAI native compaction checkpoint]";
const WINDOW = [
	{ role: "user", content: [{ type: "input_text", text: "retained" }] },
	{ type: "compaction", encrypted_content: "opaque" },
];

/** The conversation, one line an item, without the prompt, the tools and the window marker that notes add. */
function lines(request) {
	const line = (item) =>
		item.role ? `${item.role}: ${textOf(item)}` : (item.encrypted_content ?? item.reasoning?.effort ?? item.type);
	return request.input.filter((item) => !item.tools && !/You are an? |<context_window>/.test(textOf(item))).map(line);
}

describe("sessions of the replaced packages", () => {
	let box;
	let pi;
	beforeAll(async () => {
		box = await rig({ continuity: "notes", historyStorage: "tree" });
		pi = await box.start();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	async function resume(build) {
		const session = new Transcript(box.cwd);
		build(session);
		const name = `${crypto.randomUUID()}.jsonl`;
		box.write({ [name]: String(session) });
		await pi.send("switch_session", { sessionPath: join(box.cwd, name) });
		const request = await pi.turn("now");
		expect(box.read(name)).toStartWith(String(session));
		expect(text(request)).not.toMatch(PLACEHOLDER);
		return lines(request);
	}
	const checkpoint = (strategy = "openai-responses-compaction-v2") => ({
		strategy,
		...ORIGIN,
		baseUrl: `${box.backend.origin}/backend-api`,
		compactedWindow: WINDOW,
	});

	test("developer messages and state entries replay in place, and display records stay out", async () => {
		const sent = await resume((s) => {
			s.entry("codex-current-time-reminder", { time: Date.UTC(2026, 8, 1, 12, 30) });
			s.user("ask");
			s.message("codex-developer-message", "rule", MARK);
			s.message("other-extension", "marked", { "@howaboua/pi-codex-conversion/developer-message": MARK });
			s.message("other-extension", "unmarked");
			s.tool("call_1", "files", () => s.entry("codex-toolkit-update", { content: "new tools" }));
			s.entry("codex-notebook-status", { content: "kernel ready" });
			for (const type of [
				"codex-native-compaction-display",
				"codex-realtime-voice",
				"codex-voice-mode",
				"codex-web-search-activity",
			])
				s.message(type, "for the eye");
			s.message("codex-voice-mode", '<realtime_voice_session state="on">');
			s.reply("answer");
		});
		expect(sent).toEqual([
			"developer: Current time: 2026-09-01 12:30:00 UTC",
			"user: ask",
			"developer: rule",
			"developer: marked",
			"user: unmarked",
			"function_call",
			"function_call_output",
			"developer: new tools",
			"developer: kernel ready",
			'user: <realtime_voice_session state="on">',
			"assistant: answer",
			"user: now",
		]);
	});

	test("reasoning updates keep the first effort in the request, collapse, and mind their lane", async () => {
		const update = (model, effort) => ({
			lane: JSON.stringify([ORIGIN.provider, ORIGIN.api, model]),
			initialEffort: "low",
			effort,
		});
		const sent = await resume((s) => {
			s.user("ask");
			s.reply("quick");
			s.user("think");
			s.entry("codex-reasoning-update", update("gpt-6-sol", "medium"));
			s.message("codex-reasoning-update", "Reasoning: high", { ...MARK, ...update("gpt-6-sol", "high") });
			s.entry("codex-reasoning-update", update("gpt-6-luna", "max"));
			s.manager.appendThinkingLevelChange("high");
			s.reply("slow");
		});
		expect(box.last.body.reasoning.effort).toBe("low");
		expect(sent).toEqual(["user: ask", "assistant: quick", "user: think", "high", "assistant: slow", "user: now"]);

		await pi.send("set_thinking_level", { level: "medium" });
		expect(lines(await pi.turn("then"))).toEqual([...sent, "assistant: done", "user: then", "medium"]);
		expect(box.last.body.input).toHaveLength(2);

		const session = (s) => {
			s.manager.appendThinkingLevelChange("high");
			s.entry("codex-reasoning-update", update("gpt-6-sol", "high"));
			s.user("ask");
			s.reply("slow");
		};
		expect([(await resume(session))[0], box.last.body.reasoning.effort]).toEqual(["high", "low"]);
		const compacted = await resume((s) => {
			session(s);
			s.compaction("a summary", s.manager.getEntries()[0].id);
		});
		expect([compacted.includes("high"), box.last.body.reasoning.effort]).toEqual([false, "high"]);
	});

	test.each([
		["V2", () => checkpoint()],
		["V1", () => checkpoint("openai-native-compact-v1")],
		["pi-codex-minimal-tools", () => ({ kind: "openai-native-compaction", version: 3, ...ORIGIN, output: WINDOW })],
	])("a %s checkpoint stands for the kept tail too", async (_name, details) => {
		const sent = await resume((s) => {
			s.user("old");
			s.compaction(V2_SUMMARY, s.reply("kept by Pi"), details());
			s.user("later");
		});
		expect(sent).toEqual(["user: retained", "opaque", "user: later", "user: now"]);
	});

	test("a damaged checkpoint is rebuilt from the transcript", async () => {
		const sent = await resume((s) => {
			s.user("old");
			s.compaction(V2_SUMMARY, s.reply("kept by Pi"), { ...checkpoint(), compactedWindow: null });
		});
		expect(sent).toEqual(["user: old", expect.stringContaining("summary-"), "assistant: kept by Pi", "user: now"]);
	});

	test.each([false, true])("a trimming marker cuts what precedes it (boundary entry: %p)", async (boundary) => {
		const sent = await resume((s) => {
			s.marker(0);
			s.user("same time, old window");
			s.entry("codex-context-note", { action: "write", path: "/root/notes/a", text: "one", timestamp: 5 });
			const marker = s.marker(1, { trimPreviousWindow: true });
			s.user("new window");
			s.entry("codex-context-note", { action: "append", path: "/root/notes/a", text: " two", timestamp: 6 });
			if (boundary) s.compaction("[placeholder]", marker, { strategy: "codex-context-window", protocol: 1 });
		});
		expect(sent).toEqual(["developer: window 1", "user: new window", "user: now"]);
		expect((await pi.use("notes", { action: "read_file", path: "a" })).file.content).toBe("one two");
		expect((await pi.use("history", { action: "list_items", window_id: "w0" })).items).toHaveLength(1);
	});

	test("a trimming marker outranks what a boundary keeps, but not what a real compaction keeps", async () => {
		const after = (details) =>
			resume((s) => {
				const kept = s.user("old window");
				s.marker(1, { trimPreviousWindow: true });
				s.user("new window");
				s.compaction("a summary", kept, details);
			});
		expect(await after({ strategy: "codex-context-window" })).toEqual([
			"developer: window 1",
			"user: new window",
			"user: now",
		]);
		expect((await after()).slice(0, 2)).toEqual([expect.stringContaining("a summary"), "user: old window"]);
	});

	test.each([false, true])(
		"a Tree archive stays hidden and searchable (checkpoint by reference: %p)",
		async (hybrid) => {
			const sent = await resume((s) => {
				const base = s.entry("something-else");
				const boundaryEntryId = s.marker(0);
				s.user("archived request");
				const reply = s.reply("archived reply");
				const compactionEntryId = hybrid ? s.compaction(V2_SUMMARY, reply, checkpoint()) : undefined;
				const archivedLeafId = s.manager.getLeafId();
				const summaryEntryId = s.manager.branchWithSummary(base, "archived summary");
				const ids = { boundaryEntryId, summaryEntryId, archivedLeafId, branchBaseId: base, compactionEntryId };
				s.entry("codex-context-tree-archive", { strategy: "codex-context-tree", windowId: "w0", ...ids });
				s.entry("codex-context-note-snapshot", {
					files: [{ path: "/root/notes/a", text: "snap", createdAt: 1, updatedAt: 2 }],
				});
				s.marker(1);
			});
			expect(sent).toEqual([...(hybrid ? ["user: retained", "opaque"] : []), "developer: window 1", "user: now"]);
			const { items } = await pi.use("history", { action: "search_contents", query: "archived re" });
			expect(items.map((item) => item.window_id)).toEqual(["w0", "w0"]);
			expect((await pi.use("notes", { action: "read_file", path: "a" })).file.content).toBe("snap");
		},
	);
});

test("a developer message keeps its role and place under a forced prompt and on any Responses model", async () => {
	await using box = await rig({}, { settings: { scope: { additionalProviders: ["other"] } } });
	const pi = await box.start();
	await pi.probe("send", asDeveloperMessage({ customType: "probe", content: "You are an early rule", display: true }));
	expect(messages(await pi.turn("one"), "developer")).toEqual([
		expect.stringMatching(/^You are a/),
		"You are an early rule",
	]);
	await pi.probe("send", asDeveloperMessage({ customType: "probe", content: "a rule", display: true }));
	const expected = ["user: one", "assistant: done", "developer: a rule", "user: two"];
	expect(lines(await pi.turn("two"))).toEqual(expected);
	expect(box.last.body.input).toHaveLength(2);

	await pi.switchTo("other/plain");
	expect(lines(await pi.turn("three")).slice(0, 4)).toEqual(expected);
	await pi.configure({}, { scope: {} });
	expect(lines(await pi.turn("four"))).toContain("user: a rule");

	await pi.switchTo("openai-codex/gpt-6-sol");
	await pi.probe("force", "You are a forced prompt.");
	expect(lines(await pi.turn("five")).slice(0, 4)).toEqual(expected);
});
