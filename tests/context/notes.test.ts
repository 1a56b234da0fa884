import { describe, expect, test } from "bun:test";
import { call, KEYS, piRelease, RUNTIMES, say, textOf, toolNames, toolOutputs } from "../support/index.ts";
import {
	checkpointsIn,
	developerText,
	OVERFLOW,
	PLACEHOLDER,
	POLICY,
	rig,
	text,
	userTexts,
	using,
	write,
} from "./rig.ts";

const TOOLS = ["history", "notes", "new_context", "get_context_remaining"];
const NOTES = { continuity: "notes" };
const read = (path) => ({ action: "read_file", path });
const windows = async (pi) => (await pi.use("history", { action: "list_windows" })).windows;

describe.each(["local", "tree"])("%s storage", (historyStorage) => {
	const settings = { ...NOTES, historyStorage };

	test("after new_context the agent goes on unprompted in print mode", async () => {
		await using box = await rig(settings, { runtime: RUNTIMES.at(historyStorage === "local" ? 0 : -1) });
		box.script.turn.push(
			[write("plan.md", "step two"), call("new_context")],
			call("notes", read("plan.md")),
			say("finished"),
		);
		expect(await box.print("the long task")).toEqual({ stdout: "finished\n", stderr: "", code: 0 });
		const [first, fresh, last] = box.sent("turn");
		expect(toolNames(fresh)).toEqual(toolNames(first));
		expect(fresh.input.filter((item) => item.role !== "developer")).toEqual([]);
		expect(text(fresh)).not.toContain("summary-1");
		expect(developerText(fresh)).toMatch(/the user wrote: "the long task"\nYour note .*plan.md .*"step two"/);
		expect(text(fresh)).not.toMatch(PLACEHOLDER);
		expect(developerText(fresh)).toContain("/root/notes/plan.md");
		expect(textOf(toolOutputs(last)[0])).toContain("step two");
		expect(last.body.previous_response_id).toBeString();
	});

	test("a new window keeps shells, notes, history and extensions' state, through a resume and a fork", async () => {
		await using box = await rig(settings);
		let pi = await box.start();
		await pi.turn(
			"find the needle",
			call("exec_command", { cmd: "cat", tty: true, yield_time_ms: 250 }),
			write("a.md", "one\n"),
		);
		await pi.probe("remember", { kept: true });
		box.script.summary.push(say("a needle was sought"));
		const fresh = await pi.turn("now move on", call("new_context"));
		const session_id = Number(/session_id (\d+): cat/.exec(developerText(fresh))[1]);
		expect(await pi.use("write_stdin", { session_id, chars: "ping\n" })).toContain("ping");
		await pi.use("notes", { action: "append_to_file", path: "a.md", text: "two" });
		await pi.turn("and again", call("new_context"));

		const branch = await pi.probe("branch");
		expect(branch.findLast((entry) => entry.customType === "probe-state").data).toEqual({ kept: true });
		expect(JSON.stringify(branch).includes("find the needle")).toBe(historyStorage === "local");
		expect(box.read((await pi.send("get_state")).sessionFile)).toContain("find the needle");
		await pi.close();
		pi = await box.start(["--continue"]);
		await pi.send("clone");

		expect((await pi.use("notes", read("a.md"))).file.content).toBe("one\ntwo");
		expect(await windows(pi)).toHaveLength(3);
		const { items } = await pi.use("history", { action: "search_contents", query: "needle" });
		const summaries = historyStorage === "tree" ? ["a needle was sought"] : [];
		expect(items.map((item) => item.truncated_content)).toEqual([...summaries, "find the needle"]);
		const [, item_id] = /newest first\): (\w+)/.exec(developerText(box.last));
		const [, window_id] = /Previous window: (\S+)/.exec(developerText(box.last));
		expect((await pi.use("history", { action: "read_item", window_id, item_id })).item.content).toBe("and again");

		await pi.send("compact").catch(() => {});
		expect(pi.told()).toContain("No note was saved");
		await pi.switchTo("other/plain");
		expect(text(await pi.turn("elsewhere"))).not.toMatch(
			/<context_window>|summary of a branch|New context window: earlier/,
		);
		expect(userTexts(box.last)[0]).toBe("and again");
	});

	test("/compact reuses fresh notes, asks for stale ones, and stays put without any", async () => {
		await using box = await rig(settings);
		const pi = await box.start();
		async function compactAfter(steps, fields) {
			box.script.turn.push(...steps);
			await pi.send("compact", fields);
		}
		await pi.turn("first task", write("state.md", "saved"));
		await pi.send("compact");
		await expect(pi.send("compact")).rejects.toThrow(/cancelled|Nothing to compact/);
		expect(pi.told()).not.toContain("No note was saved");
		expect(box.sent("turn")).toHaveLength(2);
		expect(userTexts(await pi.turn("second task", write("state.md", "again")))).toEqual(["second task"]);

		await pi.turn("makes them stale");
		await expect(compactAfter([write("../bad", "refused")])).rejects.toThrow("cancelled");
		expect(pi.told()).toContain("No note was saved");
		expect(userTexts(await pi.turn("third task", write("state.md", "fresh")))).toContain("second task");

		await compactAfter([write("state.md", "with the schema")], { customInstructions: "mind the schema" });
		expect(developerText(box.sent("turn").at(-1))).toContain("mind the schema");
		expect(box.script.turn).toEqual([]);
		expect(userTexts(await pi.turn("fourth task"))).toEqual(["fourth task"]);
		expect(await windows(pi)).toHaveLength(3);
	});

	test("with compaction, new_context and /compact carry a checkpoint that outlives a change of storage", async () => {
		const hybrid = { continuity: "notes-and-compaction", historyStorage, method: "v2" };
		await using box = await rig(hybrid);
		const pi = await box.start();
		const fresh = await pi.turn("the task", call("new_context"));
		expect(box.sent("compaction")[0].body.previous_response_id).toBeString();
		expect([userTexts(fresh), checkpointsIn(fresh), toolOutputs(fresh)]).toEqual([["the task"], ["checkpoint-1"], []]);

		box.script.compaction.push(POLICY);
		expect(developerText(await pi.turn("fails", call("new_context")))).toContain("No new window was opened");
		await pi.configure({ ...hybrid, method: "both", historyStorage: historyStorage === "tree" ? "local" : "tree" });
		expect(checkpointsIn(await pi.turn("changed"))).toEqual(["checkpoint-1"]);
		await pi.send("compact");
		expect(checkpointsIn(await pi.turn("after"))).toEqual(["checkpoint-3"]);

		await pi.configure({ ...hybrid, method: "pi" });
		box.script.summary.push(say("in plain words"));
		expect(userTexts(await pi.turn("last", call("new_context")))).toEqual([
			"last",
			expect.stringContaining("in plain words"),
		]);
		const overflowed = await pi.turn("too much", OVERFLOW);
		expect(developerText(overflowed)).toContain("Current window");
		expect(await windows(pi)).toHaveLength(4);
		expect((await pi.use("history", { action: "search_contents", query: "the task" })).items[0].role).toBe("user");
	});
});

