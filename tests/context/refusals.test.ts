/** Whatever the server refuses or leaves out, the session keeps its context and goes on. */
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { removeOlderImages } from "../../src/context/compaction/images.ts";
import { PNG } from "../code-mode/support.ts";
import { call, say } from "../support/index.ts";
import { checkpointsIn, rig, text, userTexts, using } from "./rig.ts";

const onlyReasoning = () => ({ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "thoughts" });
const picture = (kilobytes) => ({
	type: "image",
	mimeType: "image/png",
	data: Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(kilobytes * 750)]).toString("base64"),
});
const lastText = async (pi) => (await pi.send("get_last_assistant_text")).text;
const imageCount = (request) => text(request).match(/input_image/g)?.length ?? 0;

test("a summary that is only reasoning fails the compaction, by hand or automatically, on any route", async () => {
	await using box = await rig();
	const pi = await box.start();
	const answer = box.defaults.summary;
	box.defaults.summary = onlyReasoning;
	await pi.turn("never touch vendor");
	await pi.turn("second");
	await expect(pi.send("compact")).rejects.toThrow("held no summary");
	await pi.turn("third", using(260_000, say("full")));
	expect(box.sent("summary")).toHaveLength(2);
	expect(userTexts(await pi.turn("fourth"))).toEqual(["never touch vendor", "second", "third", "fourth"]);

	await pi.configure({ continuity: "notes-and-compaction" });
	await expect(pi.send("compact")).rejects.toThrow("cancelled");
	await pi.configure({});
	await pi.switchTo("other/plain");
	await expect(pi.send("compact")).rejects.toThrow("held no summary");
	expect((await pi.probe("branch")).filter(({ type }) => type === "compaction")).toEqual([]);
	box.defaults.summary = answer;
	expect((await pi.send("compact")).summary).toContain("summary-");
});

test.each(["normal", "code"])(
	"a summary lists the files that were read and patched (%s mode)",
	async (executionMode) => {
		const files = { "a.txt": "a\n", "sub/b.txt": "b\n", "old.txt": "old\n" };
		await using box = await rig({}, { settings: { executionMode }, files });
		const pi = await box.start();
		const use = (name, input) =>
			executionMode === "code" ? call("exec", `await tools.${name}(${JSON.stringify(input)})`) : call(name, input);
		const patch = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
		await pi.turn(
			"work",
			use("exec_command", { cmd: "cat a.txt" }),
			use("exec_command", { cmd: "sed -n 1,5p b.txt", workdir: "sub" }),
			use(
				"apply_patch",
				patch("*** Update File: a.txt", "@@", "-a", "+A", "*** Update File: old.txt", "*** Move to: new.txt"),
			),
			use("apply_patch", patch("*** Update File: missing.txt", "@@", "-a", "+A")),
			use("exec_command", { cmd: `apply_patch <<'EOF'\n${patch("*** Add File: shell.txt", "+s")}\nEOF` }),
		);
		const lists = { readFiles: ["sub/b.txt"], modifiedFiles: ["a.txt", "new.txt", "old.txt", "shell.txt"] };
		const first = await pi.send("compact");
		expect(first.details).toEqual(lists);
		expect(first.summary).toContain("<read-files>\nsub/b.txt\n</read-files>");

		// A summary that we write ourselves carries the lists on.
		await pi.configure({ continuity: "notes-and-compaction" });
		await pi.turn("more");
		expect((await pi.send("compact")).details).toEqual(lists);

		await pi.configure({ method: "both" });
		for (const prompt of ["beside a checkpoint", "and beside the next"]) {
			await pi.turn(prompt);
			expect((await pi.send("compact")).summary).toContain("<read-files>\nsub/b.txt\n</read-files>");
		}
	},
);

