/** The patch cases on a file system that ignores letter case, as macOS's and Windows' do: NTFS in an image file. */
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import fixture from "../fixtures/patch-cases.json";
import { available, sandbox } from "../support/index.ts";
import { patchOf, plant, toBytes, tree, update } from "./tree.ts";

const mayMount = process.getuid?.() === 0 && fs.existsSync("/dev/fuse");

describe.skipIf(!(available("lowntfs-3g") && mayMount))(
	"where letter case is ignored (needs root and /dev/fuse)",
	() => {
		let box;
		let pi;
		let image;
		const must = async (...argv) => expect(await box.run(argv)).toMatchObject({ code: 0 });

		beforeAll(async () => {
			box = await sandbox();
			image = join(box.root, "ntfs.img");
			fs.writeFileSync(image, "");
			fs.truncateSync(image, 16 * 2 ** 20);
			await must("mkntfs", "--force", "--fast", "--quiet", image);
			await must("lowntfs-3g", "-o", "ignore_case", image, box.cwd);
			pi = await box.rpc();
		});
		afterAll(async () => {
			await pi?.close();
			await box.run(["umount", "--lazy", box.cwd]);
			await box[Symbol.asyncDispose]();
		});

		/** The driver lists every name in lower case, so the stored spelling is read from the image. */
		async function storedNames() {
			await must("sync", box.cwd);
			return (await box.run(["ntfsls", "--force", image])).stdout.trim().split("\n").sort();
		}

		test("the patch cases give the same files", async () => {
			for (const { name, patch, expect: wanted, ...layout } of fixture) {
				plant(box.cwd, layout);
				const output = await pi.tool("apply_patch", patch);
				const files = Object.entries(wanted.files).filter(([, content]) => content !== null);
				const expected = [
					...files.map(([path, content]) => [path.toLowerCase(), toBytes(content).toString("latin1")]),
					...Object.entries(wanted.symlinks ?? {}).map(([path, target]) => [path.toLowerCase(), `-> ${target}`]),
				];
				expect([name, output.startsWith("Exit code: 0"), tree(box.cwd)]).toEqual([
					name,
					wanted.ok,
					Object.fromEntries(expected),
				]);
			}
		});

		test.each([
			["a move", update("Button.tsx", "*** Move to: button.tsx", "-1", "+2")],
			["a delete and an add", patchOf("*** Delete File: Button.tsx", "*** Add File: button.tsx", "+2")],
			[
				"a bare move and an update",
				update("Button.tsx", "*** Move to: button.tsx", "*** Update File: BUTTON.tsx", "-1", "+2"),
			],
		])("%s that changes only case renames the file, and can be undone and redone", async (_name, patch) => {
			plant(box.cwd, { files: { "Button.tsx": "1\n" } });
			const state = async () => [await storedNames(), box.read("button.tsx")];
			expect(await pi.tool("apply_patch", patch)).toContain("Success.");
			expect(await state()).toEqual([["button.tsx"], "2\n"]);
			await pi.command("/codex undo yes");
			expect(await state()).toEqual([["Button.tsx"], "1\n"]);
			await pi.command("/codex redo yes");
			expect(await state()).toEqual([["button.tsx"], "2\n"]);
		});

		test("two spellings of a file are one path, and two new ones are refused whole", async () => {
			plant(box.cwd, { files: { "Src/Main.c": "1\n" } });
			await pi.tool("apply_patch", update("Src/Main.c", "+2", "*** Update File: src/main.C", "+3"));
			expect(await pi.tool("apply_patch", patchOf("*** Add File: new", "+1", "*** Add File: NEW", "+2"))).toContain(
				"No file was changed",
			);
			expect(tree(box.cwd)).toEqual({ "src/main.c": "1\n2\n3\n" });
		});

		test.skipIf(!available("git"))(
			"undo takes a command back, and never deletes a file that it only respelled",
			async () => {
				plant(box.cwd, { files: { "Notes.txt": "1\n", other: "1\n" } });
				await pi.tool("exec_command", { cmd: "mv Notes.txt t && mv t notes.txt && echo 2 > OTHER" });
				await pi.command("/codex undo run yes");
				expect(tree(box.cwd)).toEqual({ "notes.txt": "1\n", other: "1\n" });
			},
		);
	},
);
