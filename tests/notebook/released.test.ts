/** A session and its Notebook state, as the first release wrote them. */
import { expect, test } from "bun:test";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { notebookFolders } from "../../src/notebook/paths.ts";
import { cell, NOTEBOOK } from "../code-mode/support.ts";
import { checkpointsIn, rig, userTexts } from "../context/rig.ts";
import { KEYS, ROOT } from "../support/index.ts";

const FIXTURES = join(ROOT, "tests/fixtures/released");

test("resumes with its checkpoint, notes, history, stored values, bindings and profile", async () => {
	await using box = await rig({ continuity: "notes-and-compaction", historyStorage: "tree" }, { settings: NOTEBOOK });
	const session = readFileSync(join(FIXTURES, "context/session.jsonl"), "utf8")
		.replaceAll("PROJECT", box.cwd)
		.replaceAll("ORIGIN", box.backend.origin);
	box.write({ "old.jsonl": session, "shown.jsonl": session });
	const sessionId = JSON.parse(session.split("\n")[0]).id;
	const folders = notebookFolders({ agentDir: box.agentDir, cwd: box.cwd, trusted: true, sessionId });
	const copies = {
		session: folders.session,
		project: folders.project,
		profile: join(folders.profiles, "base.profile"),
	};
	for (const [name, to] of Object.entries(copies)) cpSync(join(FIXTURES, "notebook", name), to, { recursive: true });

	const pi = await box.start(["--approve", "--session", "old.jsonl"]);
	const next = await pi.turn("go on");
	expect([userTexts(next), checkpointsIn(next)]).toEqual([["the old task", "go on"], ["checkpoint-1"]]);
	expect((await pi.use("notes", { action: "read_file", path: "plan.md" })).file.content).toBe("step two");
	expect((await pi.use("history", { action: "search_contents", query: "old-output" })).items).not.toBeEmpty();

	const values =
		"text([point.double(), `${bytes}`, large.length, data.get('a'), join('a', 'b'), twice(2), shared.n, load('kept')])";
	const expected = '[4,"hi",2000,["1"],"a/b",4,1,7]';
	expect(await cell(pi, `${values}; const added = 1`)).toBe(expected);
	await pi.tool("notebook", { action: "restart" });
	expect(await cell(pi, values)).toBe(expected);
	await pi.tool("notebook", { action: "prune", query: "*" });
	await pi.tool("notebook", { action: "load", name: "base" });
	expect(await cell(pi, values)).toBe(expected);
	await pi.close();

	const tui = await box.tui(["--approve", "--session", "shown.jsonl"]);
	tui.type(KEYS.ctrlO);
	await tui.shows(/Ran cell[\s\S]*in the second window[\s\S]*old answer/);
});
