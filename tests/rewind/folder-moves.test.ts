/** Undoing the move of a folder that holds more than the snapshots do. */
import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { available } from "../support/index.ts";
import { COMMIT, git, patch, project, run, sh, stateOf } from "./support.ts";

const app = (name) => `
	mkdir -p ${name}/src ${name}/node_modules/dep
	echo ${name} | tee ${name}/src/main ${name}/.env ${name}/src/x.log >${name}/node_modules/dep/index
	ln -s nowhere ${name}/link.log`;
const START = `printf '.env\\nnode_modules\\n*.log\\n*.bak\\n/app/local\\n' >.gitignore; ${app("app")}; ${app("next")}
	mkdir app/local; echo mine >app/local/notes; echo top >notes`;
const editDependency = (folder) => patch(`*** Update File: ${folder}/node_modules/dep/index`, "@@", "-app", "+patched");

describe.skipIf(!available("git"))("undo of a moved folder", () => {
	test("puts its ignored files back, and redo moves them again", async () => {
		await using box = await project(START);
		const before = stateOf(box.cwd);
		const runs = {
			"a rename": [sh("mv app web")],
			"a move into a new folder, with an edit": [
				sh("mkdir -p apps/a; mv app apps/a/web; echo more >>apps/a/web/src/main"),
			],
			"two renames": [sh("mv app web"), sh("mv web site")],
			"a rename and back": [sh("mv next web; touch new"), sh("mv web next")],
			"a replacement": [sh("mv app old; mv next app")],
			"two renames by way of a deleted file's name": [sh("rm notes; mv app notes"), sh("mv notes web")],
			"the same, with that file put back": [sh("mv notes n; mv app notes"), sh("mv notes web; mv n notes")],
			"a swap": [sh("mv app t; mv next app; mv t next")],
			"a copy and a deletion": [sh("cp -a app web; rm -r app")],
			"a move of its entries": [sh("mkdir web; mv app/* web")],
			"a move of everything": [sh("mkdir .t; mv * .t; mv .t packages")],
			"a patch in an ignored folder first": [editDependency("app"), sh("mv app web")],
			"such a patch afterwards": [sh("mv app web"), editDependency("web"), sh("mv web site")],
			"an edit of a file that is no longer ignored": [sh("mv app web"), sh("echo more >>web/local/notes")],
		};
		for (const [name, steps] of Object.entries(runs)) {
			await run(box, box.pi, ...steps);
			const after = stateOf(box.cwd);
			expect(after, name).not.toEqual(before);
			expect(await box.undo(), name).not.toMatch(/not put back|Not covered|Conflict/);
			expect(stateOf(box.cwd), name).toEqual(before);
			await box.pi.command("/codex redo yes");
			expect(stateOf(box.cwd), name).toEqual(after);
			await box.undo();
			expect(stateOf(box.cwd), name).toEqual(before);
		}
	});

	test("brings back a nested repository and a large file, and shows the moves", async () => {
		await using box = await project(`${START}; (cd app; ${COMMIT}); head -c 11000000 /dev/zero >app/video`);
		expect(await run(box, box.pi, sh("mv app web"))).toMatch(/files changed, \+0 -0$/m);
		const diff = await box.pi.command("/codex diff");
		for (const name of [".git/", "video", "src/main"]) expect(diff).toContain(`move app/${name} -> web/${name}`);
		expect(await box.undo()).not.toContain("Not covered");
		expect(git(join(box.cwd, "app"), "status", "--short")).toBe("?? video\n");
		expect(existsSync(join(box.cwd, "web"))).toBe(false);
	});

	test("takes ignored files back from under an ignored name", async () => {
		await using box = await project(START);
		const { content } = stateOf(box.cwd);
		await run(box, box.pi, sh("mv app app.bak"));
		await box.undo();
		expect(stateOf(box.cwd).content).toMatchObject(content);
	});

	test("keeps what the user did to ignored files since", async () => {
		await using box = await project(START);
		await run(box, box.pi, sh("mv app web"));
		box.write({ "web/.env": "edited\n", "web/node_modules/new": "new\n", "app/src/x.log": "another\n" });
		expect(await box.undo()).toContain("app/src/x.log exists again, so web/src/x.log cannot move back");
		await box.pi.command("/codex undo run rest yes");
		expect(stateOf(box.cwd).content).toMatchObject({
			"app/.env": "edited\n",
			"app/node_modules/new": "new\n",
			"app/src/x.log": "another\n",
			"web/src/x.log": "app\n",
		});
	});

	test("takes a file back with the edit that the user made at its new place", async () => {
		await using box = await project(START);
		const { content } = stateOf(box.cwd);
		await run(box, box.pi, sh("mv app web"));
		box.write({ "web/src/main": "edited\n" });
		await box.undo();
		expect(stateOf(box.cwd).content).toEqual({ ...content, "app/src/main": "edited\n" });
	});

	test("says which ignored files were deleted or written, and undoes the rest", async () => {
		await using box = await project(START);
		await run(box, box.pi, sh("mv app web; echo other >web/.env"), sh("rm -r web/node_modules"));
		const told = await box.undo();
		expect(told).toContain("are not put back: web/node_modules.");
		expect(told).toContain("move back as they are now: app/.env.");
		expect([box.read("app/.env"), box.read("app/src/main")]).toEqual(["other\n", "app\n"]);
	});

	test("names the first and last place of what moved twice, and copies no large file", async () => {
		await using box = await project(`${START}; truncate -s 300M app/model; echo same | tee app/twin >app/src/twin`);
		await run(box, box.pi, sh("mv app web"), sh("mv web site"));
		const [diff, told] = [await box.pi.command("/codex diff"), await box.undo()];
		expect(diff).toContain("move app/local/notes -> site/local/notes");
		expect(told).toContain("app/local/notes (moved back from site/local/notes)");
		expect(diff).toContain("move app/twin -> site/twin");
		expect(told).toContain("app/src/twin (moved back from site/src/twin)");
		expect(told).not.toContain("web/");
		expect(existsSync(join(box.cwd, "app/model"))).toBe(true);
	});

	test("leaves alone a folder that the user renamed between calls", async () => {
		await using box = await project(START);
		await run(box, box.pi, sh("touch a"), () => Bun.spawnSync(["mv", "app", "web"], { cwd: box.cwd }), sh("touch b"));
		await box.undo();
		expect(Object.keys(stateOf(box.cwd).content).filter((path) => /^(a|b|app\/.*)$/.test(path))).toEqual([]);
	});

	test("covers a folder with more than one record can hold", async () => {
		await using box = await project("mkdir app; for n in 1 2 3 4 5 6 7 8; do yes $n | head -c 9000000 >app/$n; done");
		await run(box, box.pi, sh("mv app web"));
		expect(await box.undo()).not.toContain("Not covered");
		expect((await box.run(["sh", "-c", "ls; ls app | wc -l"])).stdout).toMatch(/^app\n *8\n$/);
	});
});
