/**
 * Random patches, commands and edits by the user, followed by undo and redo. Each file has lines of the agent's and
 * lines of the user's, and every line that the user writes is unique, so a lost one cannot go unnoticed.
 */
import { describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { plant, tree } from "../patch/tree.ts";
import { available, sandbox } from "../support/index.ts";
import { patch, run, sh, stateOf } from "./support.ts";

const NAMES = ["a", "b", "d/c", "d/e/f", "n"];
const name = fc.constantFrom(...NAMES);
const action = fc.record({
	kind: fc.constantFrom(
		...["patch edit", "patch add", "patch delete", "patch move", "patch in command"],
		...["sed", "append", "create", "rm", "mv", "chmod", "link", "rm folder", "mv folder"],
		...["user edit", "user edit", "user edit", "user create"],
	),
	path: name,
	other: name,
});
const content = (label) => `${label}\nagent line\n-\n-\n-\nend\n`;

function stepFor({ kind, path, other }, serial, box, userLines) {
	const mkdir = "mkdir -p d/e";
	const userWrites = (file, text) => {
		box.write({ [file]: text });
		userLines.add(`user ${serial}.`);
	};
	const isFile = () => fs.lstatSync(join(box.cwd, path), { throwIfNoEntry: false })?.isFile();
	const edit = [`*** Update File: ${path}`, "@@ agent line", `+agent ${serial}`];
	return {
		"patch edit": patch(...edit),
		"patch add": patch(
			`*** Add File: ${path}`,
			...content(serial)
				.split("\n", 6)
				.map((line) => `+${line}`),
		),
		"patch delete": patch(`*** Delete File: ${path}`),
		"patch move": patch(`*** Update File: ${path}`, `*** Move to: ${other}`),
		"patch in command": sh(
			`echo ${serial} >> ${other}; apply_patch <<'E'\n*** Begin Patch\n${edit.join("\n")}\n*** End Patch\nE\n`,
		),
		sed: sh(`sed -i '2a agent ${serial}' ${path}`),
		append: sh(`echo agent ${serial} >> ${path}`),
		create: sh(`${mkdir}; printf '${content(serial)}' > ${path}`),
		rm: sh(`rm ${path}`),
		mv: sh(`${mkdir}; mv ${path} ${other}`),
		chmod: sh(`chmod 700 ${path}`),
		link: sh(`ln -sfn ${other} link`),
		"rm folder": sh("find d -name '*.log' | grep -q . || rm -r d"),
		"mv folder": sh(`mv ${other === "a" ? "d/e" : "d"} moved${serial}`),
		"user edit": () => isFile() && userWrites(path, `user ${serial}.\n${box.read(path)}`),
		"user create": () => userWrites(`d/mine${serial}`, `user ${serial}.\n`),
	}[kind];
}

describe.skipIf(!available("git"))("random runs", () => {
	test("undo loses no byte of the user's, and redo brings back all that undo took", async () => {
		await using box = await sandbox();
		const pi = await box.rpc();
		let [serial, exact, merged] = [0, 0, 0];
		const actions = (maxLength) => fc.array(action, { maxLength, size: "max" });
		await fc.assert(
			fc.asyncProperty(actions(7), actions(2), async (during, afterwards) => {
				await pi.send("new_session");
				const files = Object.fromEntries(NAMES.slice(0, 4).map((each) => [each, content(each)]));
				const ignored = serial % 2 === 0 && { ".gitignore": "*.log\n", "d/e/x.log": "x\n", "d/all.log/y": "y\n" };
				plant(box.cwd, { files: { ...files, ...ignored } });
				const [start, userLines] = [stateOf(box.cwd), new Set()];
				const stepsFor = (list) => list.map((each) => stepFor(each, ++serial, box, userLines));
				const userLinesOnDisk = () => [...userLines].filter((line) => JSON.stringify(tree(box.cwd)).includes(line));

				await run(box, pi, ...stepsFor(during));
				for (const edit of stepsFor(afterwards.filter(({ kind }) => kind.startsWith("user")))) edit();
				const [beforeUndo, present] = [stateOf(box.cwd), userLinesOnDisk()];

				const told = await pi.command("/codex undo run rest yes");
				expect(told).not.toMatch(/fail|not ready/i);
				expect(userLinesOnDisk()).toEqual(expect.arrayContaining(present));
				if (userLines.size === 0) {
					expect(stateOf(box.cwd)).toEqual(start);
					exact++;
				} else if (!told.includes("Conflict")) {
					// With nothing in the way, the agent's lines are all gone, and even the user's that it deleted are back.
					expect(JSON.stringify(tree(box.cwd))).not.toMatch(/agent \d/);
					expect(userLinesOnDisk()).toEqual([...userLines]);
					merged++;
				}

				await pi.command("/codex redo yes");
				expect(stateOf(box.cwd)).toEqual(beforeUndo);
			}),
			{ seed: 16, numRuns: 25, endOnFailure: true },
		);
		expect(Math.min(exact, merged)).toBeGreaterThan(3);
	});
});