test.each([
	["refuses the trigger", "v2", (box) => box.backend.lacks.add("compaction_trigger")],
	["refuses the trigger", "both", (box) => box.backend.lacks.add("compaction_trigger")],
	["ignores the trigger", "v2", (box) => box.script.compaction.push(say("an ordinary reply"))],
])(
	"when the server %s, %s falls back to a Pi summary, says so once, and asks again only later",
	async (_how, method, breakIt) => {
		await using box = await rig({ method });
		const pi = await box.start();
		breakIt(box);
		await pi.turn("first", using(260_000, say("full")));
		expect(text(await pi.turn("second"))).toContain("summary-1");
		const attempts = () => box.backend.declined.length + box.sent("compaction").length;
		const before = attempts();
		await pi.send("compact");
		expect(attempts()).toBe(before);
		expect(pi.notices.filter((notice) => /refused|compaction/i.test(notice))).toHaveLength(1);
		expect(checkpointsIn(await pi.turn("third"))).toEqual([]);

		box.backend.lacks.clear();
		await pi.probe("skip-minutes", 11);
		await pi.send("compact");
		expect(checkpointsIn(await pi.turn("fourth"))).toHaveLength(1);
	},
);

test.each([
	["in a session too small to compact", {}, { compaction: {} }],
	["with V2", { method: "v2" }, {}],
	["while automatic compaction is off", {}, { compaction: { enabled: false } }],
])("a 413 costs old images, and the turn is answered, %s", async (name, compaction, piSettings) => {
	await using box = await rig(compaction, { piSettings: { images: { autoResize: false }, ...piSettings } });
	let pi = await box.start();
	box.backend.maxBodyBytes = 1_000_000;
	for (const round of [1, 2, 3]) {
		box.script.turn.push(say(`seen ${round}`));
		await pi.prompt(`picture ${round}`, { images: [picture(400)] });
		expect(await lastText(pi)).toBe(`seen ${round}`);
	}
	if (name !== "with V2")
		expect([imageCount(box.last), userTexts(box.last)[0]]).toEqual([1, expect.stringContaining("was removed")]);

	box.script.turn.push(say("too large to see"));
	await pi.prompt("one huge picture", { images: [picture(1200)] });
	expect([await lastText(pi), imageCount(box.last)]).toEqual(["too large to see", 0]);
	expect(text(box.last)).toContain("one huge picture");
	await pi.close();
	pi = await box.start(["--continue"]);
	const declined = box.backend.declined.length;
	await pi.turn("after a resume");
	expect(box.backend.declined).toHaveLength(declined);
});

test.each(["pi", "v2"])(
	"a 413 for text, far below the context window, compacts until the turn fits (%s)",
	async (method) => {
		await using box = await rig({ method }, { piSettings: { compaction: {} } });
		const pi = await box.start();
		box.backend.maxBodyBytes = 70_000;
		for (const [round, words] of [6000, 6000, 6000, 30_000].entries()) {
			await pi.turn(`request ${round} ${"word ".repeat(words)}`, say(`answer ${round}`));
			expect(await lastText(pi)).toBe(`answer ${round}`);
		}

		// A limit that nothing can meet ends the run, and does not loop.
		box.backend.maxBodyBytes = 100;
		const declined = box.backend.declined.length;
		await pi.prompt("hopeless");
		expect(box.backend.declined.length - declined).toBeLessThan(30);
	},
);

test("removing images always makes progress, oldest first, and keeps all else", async () => {
	const messages = fc.array(fc.array(fc.option(fc.nat(50)), { maxLength: 4 }), { maxLength: 6 });
	const property = fc.property(messages, (sizes) => {
		const toPart = (size) =>
			size === null ? { type: "text", text: "kept" } : { type: "image", data: "x".repeat(size) };
		const context = sizes.map((parts, id) => ({
			sourceEntry: { id },
			messages: [{ role: "user", content: parts.map(toPart) }],
		}));
		const parts = () => context.flatMap(({ messages: [message] }) => message.content);
		const images = () => parts().filter(({ type }) => type === "image");
		while (images().length > 0) {
			const before = images();
			const { edits, count } = removeOlderImages(context);
			for (const { targetId, replacement } of edits) context[targetId].messages[0].content = replacement.content;
			expect(count).toBeGreaterThan(0);
			expect(images()).toEqual(before.slice(count));
			if (before.length > 1) expect(images().at(-1)).toBe(before.at(-1));
		}
		expect(removeOlderImages(context).count).toBe(0);
		expect(parts().map(({ text }) => text === "kept")).toEqual(sizes.flat().map((size) => size === null));
	});
	await fc.assert(property, { seed: 1 });
});