test("a summarised jump saves a handoff beside the destination's notes, and a failed or interrupted one cancels the jump", async () => {
	await using box = await rig();
	const pi = await box.start();
	await pi.turn("before any window");
	const early = (await pi.probe("branch")).at(-1).id;
	await pi.configure(NOTES);
	await pi.turn("trunk", write("trunk.md", "kept"));
	const trunk = (await pi.probe("branch")).at(-1).id;
	await pi.turn("side quest", write("side.md", "left behind"));
	const paths = async () => (await pi.use("notes", { action: "list_files_by_prefix" })).files.map((file) => file.path);

	box.script.summary.push({ status: 400, error: { message: "no" } });
	expect(await pi.probe("jump", trunk, true)).toMatchObject({ cancelled: true });
	const interrupted = Promise.withResolvers();
	box.script.summary.push(() => {
		pi.write({ type: "abort" });
		return interrupted.promise;
	});
	expect(await pi.probe("jump", trunk, true)).toMatchObject({ cancelled: true });
	interrupted.resolve(say("too late"));
	box.script.summary.push(say("what the quest found"));
	await pi.probe("jump", trunk, true);
	expect(text(box.last)).toContain("side quest");
	const [handoff, ...rest] = await paths();
	expect(rest).toEqual(["/root/notes/trunk.md"]);
	expect((await pi.use("notes", read(handoff))).file.content).toBe("what the quest found");

	await pi.probe("jump", early, true);
	expect(await paths()).toEqual([expect.stringContaining("/handoff/")]);
	const summaries = box.sent("summary").length;
	await pi.probe("jump", trunk, false);
	expect(await paths()).toEqual(["/root/notes/trunk.md"]);
	expect(box.sent("summary")).toHaveLength(summaries);
});

test("reminders come once at 85% and 90%, unless notes were saved, and only an overflow compacts", async () => {
	await using box = await rig({ ...NOTES, method: "v2" });
	const pi = await box.start();
	const reminders = () => developerText(box.sent("turn").at(-1)).match(/\d+% full/g) ?? [];
	const at = (percent, item = call("exec_command", { cmd: "true" })) => using(2720 * percent, item);
	await pi.turn("saves first", at(84), at(86, write("a.md", "a")), at(91), at(80, say("ok")));
	expect(reminders()).toEqual([]);
	await pi.turn(
		"works on",
		at(86),
		at(87),
		at(91, say("a final reply")),
		at(96),
		at(50, call("get_context_remaining")),
	);
	expect(reminders()).toEqual(["86% full", "91% full"]);
	const left = JSON.parse(textOf(toolOutputs(box.last).at(-1)));
	expect(left).toMatchObject({ remainingPercent: 50, contextWindow: 272_000, windowId: expect.any(String) });
	expect(box.sent("summary")).toEqual([]);

	expect(text(await pi.turn("too much", OVERFLOW))).toContain("summary-1");
	expect(box.sent("compaction")).toEqual([]);
	expect(await windows(pi)).toHaveLength(1);
});

