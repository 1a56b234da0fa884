import { describe, expect, test } from "bun:test";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { call, KEYS, messages, ROOT, sandbox, say } from "../support/index.ts";
import { modeOf, patchOf, scratch, tree, update } from "./tree.ts";

describe("/codex undo", () => {
	async function answer(pi, line, confirmed) {
		const from = pi.events.length;
		const told = pi.command(line);
		const { id } = await pi.event((event) => event.method === "confirm", from);
		pi.write({ type: "extension_ui_response", id, confirmed });
		return told;
	}

	test("shows the diff, asks, works after a resume, and tells the model", async () => {
		await using box = await sandbox({ files: { a: "one\ntwo\n" } });
		box.backend.reply(call("apply_patch", update("a", "-one", "+ONE")));
		await box.print("go");
		const pi = await box.rpc(["--continue"]);
		expect(await answer(pi, "/codex undo", false)).toContain("update a\n@@\n-ONE\n+one\n two");
		expect(box.read("a")).toBe("ONE\ntwo\n");
		expect(await answer(pi, "/codex undo", true)).toContain("Undid the last patch: a (reverted).");
		expect([box.read("a"), box.backend.requests.length]).toEqual(["one\ntwo\n", 2]);
		await pi.prompt("next");
		expect(messages(box.last, "developer").at(-1)).toStartWith("The user undid the last patch: a (reverted).");
		expect(await pi.command("/codex undo")).toContain("no patch to undo");
		expect(await pi.command("/codex undo all")).toContain("/codex undo [run] [yes]");
	});

	test("steps back patch by patch, or a run at a time", async () => {
		await using box = await sandbox({ files: { a: "0\n" } });
		const pi = await box.rpc();
		const step = (n) => call("apply_patch", update("a", `-${n - 1}`, `+${n}`));
		for (const run of [[1], [2, 3, 4]]) {
			box.backend.reply(...run.map(step));
			await pi.prompt("go");
		}
		for (const [line, left] of [
			["yes", "3\n"],
			["run yes", "1\n"],
			["run yes", "0\n"],
		]) {
			await pi.command(`/codex undo ${line}`);
			expect(box.read("a")).toBe(left);
		}
	});

	test("takes back and rolls back what the first release recorded", async () => {
		await using box = await sandbox();
		const released = join(ROOT, "tests/fixtures/released/patch");
		// Records name absolute paths and expire, so the fixtures have placeholders for the folder and the time.
		const now = `${Date.now()}`;
		const load = (name) =>
			readFileSync(join(released, name), "utf8").replaceAll("/PROJECT", box.cwd).replaceAll("TIME", now);
		const { files, records } = JSON.parse(load("state.json"));
		box.write(files.after);
		box.write(records, join(box.agentDir, "pi-codex/patches"));
		box.write({ "session.jsonl": load("session.jsonl") }, box.tmp);
		const pi = await box.rpc(["--session", join(box.tmp, "session.jsonl")]);
		expect(pi.notices.join()).toContain("was rolled back");
		expect(await pi.command("/codex undo run yes")).toContain("Only patches were recorded for this run");
		expect(tree(box.cwd)).toEqual(files.before);
		expect(await pi.command("/codex undo yes")).toContain("no patch to undo");
		await pi.command("/codex redo yes");
		expect(box.read("sub/moved")).toBe(files.after["sub/moved"]);
	});

	test("without a UI it only shows the diff until told yes", async () => {
		await using box = await sandbox();
		box.backend.reply(call("apply_patch", patchOf("*** Add File: d/a", "+1")));
		await box.print("go");
		expect((await box.print("/codex undo", ["--continue"])).stderr).toContain("run /codex undo yes");
		expect(tree(box.cwd)).toEqual({ "d/a": "1\n" });
		await box.print("/codex undo yes", ["--continue"]);
		expect(tree(box.cwd)).toEqual({});
	});

	test("in the TUI", async () => {
		await using box = await sandbox({ files: { a: "one\n" } });
		const tui = await box.tui();
		box.backend.reply(call("apply_patch", update("a", "-one", "+ONE")), say("patched it"));
		await tui.submit("please edit");
		await tui.shows("patched it");
		await tui.hides("Working");
		await tui.submit("/codex undo run");
		expect(await tui.shows("Undo the last run?")).toMatch(/Revert a \(\+1 -1\)\n +1 -ONE\n +1 \+one/);
		tui.type(KEYS.enter);
		await tui.shows("Undone");
		expect(box.read("a")).toBe("one\n");
	});
});

