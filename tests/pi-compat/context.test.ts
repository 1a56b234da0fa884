/** The tests in tests/context show that these assumptions hold. These change Pi so that they do not. */
import { expect, test } from "bun:test";
import { checkpointsIn, developerText, PLACEHOLDER, rig, text, userTexts, write } from "../context/rig.ts";
import { call } from "../support/index.ts";

const changedPi = (compaction, change) =>
	rig(compaction, {
		files: {
			"../change.ts": `import { AgentSession, ExtensionRunner, SessionManager } from "@earendil-works/pi-coding-agent";
				export default (pi) => { ${change} };`,
		},
		extensions: (ours) => ["../change.ts", ours, `${import.meta.dir}/../context/probe.ts`],
	});

const HIDE_SESSION = `const { createContext } = ExtensionRunner.prototype;
	ExtensionRunner.prototype.createContext = function () {
		return Object.defineProperty(createContext.call(this), "getContextUsage", { value: () => undefined });
	};`;

test("without the session object, compaction still works and is checked, and the user hears what is missing", async () => {
	await using box = await changedPi({}, HIDE_SESSION);
	const pi = await box.start();
	await pi.turn("the task");
	box.script.summary.push({ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "thoughts" });
	await expect(pi.send("compact")).rejects.toThrow("cancelled");
	expect((await pi.send("compact")).summary).toContain("summary-2");
	expect(pi.told()).toMatch(/context hooks do not apply to compaction.*held no summary/s);

	await pi.configure({ continuity: "notes" });
	await pi.turn("no notes yet");
	await expect(pi.send("compact")).rejects.toThrow("cancelled");
	expect(pi.told()).toContain("Ask the agent to save its notes");
	expect(userTexts(await pi.turn("save them", write("a.md", "saved")))).toContain("no notes yet");
	await pi.send("compact");
	expect(userTexts(await pi.turn("next"))).toEqual(["next"]);
});

test("a Pi that gives hooks a copy of the preparation never summarises a checkpoint's placeholder", async () => {
	await using box = await changedPi(
		{ method: "v2" },
		`const { emit } = ExtensionRunner.prototype;
		ExtensionRunner.prototype.emit = function (event) {
			return emit.call(this, event.preparation ? { ...event, preparation: { ...event.preparation } } : event);
		};`,
	);
	const pi = await box.start();
	await pi.turn("the task");
	await pi.send("compact");
	await pi.configure({ method: "pi" });
	await pi.turn("more");
	await expect(pi.send("compact")).rejects.toThrow("Run /compact again");
	expect(checkpointsIn(await pi.turn("still there"))).toEqual(["checkpoint-1"]);
	await pi.send("compact");
	expect(text(box.last)).toContain("still there");
	expect(box.backend.requests.map(text).join()).not.toMatch(PLACEHOLDER);
});

test("another extension's summary wins over Pi's, and is made from the corrected preparation", async () => {
	await using box = await rig(
		{},
		{
			files: {
				"a.txt": "a",
				"../custom.ts": `export default (pi) => pi.on("session_before_compact", ({ preparation }) => ({
					compaction: { ...preparation, summary: "custom: " + [...preparation.fileOps.read] } }));`,
			},
			extensions: (ours) => [ours, "../custom.ts"],
		},
	);
	const pi = await box.start();
	await pi.turn("the task", call("exec_command", { cmd: "cat a.txt" }));
	expect((await pi.send("compact")).summary).toBe("custom: a.txt");
	expect(box.sent("summary")).toEqual([]);
});

test("a session that cannot be written keeps its Tree window open", async () => {
	const change = "SessionManager.prototype.branchWithSummary = undefined;";
	await using box = await changedPi({ continuity: "notes", historyStorage: "tree" }, change);
	const next = await (await box.start()).turn("the task", call("new_context"));
	expect(userTexts(next)).toEqual(["the task"]);
	expect(developerText(next)).toContain("sessions cannot branch");
});

test("a Pi that refuses a compaction which keeps nothing leaves the window as it was", async () => {
	await using box = await changedPi(
		{ continuity: "notes" },
		`const { appendCompaction } = SessionManager.prototype;
		SessionManager.prototype.appendCompaction = function (summary, firstKeptEntryId, ...rest) {
			if (firstKeptEntryId === null) throw new Error("firstKeptEntryId is required");
			return appendCompaction.call(this, summary, firstKeptEntryId, ...rest);
		};`,
	);
	const pi = await box.start();
	await pi.turn("the task", write("a.md", "saved"));
	await expect(pi.send("compact")).rejects.toThrow("firstKeptEntryId is required");
	expect(userTexts(await pi.turn("next"))).toEqual(["the task", "next"]);
});

test.each([
	["leaves a checkpoint's placeholder out", "event", false],
	["warns if Pi gives hooks a copy", "{ ...event, preparation: structuredClone(event.preparation) }", true],
])("the summary of a jump %s", async (_name, event, isIgnored) => {
	await using box = await changedPi(
		{ method: "v2" },
		`const { emit } = ExtensionRunner.prototype;
		ExtensionRunner.prototype.emit = function (event) {
			return emit.call(this, event.type === "session_before_tree" ? ${event} : event);
		};`,
	);
	const pi = await box.start();
	await pi.turn("trunk");
	const trunk = (await pi.probe("branch")).at(-1).id;
	await pi.turn("side quest");
	await pi.send("compact");
	await pi.turn("more");
	await pi.probe("jump", trunk, true);
	expect(text(box.sent("summary").at(-1))).toContain("side quest");
	expect(PLACEHOLDER.test(text(box.sent("summary").at(-1)))).toBe(isIgnored);
	expect(pi.told().includes("may mention a compaction's placeholder")).toBe(isIgnored);
});