test("changing strategy adds or removes the tools and cuts nothing; Code Mode declares them directly", async () => {
	await using box = await rig({ method: "v2" });
	const pi = await box.start();
	const tools = async (prompt) => toolNames(await pi.turn(prompt)).filter((name) => TOOLS.includes(name));
	expect(await tools("one")).toEqual([]);
	await pi.send("compact");
	await pi.configure(NOTES, { executionMode: "code" });
	expect(await tools("two")).toEqual(TOOLS);
	expect([userTexts(box.last), checkpointsIn(box.last)]).toEqual([["one", "two"], ["checkpoint-1"]]);

	const refused = await pi.turn("three", [write("a/../b", "x"), call("new_context")]);
	expect(developerText(refused)).toContain("A note in the same turn was not saved");
	const looping = await pi.turn("four", write("n.md", "private-note"), call("new_context"), call("new_context"));
	expect(textOf(toolOutputs(looping)[0])).toContain("only just opened");

	await pi.configure({});
	expect(await pi.use("notes", read("n.md"))).toContain("not found");
	expect(text(box.last)).not.toContain("checkpoint-1");
});

test("a marker quotes only what is short and not masked, and filler values count as not given", async () => {
	await using box = await rig(NOTES);
	const pi = await box.start();
	await pi.probe("mask", "hunter2");
	await pi.turn(`read this ${"long ".repeat(2000)}`, write("long.md", "x".repeat(9000)));
	const marker = developerText(
		await pi.turn("log in with hunter2", write("short.md", "next: tests"), call("new_context")),
	);
	expect(marker).toMatch(/the user wrote: "log in with \*\*\*"\nYour note .*short.md .*"next: tests"\nThis window/);
	expect(marker).not.toMatch(/long long|xxx/);
	expect(marker).toContain("/root/notes/long.md");

	box.backend.alwaysFills = true;
	expect((await pi.use("notes", { action: "list_files_by_prefix" })).files).toHaveLength(2);
	expect((await pi.use("notes", read("short.md"))).file.content).toBe("next: tests");
	const { items } = await pi.use("history", { action: "search_contents", query: "i", role: "" });
	expect(items.length).toBeGreaterThan(2);
	expect(items[0].truncated_content).toHaveLength(1000);
});

test("a new Tree window keeps the Notebook's bindings", async () => {
	await using box = await rig({ ...NOTES, historyStorage: "tree" }, { settings: { executionMode: "notebook" } });
	const pi = await box.start();
	const last = await pi.turn(
		"compute",
		call("exec", "const answer = 6 * 7;"),
		call("new_context"),
		call("exec", 'text("got " + answer)'),
	);
	expect(toolOutputs(last).map(textOf)).toEqual([expect.stringContaining("got 42")]);
});

test("the TUI marks windows, keeps a Tree summary in sight, and names the tools", async () => {
	await using box = await rig({ ...NOTES, historyStorage: "tree" });
	const tui = await box.tui();
	box.script.summary.push(say("archived words"));
	box.script.turn.push(
		write("plan.md", "step two"),
		call("new_context"),
		call("notes", read("plan.md")),
		say("all done"),
	);
	await tui.submit("the task");
	const screen = await tui.shows("all done");
	expect(screen).toContain("Context window 2");
	expect(screen).toMatch(/Read note plan.md\n +└ 8 bytes/);
	tui.type(KEYS.ctrlO);
	await tui.shows("archived words");
	await tui.shows(/8 bytes\n +step two/);
	await tui.shows("Latest notes: /root/notes/plan.md");

	box.script.turn.push(write("plan.md", "step three"), say("saved"));
	await tui.submit("/compact keep the plan");
	await tui.shows("Context window 3");
	expect(tui.raw).not.toMatch(/Compaction cancelled|Save a checkpoint/);
});

test("the oldest supported Pi compacts, opens Tree windows and leaves a checkpoint behind", async () => {
	const hybrid = { continuity: "notes-and-compaction", historyStorage: "tree", method: "v2" };
	await using box = await rig(hybrid, { piCli: await piRelease("0.99.1") });
	const pi = await box.start();
	const fresh = await pi.turn("the task", write("a.md", "kept"), call("new_context"));
	expect([userTexts(fresh), checkpointsIn(fresh)]).toEqual([["the task"], ["checkpoint-1"]]);
	expect((await pi.use("notes", read("a.md"))).file.content).toBe("kept");
	await pi.send("compact");
	await pi.switchTo("other/plain");
	expect(text(await pi.turn("elsewhere"))).toContain("summary-");
});
