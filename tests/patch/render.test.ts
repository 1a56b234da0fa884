import { expect, test } from "bun:test";
import { call, KEYS, sandbox, say } from "../support/index.ts";
import { patchOf, update } from "./tree.ts";

const files = { "a.ts": "one\ntwo\nthree\n", "gone.ts": "last words\n", "old.ts": "same\n" };
const change = update("a.ts", " one", "-two", "+TWO \x1b]0;owned\x07", " three");
const numbered = Array.from({ length: 40 }, (_, n) => `+row ${n + 1}.`);

async function shown(box, patch) {
	const tui = await box.tui([], { cols: 80, rows: 80 });
	box.backend.reply(call("apply_patch", patch), say("all done"));
	await tui.submit("please edit");
	await tui.shows("all done");
	return tui;
}

function colourAt(tui, text) {
	const rows = tui.text.split("\n");
	const row = rows.findIndex((line) => line.includes(text));
	return tui.terminal.buffer.active.getLine(row).getCell(rows[row].indexOf(text)).getFgColor();
}

test("a patch is a coloured, numbered diff that cannot control the terminal, and a failure gives its cause", async () => {
	await using box = await sandbox({ files });
	const tui = await shown(box, change);
	expect(tui.text).toContain(" • Edited a.ts (+1 -1)\n     1  one\n     2 -two\n     2 +TWO\n     3  three\n");
	expect(new Set(["three", "-two", "+TWO"].map((text) => colourAt(tui, text))).size).toBe(3);
	expect(tui.raw).not.toContain("owned");

	box.backend.reply(call("apply_patch", change));
	await tui.submit("once more");
	await tui.shows(/Patch failed: a.ts \(\+1 -1\)\n +Failed to find expected lines in a.ts\n/);
	await tui.hides("Working");
	box.backend.reply(call("apply_patch", patchOf("*** Add File: a.ts/b")));
	await tui.submit("and again");
	await tui.shows(/Failed to write file a.ts\/b\n +Not a directory: a.ts\n +No file was changed/);
	tui.type(KEYS.ctrlO);
	await tui.shows("Nearest lines in the file:");
});

test("several files fold until expanded, and removed lines show", async () => {
	await using box = await sandbox({ files });
	const tui = await shown(
		box,
		patchOf(
			"*** Delete File: gone.ts",
			"*** Update File: old.ts",
			"*** Move to: new.ts",
			"*** Add File: a.ts",
			...numbered,
		),
	);
	await tui.shows(
		/Edited 3 files \(\+40 -4\)\n +├ Deleted gone.ts \(\+0 -1\)\n +1 -last words\n +├ Moved old.ts → new.ts\n +└ Replaced a.ts/,
	);
	expect(tui.text).toContain("… 31 more lines\n   Note: a.ts already existed");
	tui.type(KEYS.ctrlO);
	await tui.shows("40 +row 40.");
});

test("a diff keeps its tabs, and a patch that changes nothing says so", async () => {
	await using box = await sandbox({ files: { "a.go": "func f() {\n\tif x {\n\t\told()\n\t}\n}\n" } });
	const tui = await shown(box, update("a.go", "     if x {", "-        old()", "+        fresh()"));
	expect(tui.text).toContain("2     if x {\n     3 -      old()\n     3 +      fresh()\n");
	box.backend.reply(call("apply_patch", update("a.go", " func f() {")));
	await tui.submit("once more");
	await tui.shows(/Nothing changed\n +Note: a.go did not change/);
});

test("a streaming patch shows its newest lines before anything is written", async () => {
	await using box = await sandbox();
	const tui = await box.tui();
	const patch = patchOf("*** Add File: long.ts", ...numbered);
	const rest = Promise.withResolvers();
	async function deliver(events, channel) {
		const pause = events.findIndex(({ delta }) => delta) + 1;
		channel.write(events.slice(0, pause).map(channel.frame));
		await rest.promise;
		channel.write(events.slice(pause).map(channel.frame));
	}
	box.backend.reply({ items: [call("apply_patch", patch)], deltaSize: patch.indexOf("+row 31."), deliver });
	await tui.submit("please write");
	expect(await tui.shows("+row 30.")).toMatch(/Editing long.ts \(\+30 -0\)\n +… 14 earlier lines\n +\+row 15\./);
	expect(() => box.read("long.ts")).toThrow();
	rest.resolve();
	await tui.shows("Added long.ts (+40 -0)");
});

const two = patchOf("*** Delete File: gone.ts", "*** Update File: a.ts", "-two", "+TWO");
test.each([
	[
		{ compactTools: "on", glyphStyle: "ascii" },
		" * Edited 2 files (+1 -2)\n   | Deleted gone.ts (+0 -1)\n   ` a.ts (+1 -1)\n\n",
	],
	[{ compactTools: "minimal", toolRenaming: false }, " • apply_patch 2 files (+1 -2)\n\n"],
	[{ deferApplyPatchRendering: true }, "Success. Updated the following files:"],
])("the display settings %j", async (ui, text) => {
	await using box = await sandbox({ files, settings: { ui } });
	expect((await shown(box, two)).text).toContain(text);
});
