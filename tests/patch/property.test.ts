import { expect, test } from "bun:test";
import { structuredPatch } from "diff";
import * as fc from "fast-check";
import { editBytes } from "../../src/patch/edit.ts";
import { PatchError } from "../../src/patch/errors.ts";
import { editsBetween } from "../../src/patch/line-edits.ts";
import { Lines } from "../../src/patch/lines.ts";
import { mergeBytes } from "../../src/patch/merge.ts";
import { parsePatch } from "../../src/patch/parse.ts";
import { decodeRecord, encodeRecord } from "../../src/patch/record.ts";
import { rewritten, sharedEdges } from "../../src/patch/rewrite.ts";
import { EXACT, findBlock } from "../../src/patch/search.ts";
import { perform, revert } from "../../src/patch/steps.ts";
import { patchOf, scratch, update } from "./tree.ts";

const RUNS = { seed: 7, numRuns: 400 };
const text = fc.oneof(
	fc.constantFrom("", " ", "}", "\treturn;", "@@", "*** End Patch", "*** Add File: x", "+", "-", "é 🧵", "$&"),
	fc.string({ maxLength: 8 }),
);
function apply(bytes, lines) {
	const { rewrite, notes } = editBytes(bytes, parsePatch(update("f", ...lines))[0].hunks, "f");
	return { bytes: rewritten(rewrite), notes };
}

test("a generated diff turns one file into the other, or is flagged as ambiguous", async () => {
	const line = fc.record({ text, fate: fc.constantFrom("keep", "keep", "keep", "keep", "drop", "new") });
	const shape = { eol: fc.constantFrom("\n", "\r\n"), bom: fc.constantFrom("", "\ufeff"), terminated: fc.boolean() };
	let applied = 0;
	await fc.assert(
		fc.property(fc.array(line, { maxLength: 60, size: "max" }), fc.record(shape), (lines, { eol, bom, terminated }) => {
			const side = (skip) => ["first", ...lines.filter(({ fate }) => fate !== skip).map((at) => at.text), "last"];
			const [old, next] = [side("new"), side("drop")];
			const { hunks } = structuredPatch("f", "f", `${old.join("\n")}\n`, `${next.join("\n")}\n`, "", "", {
				context: 3,
			});
			fc.pre(hunks.length > 0);
			const file = (content) => Buffer.from(bom + content.join(eol) + (terminated ? eol : ""));
			const { bytes, notes } = apply(
				file(old),
				hunks.flatMap((hunk) => ["@@", ...hunk.lines]),
			);
			if (notes.length > 0) return;
			expect(bytes).toEqual(file(next));
			applied++;
		}),
		RUNS,
	);
	expect(applied).toBeGreaterThan(RUNS.numRuns * 0.9);
});

test("every byte outside the changed line survives, whatever the bytes are", async () => {
	const junk = fc.uint8Array({ maxLength: 200 });
	await fc.assert(
		fc.property(junk, junk, (head, tail) => {
			const file = (middle) => Buffer.concat([Buffer.from("#"), head, Buffer.from(`\n${middle}\n`), tail]);
			expect(apply(file("the old line"), ["-the old line", "+new"]).bytes).toEqual(file("new"));
		}),
		RUNS,
	);
});

test("the skipping search finds what a plain one does", async () => {
	const lines = (minLength, maxLength) =>
		fc.array(fc.constantFrom("a", "aa", "b", ""), { minLength, maxLength, size: "max" });
	await fc.assert(
		fc.property(lines(0, 40), lines(1, 4), (content, block) => {
			const file = new Lines(Buffer.from(content.map((line) => `${line}\n`).join("")));
			const plain = content.flatMap((_, at) =>
				block.every((line, index) => content[at + index] === line) ? at + 1 : [],
			);
			expect([...findBlock(file, block, 0, EXACT)].map(({ start }) => file.numberAt(start))).toEqual(plain);
		}),
		RUNS,
	);
});

test("shared edges are exact across block boundaries", async () => {
	const length = fc.oneof(fc.nat(600), fc.integer({ min: 65_000, max: 70_000 }));
	await fc.assert(
		fc.property(length, length, (head, tail) => {
			const file = (middle) => Buffer.from("h".repeat(head) + middle + "t".repeat(tail));
			expect(sharedEdges(file("a"), file("bb"))).toEqual([head, tail]);
		}),
		RUNS,
	);
});

test("a patch that is cut off anywhere never parses", () => {
	const whole = patchOf("*** Add File: a", "+*** End Patch", "*** Update File: b", "@@ f", " x", "-y", "+z");
	for (let length = 0; length < whole.length; length++)
		expect(() => parsePatch(whole.slice(0, length))).toThrow(PatchError);
});

