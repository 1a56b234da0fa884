/** What falls between the features. */
import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cachedLines } from "../../extension/host/render.ts";
import { rig } from "../context/rig.ts";
import { call, extensionDir, messages, textOf, toolOutputs } from "../support/index.ts";

const patch = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");

test("the recommended preset carries work through a compaction, a provider switch, a fork and a resume", async () => {
	await using box = await rig(
		{ method: "v2" },
		{
			providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "key" } }),
			settings: { executionMode: "notebook", prompt: { heavySystemPromptOverwrite: true } },
		},
	);
	let pi = await box.start(["--approve"]);
	const cell = async (source) => {
		await pi.turn("go on", call("exec", source));
		return textOf(toolOutputs(box.last).at(-1));
	};
	await cell(`const answer = 41;
		await tools.apply_patch(${JSON.stringify(patch("*** Add File: b.txt", "+b"))});
		const job = await tools.exec_command({ cmd: "until [ -e go ]; do sleep 0.05; done; echo bye", yield_time_ms: 250 })`);

	await pi.send("compact");
	expect(await cell("text(answer + 1)")).toContain("42");
	expect(box.last.input.some(({ type }) => type === "compaction")).toBe(true);
	expect(messages(box.last, "developer").join()).toContain("until [ -e go ]");

	await pi.switchTo("openai/gpt-6-sol");
	box.write({ go: "" });
	expect(await cell("text(await tools.write_stdin({ session_id: job.session_id }))")).toContain("bye");
	expect(box.last.input.some(({ type }) => type === "compaction")).toBe(false);

	await pi.switchTo("openai-codex/gpt-6-sol");
	await pi.turn("one more");
	await pi.send("fork", { entryId: (await pi.send("get_fork_messages")).messages.at(-1).entryId });
	expect(await cell("text(answer + 2)")).toContain("43");
	await pi.close();

	pi = await box.start(["--continue", "--approve"]);
	expect(await pi.command("/codex undo yes")).toContain("b.txt (removed)");
	expect(existsSync(join(box.cwd, "b.txt"))).toBe(false);
	expect(await cell("text(answer + 3)")).toContain("44");
});

test("undo takes a patch back once although Tree storage has archived it", async () => {
	await using box = await rig({ continuity: "notes", historyStorage: "tree" }, { files: { "a.txt": "one\n" } });
	const pi = await box.start();
	const move = patch("*** Update File: a.txt", "*** Move to: m.txt", "@@", "-one", "+two");
	await pi.turn("move it", call("apply_patch", move), call("new_context"));
	expect(await pi.command("/codex undo run yes")).toContain("Undid the last run");
	expect(box.read("a.txt")).toBe("one\n");
});

test("what loads at start is small, and holds nothing of voice calls, the kernel, the ledger or Ink", async () => {
	const dir = await extensionDir();
	const files = new Set(new Bun.Glob("core-*.mjs").scanSync(dir));
	const all = [...new Bun.Glob("*.mjs").scanSync(dir)].map((name) => readFileSync(join(dir, name), "utf8")).join("");
	let atStart = "";
	for (const name of files) {
		const source = readFileSync(join(dir, name), "utf8");
		atStart += source;
		for (const { kind, path } of new Bun.Transpiler().scanImports(source))
			if (kind === "import-statement" && path.startsWith("./")) files.add(path.slice(2));
	}
	expect(atStart.length).toBeLessThan(300_000);
	for (const sign of ["quicksilver", "The kernel does not answer", "journal_mode"])
		expect([sign, all.includes(sign), atStart.includes(sign)]).toEqual([sign, true, false]);
	expect(all).not.toContain("react.transitional.element");
});

test("old output is drawn once for each width", () => {
	const widths = [];
	const component = cachedLines((width) => [String(widths.push(width))]);
	for (const width of [80, 80, 80, 120, 120]) component.render(width);
	expect(widths).toEqual([80, 120]);
});
