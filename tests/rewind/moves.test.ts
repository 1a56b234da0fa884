import { describe, expect, test } from "bun:test";
import { tree } from "../patch/tree.ts";
import { available, KEYS, messages, sandbox, say } from "../support/index.ts";
import { answering, patch, run, sh } from "./support.ts";

const JUMP = `export default (pi) => pi.registerCommand("jump", { handler: (id, ctx) => ctx.navigateTree(id) });`;

describe.skipIf(!available("git"))("moving in a session", () => {
	async function twoRuns(args) {
		const box = await sandbox({ files: { a: "0\n", mine: "0\n" }, agentFiles: { "extensions/jump.ts": JUMP } });
		const pi = await box.rpc(args);
		await run(box, pi, sh("echo 1 > a"));
		await run(box, pi, sh("echo 2 > a"), patch("*** Add File: b", "+2"));
		box.write({ mine: "edited\n" });
		const { entries } = await pi.send("get_entries");
		const prompts = entries.filter(({ message }) => message?.role === "user").map(({ id }) => id);
		return Object.assign(box, { pi, prompts, lastReply: entries.findLast(({ message }) => message).id });
	}
	async function toldToModel(box) {
		await box.pi.prompt("next");
		return messages(box.last, "developer").join("\n");
	}

	test("/tree offers the files of that point, backwards and forwards, and a refusal is told to the model", async () => {
		await using box = await twoRuns();
		const { pi, prompts, lastReply } = box;
		const jump = (id, confirmed) => answering(pi, confirmed, () => pi.command(`/jump ${id}`));

		const { asked } = await jump(prompts[1], false);
		expect(asked).toStartWith("Put the files back as they were there?\nrevert a (+1 -1)\nremove b (+0 -1)\n");
		expect(tree(box.cwd)).toEqual({ a: "2\n", b: "2\n", mine: "edited\n" });
		expect(await toldToModel(box)).toContain("These files have changed since that point: a, b.");

		await jump(prompts[0], true);
		expect(tree(box.cwd)).toEqual({ a: "0\n", mine: "edited\n" });
		expect(await toldToModel(box)).toContain("The user put these files back");
		await run(box, pi, sh("echo other > c"));

		await jump(lastReply, true);
		expect(tree(box.cwd)).toEqual({ a: "2\n", b: "2\n", mine: "edited\n" });
		await pi.command("/codex undo run yes");
		expect(tree(box.cwd)).toEqual({ a: "1\n", mine: "edited\n" });
	});

	test.each([[[]], [["--no-session"]]])("/fork offers them too, and redo reverses that, with %j", async (args) => {
		await using box = await twoRuns(args);
		const { pi, prompts } = box;
		await answering(pi, true, () => pi.send("fork", { entryId: prompts[1] }));
		expect(tree(box.cwd)).toEqual({ a: "1\n", mine: "edited\n" });
		await pi.command("/codex redo yes");
		expect(tree(box.cwd)).toEqual({ a: "2\n", b: "2\n", mine: "edited\n" });

		await answering(pi, false, () => pi.send("fork", { entryId: prompts[0] }));
		expect(await toldToModel(box)).toContain("These files have changed since that point: a, b.");
	});

	test("/fork asks in the TUI", async () => {
		await using box = await sandbox({ files: { a: "0\n" } });
		const tui = await box.tui();
		box.backend.reply(sh("echo 1 > a"), say("all done"));
		await tui.submit("please edit");
		await tui.shows("1 file changed");
		await tui.submit("/fork");
		await tui.shows("Fork from Message");
		tui.type(KEYS.enter);
		await tui.shows("Put the files back as they were there?");
		tui.type(KEYS.enter);
		await tui.shows("Files put back a (reverted).");
		expect(box.read("a")).toBe("0\n");
	});
});