test("edits to different lines merge", async () => {
	await fc.assert(
		fc.property(fc.array(fc.constantFrom("", "ours", "theirs"), { maxLength: 30 }), (owners) => {
			const version = (...sides) =>
				Buffer.from(owners.map((owner, at) => `${at}${sides.includes(owner) ? owner : ""}\n`).join(""));
			expect(mergeBytes(version(), version("ours"), version("theirs"))).toEqual(version("ours", "theirs"));
		}),
		RUNS,
	);
});

test("the edits between two long, much changed versions turn one into the other", async () => {
	const version = fc.array(fc.nat(600).map(String), { minLength: 900, maxLength: 1_200 });
	await fc.assert(
		fc.property(version, version, (old, next) => {
			const edits = editsBetween(old, next);
			const rebuilt = edits.reduceRight(
				(lines, edit) => lines.toSpliced(edit.start, edit.end - edit.start, ...edit.lines),
				old,
			);
			expect(rebuilt).toEqual(next);
		}),
		{ ...RUNS, numRuns: 5 },
	);
});

const path = fc.constantFrom("a", "b", "d/c", "n", "n/e", "a/f", "link");
const section = fc.oneof(
	path.map((at) => [`*** Add File: ${at}`, "+added"]),
	path.map((at) => [`*** Delete File: ${at}`]),
	path.map((at) => [`*** Update File: ${at}`, "+appended"]),
	fc
		.tuple(path, path, fc.subarray(["+moved"]))
		.map(([from, to, body]) => [`*** Update File: ${from}`, `*** Move to: ${to}`, ...body]),
);
const mixes = fc.array(section, { minLength: 1, maxLength: 4 });
const layout = { files: { a: "1\n", b: "", "d/c": "3", t: "4\n" }, symlinks: { link: "t" } };

test("any mix of sections changes everything or nothing, and undo brings the tree back", async () => {
	let undone = 0;
	await fc.assert(
		fc.asyncProperty(mixes, async (sections) => {
			using dir = scratch(layout);
			const before = dir.tree();
			const { id } = await dir.apply(patchOf(...sections.flat())).catch((error) => {
				expect(error.message).toMatch(
					/^apply_patch verification failed: |Failed to write file .*\n(Is|Not) a directory/,
				);
				return {};
			});
			if (id) undone += Number(Boolean(await dir.undo(id)));
			expect(dir.tree()).toEqual(before);
		}),
		RUNS,
	);
	expect(undone).toBeGreaterThan(RUNS.numRuns / 10);
});

test("recovery brings a file back from a write that was cut at any byte", async () => {
	const fate = fc.constantFrom(" ", " ", "-", "+");
	await fc.assert(
		fc.property(fc.array(fate, { minLength: 1, maxLength: 30 }), fc.nat(), (signs, cut) => {
			const lines = [" first", ...signs.map((sign, at) => `${sign}${at}${"x".repeat(at % 3)}`)];
			const old = lines.flatMap((line) => (line[0] === "+" ? [] : `${line.slice(1)}\n`)).join("");
			const { rewrite } = editBytes(Buffer.from(old), parsePatch(update("f", ...lines))[0].hunks, "f");
			const next = rewritten(rewrite).toString();
			const written = cut % (next.length + 1);
			using dir = scratch({ files: { f: next.slice(0, written) + old.slice(written) } });
			const record = Buffer.concat(encodeRecord([{ op: "write", path: `${dir.cwd}/f`, ...rewrite }]));
			expect([revert(decodeRecord(record).steps, "id"), dir.tree()]).toEqual([[], { f: old }]);
		}),
		RUNS,
	);
});

test("recovery brings the tree back from a crash before any step", async () => {
	await fc.assert(
		fc.asyncProperty(mixes, fc.nat(), async (sections, when) => {
			using dir = scratch(layout);
			const before = dir.tree();
			let planned = [];
			dir.journal.commit = (steps) => {
				planned = steps;
			};
			await dir.apply(patchOf(...sections.flat())).catch(() => {});
			const crash = (step) => {
				if (step === planned[when % (planned.length + 1)]) throw new Error("crash");
			};
			await Promise.try(perform, planned, "id", crash).catch(({ message }) => expect(message).toBe("crash"));
			expect(revert(decodeRecord(Buffer.concat(encodeRecord(planned))).steps, "id")).toEqual([]);
			expect(dir.tree()).toEqual(before);
		}),
		RUNS,
	);
});