describe("undoing", () => {
	const files = { a: "1\r\n2\r\n3\r\n4", gone: "x\n", old: "m\nn\n", over: "was\n" };
	// biome-ignore format: a section on each line
	const patch = patchOf(
		"*** Update File: a", "-2", "+two",
		"*** Delete File: gone",
		"*** Update File: old", "*** Move to: d/moved", "-m", "+M",
		"*** Add File: over", "+is",
		"*** Add File: d/new", "+n",
	);

	test("keeps later edits that do not overlap, also those made after the preview", async () => {
		using dir = scratch({ files, modes: { gone: "750" } });
		const { id } = await dir.apply(patch);
		dir.write("a", Buffer.from("caf\xe9\r\n1\r\ntwo\r\nthree\r\n4", "latin1"));
		dir.write("d/mine", "mine\n");
		const undo = dir.previewUndo(id);
		expect(undo.files.map(({ action, path }) => `${action} ${path}`).sort()).toEqual([
			"add gone",
			"delete d/new",
			"move old",
			"update a",
			"update over",
		]);
		dir.write("d/moved", "M\nn\nlater\n");
		await dir.undo(id);
		expect(dir.tree()).toEqual({
			...files,
			a: "caf\xe9\r\n1\r\n2\r\nthree\r\n4",
			old: "m\nn\nlater\n",
			"d/mine": "mine\n",
		});
		expect(modeOf(dir.cwd, "gone")).toBe("750");
	});

	test.each([
		["a", "1\r\nTWO\r\n3\r\n4", "a was edited near line 2"],
		["a", "1\r\n3\r\n4", "a was edited near line 2"],
		["d/new", "n\nmine\n", "d/new was edited after it was created"],
		["gone", "mine\n", "gone was created again"],
		["old", "mine\n", "old exists again"],
		["over", undefined, "over was removed"],
	])("refuses whole when %s has become %j", async (name, content, reason) => {
		using dir = scratch({ files });
		const { id } = await dir.apply(patch);
		if (content) dir.write(name, content);
		else rmSync(join(dir.cwd, name));
		const before = dir.tree();
		await expect(dir.undo(id)).rejects.toThrow(reason);
		expect(dir.tree()).toEqual(before);
	});

	test("works in a large file, of which the journal keeps only the changed part", async () => {
		const large = Array.from({ length: 200_000 }, (_, n) => `line ${n}\n`).join("");
		using dir = scratch({ files: { a: large } });
		const ids = [];
		for (const n of [5, 150_000, 199_990]) ids.push((await dir.apply(update("a", `-line ${n}`, `+was ${n}`))).id);
		await dir.journal.prune();
		for (const id of ids) expect(dir.journal.done.readSteps(id)[0].before.length).toBeLessThan(140_000);
		const patched = dir.tree().a;

		dir.write("a", patched.replace(/^line 14\d{4}\n/gm, ""));
		await expect(dir.undo(...ids)).rejects.toThrow("place of the change cannot be found");
		dir.write("a", patched.replace("was 150000", "mine"));
		await expect(dir.undo(...ids)).rejects.toThrow("near line 150001");
		const edit = (text) => `mine\n${text.replace("line 150001\n", "").replace("line 70000\n", "mine\n")}mine\n`;
		dir.write("a", edit(patched));
		await dir.undo(...ids);
		expect(dir.tree().a === edit(large)).toBe(true);
	});

	test.each([
		["lines that all differ", (n) => `line ${n}`, (n) => `keep ${n}`],
		["repeated lines", () => "same", () => "keep"],
	])(
		"keeps an edit between the hunks of a patch with over a thousand changes among %s",
		async (_name, changed, kept) => {
			const rows = (prefix) => Array.from({ length: 1_200 }, (_, n) => [prefix + changed(n), kept(n), "}"]).flat();
			const withEdit = (list) => `${list.toSpliced(1_802, 0, "mine").join("\n")}\n`;
			using dir = scratch({ files: { a: `${rows("").join("\n")}\n` } });
			const hunk = rows("").flatMap((row, at) => (at % 3 === 0 ? [`-${row}`, `+new ${row}`] : ` ${row}`));
			const { id } = await dir.apply(update("a", ...hunk));
			dir.write("a", withEdit(rows("new ")));
			await dir.undo(id);
			expect(dir.tree().a === withEdit(rows(""))).toBe(true);
		},
	);

	test("takes patches to two hard links of one file only one at a time", async () => {
		using dir = scratch({ files: { a: "1\n2\n" }, hardLinks: { twin: "a" } });
		const first = await dir.apply(update("a", "+top", " 1"));
		const second = await dir.apply(update("twin", "+bottom"));
		await expect(dir.undo(first.id, second.id)).rejects.toThrow("are the same file");
		for (const { id } of [second, first]) await dir.undo(id);
		expect(dir.tree()).toEqual({ a: "1\n2\n", twin: "1\n2\n" });
	});

	test("undoes a patch that changed many places in each direction", async () => {
		using dir = scratch({ files: { a: "1\n22\n3\n4\n5\n6\n" } });
		const { id } = await dir.apply(update("a", "-1", "+11", "-22", "+2", " 3", "-4", " 5", "+4", " 6", "+7"));
		expect(dir.tree().a).toBe("11\n2\n3\n5\n4\n6\n7\n");
		await dir.undo(id);
		expect(dir.tree().a).toBe("1\n22\n3\n4\n5\n6\n");
	});

	test("passes over what the user has already put back", async () => {
		using dir = scratch({ files });
		const { id } = await dir.apply(patch);
		for (const name of ["a", "gone"]) dir.write(name, files[name]);
		rmSync(join(dir.cwd, "d/new"));
		await dir.undo(id);
		expect(dir.tree()).toEqual(files);
	});
});
