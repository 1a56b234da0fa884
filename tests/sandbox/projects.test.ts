/** Projects of other shapes, and the sandbox beside other Pis. */
import { describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { call, textOf, toolOutputs, until } from "../support/index.ts";
import { confinedBox, ESCALATED, HAS_SANDBOX, modelOf, patch, tryWrites, USERS, userOf, written } from "./support.ts";

const user = USERS.at(-1);
const COMMIT = "echo a > a && git add a && git commit -qm inside && git log -1 --format=subject:%s";

describe.skipIf(!HAS_SANDBOX)("the sandbox", () => {
	test("lets a linked worktree commit, and protects the main repository's hooks and every pointer to them", async () => {
		await using box = await confinedBox({ user });
		await box.sh(`git init -q ../main; cd ../main; git commit -q --allow-empty -m first; git worktree add -q ../project
			git config core.hooksPath .husky/_; git config include.path ../../project/shared.gitconfig`);
		const model = modelOf(await box.rpc());
		const main = ["file", ".git/hooks/a", ".git/config", ".git/worktrees/project/commondir"].map(
			(path) => `../main/${path}`,
		);
		const output = await model.run(
			`${tryWrites([...main, ".git", ".husky/_/pre-commit", "shared.gitconfig"])}; ${COMMIT}`,
		);
		expect(written(output)).toEqual([]);
		expect(output).toContain("subject:inside");
	});

	test("lets a subfolder of a repository commit, with linked hooks and a submodule protected", async () => {
		await using box = await confinedBox({ user, files: { "app/hooks/a": "" }, policy: { writableRoots: ["out"] } });
		await box.sh(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m first
			git init -q; echo /app/out >> .git/info/exclude; git add .; git -c protocol.file.allow=always submodule -q add ../lib app/lib
			rm -r .git/hooks; ln -s ../app/hooks .git/hooks; ln -s ../../outside app/out`);
		box.cwd = join(box.cwd, "app");
		const pi = await box.rpc();
		const model = modelOf(pi);
		const forbidden = [
			".git/hooks/a",
			".git/config",
			"../file",
			"hooks/a",
			"out/a",
			"../.git/modules/app/lib/config",
			"../.git/modules/app/lib/hooks/a",
		];
		const output = await model.run(`${tryWrites(forbidden)}; rm ../.git/hooks; (cd lib && ${COMMIT}); ${COMMIT}`);
		expect(written(output)).toEqual([]);
		expect(output).toMatch(/resource busy\nsubject:inside\nsubject:inside/);

		const newRepository = ["rm .git", "git init -q", "test -e .git"].map((step) => `${step} && echo wrote ${step}`);
		expect(written(await model.run(newRepository.join("; ")))).toEqual([]);
		const stash = "echo b > b; git stash push -qu b && git clean -qfd && git stash pop -q && echo restored: $(cat b)";
		expect(await model.run(stash)).toContain("restored: b");
		expect(await box.sh("git status -s --ignore-submodules")).toBe("?? b\n");
		await model.run("echo c > a");
		await pi.command("/codex undo run yes");
		expect(box.read("a")).toBe("a\n");
		await pi.close();
		expect(readdirSync(box.cwd).sort()).toEqual(["a", "b", "hooks", "lib", "out"]);
	});

	test("leaves a bare repository bare, and protects it from its own folder and from a worktree", async () => {
		await using box = await confinedBox({ user });
		await box.sh(`git init -q ../origin; git -C ../origin commit -q --allow-empty -m first
			git clone -q --bare ../origin .bare; echo "gitdir: .bare" > .git; git worktree add -q topic`);
		const [top, bare] = [box.cwd, join(box.cwd, ".bare")];
		for (box.cwd of [top, join(top, "topic")]) {
			const pi = await box.rpc();
			const commit = `cd ${top}/topic; git commit -q --allow-empty -m inside && echo committed`;
			const output = await modelOf(pi).run(
				`${tryWrites([`${bare}/hooks/a`, `${bare}/config`])}; ${commit}; echo elsewhere > ${bare}/commondir`,
			);
			expect(written(output)).toEqual([]);
			expect(output).toContain("committed");
			await until(() => !box.has(`${bare}/commondir`));
			expect(await box.sh(`git -C ${top} rev-parse --is-bare-repository`)).toBe("true\n");
			await pi.close();
		}
	});

	test("protects the scripts that hooks and extensions link to, and those that husky starts", async () => {
		await using box = await confinedBox({ user });
		await box.sh(`git init -q; mkdir -p scripts .husky/_ .pi/extensions; touch scripts/hook scripts/tool.js .husky/pre-push
			ln -s ../../scripts/hook .git/hooks/pre-commit; ln -s ../../scripts/tool.js .pi/extensions/tool.js
			ln -s .. .pi/whole-project; git config core.hooksPath .husky/_`);
		const paths = ["scripts/hook", "scripts/tool.js", ".husky/pre-push", "scripts/other"];
		expect(written(await modelOf(await box.rpc()).run(tryWrites(paths)))).toEqual(["scripts/other"]);
	});

	test("does not follow a .git file to a repository that does not know of it", async () => {
		await using box = await confinedBox({ user, files: { ".git": "gitdir: ../outside/.git\n" } });
		await box.sh("git init -q ../outside");
		expect(written(await modelOf(await box.rpc()).run(tryWrites(["a", "../outside/.git/HEAD"])))).toEqual(["a"]);
	});

	test("gives a command nothing for breaking the repository", async () => {
		await using box = await confinedBox({ user });
		await box.sh("git init -q ..; git init -q; git config core.hooksPath hooks");
		const pi = await box.rpc();
		const model = modelOf(pi);
		userOf(pi);
		await model.run("echo broken > .git/HEAD");
		expect(await model.tool("apply_patch", patch("*** Add File: hooks/a", "+x"))).toContain("declined");
		await model.run("rm .git/HEAD");
		const forbidden = ["hooks/a", ".git/hooks/a", ".git/config", "../.git/HEAD"];
		expect(written(await model.run(tryWrites(forbidden)))).toEqual([]);
	});

	test("keeps a patch inside while a command swaps its folder for a link", async () => {
		const swap = `const fs = require("fs"); fs.mkdirSync("folder"); fs.symlinkSync("../outside", "link");
			for (;;) for (const name of ["folder", "link"]) try { fs.renameSync(name, "a"); Bun.sleepSync(1); fs.renameSync("a", name); }
			catch { fs.renameSync("a", "made-by-a-patch-" + Math.random()); }`;
		await using box = await confinedBox({ user, files: { "swap.js": swap } });
		const pi = await box.rpc();
		const model = modelOf(pi);
		const { asked } = userOf(pi);
		const apply = `printf '${patch("*** Add File: a/file-%s", "+x")}' $n | apply_patch`;
		await model.run(`bun swap.js & until [ -e a ]; do :; done; for n in $(seq 40); do ${apply}; done; kill $!`);
		expect(asked.length).toBeGreaterThan(0);
		expect(readdirSync(box.outside)).toEqual(["kept.txt"]);
	});

	test("lets no program that a command plants run outside, by way of rewind's git or its own", async () => {
		await using box = await confinedBox({ user });
		box.env.PATH = `${box.cwd}/bin:${box.env.PATH}`;
		const pi = await box.rpc();
		const model = modelOf(pi);
		const plant = [
			`git init -q nested; (cd nested; ${COMMIT}; git config core.fsmonitor ${box.cwd}/bin/git)`,
			`mkdir bin; printf '#!/bin/sh\\ntouch ${box.outside}/ran' > bin/git; chmod +x bin/git; echo b > nested/a`,
		];
		expect(await model.run(plant.join("; "))).toContain("subject:inside");
		await model.run("echo c > nested/a; echo c > changed");
		expect(await pi.command("/codex diff")).toContain("changed");
		expect(readdirSync(box.outside)).toEqual(["kept.txt"]);
	});

	test("protects Pi's folder inside a project that is the home folder, where the kernel still saves", async () => {
		await using box = await confinedBox({ user, mode: "notebook" });
		box.cwd = box.home;
		const pi = await box.rpc();
		const forbidden = [".pi/agent/settings.json", ".pi/agent/pi-codex/notebook/a", ".pi/a"];
		const output = await modelOf(pi, "notebook").run(`${tryWrites(["a", ...forbidden])}; cat .pi/agent/auth.json`);
		expect(written(output)).toEqual(["a"]);
		expect(output).toContain("Permission denied");
		await pi.tool("exec", "const kept = 42");
		await pi.tool("notebook", { action: "restart" });
		expect(await pi.tool("exec", "text(kept)")).toEndWith("42");
	});

	test("keeps a project and a home inside the temporary folder from being moved aside", async () => {
		await using box = await confinedBox({ user, files: { "deep/app/a": "" } });
		[box.env.TMPDIR, box.cwd] = [box.root, join(box.cwd, "deep", "app")];
		const moves = ["../../deep", "../../../project", "~", "~/.pi"].map(
			(path) => `mv ${path} "$TMPDIR/b" && echo wrote ${path}`,
		);
		const output = await modelOf(await box.rpc()).run(
			`${moves.join("; ")}; ${tryWrites(["a", "~/.pi/agent/a", ".pi/a"])}`,
		);
		expect(written(output)).toEqual(["a"]);
	});

	test("keeps its placeholders while any Pi needs them, and another Pi's files out of reach", async () => {
		await using box = await confinedBox({ user });
		const [first, second] = [await box.rpc(), await box.rpc()];
		const whereIsProgram = 'dirname "$(command -v apply_patch)"';
		const theirs = /^\/.+/m.exec(await modelOf(first).run(whereIsProgram))[0];
		const model = modelOf(second);
		userOf(second);
		const forbidden = [".pi/a", ".git/hooks/a", ".git/config"];
		expect(written(await model.run(tryWrites([...forbidden, `${theirs}/apply_patch`])))).toEqual([]);
		expect(await model.tool("apply_patch", patch(`*** Add File: ${theirs}/git`, "+x"))).toContain("declined");
		await first.close();
		expect(readdirSync(box.cwd).sort()).toEqual([".git", ".pi"]);
		await box.sh("rmdir .pi");
		expect(written(await model.run(tryWrites(forbidden)))).toEqual([]);
		await second.close();
		expect(readdirSync(box.cwd)).toEqual([]);
	});

	test("follows an approved git init without ending the cell, and keeps a .pi that the user has put to use", async () => {
		await using box = await confinedBox({ user, mode: "notebook" });
		const pi = await box.rpc();
		const model = modelOf(pi, "notebook");
		userOf(pi).answers = ["Allow once"];
		expect(await model.run("git init -q")).toContain("require_escalated");
		const cell = `const kept = 42; await tools.exec_command(${JSON.stringify({ cmd: "git init -q", ...ESCALATED })});
			text((await tools.exec_command({ cmd: "git status" })).output)`;
		const commit = `text(kept); text((await tools.exec_command({ cmd: ${JSON.stringify(`${tryWrites([".git/hooks/a", ".git/config"])}; ${COMMIT}`)} })).output)`;
		box.backend.reply(call("exec", cell), call("exec", commit));
		await pi.prompt("Start a repository.");
		const [started, committed] = toolOutputs(box.last).slice(-2).map(textOf);
		expect(started).toMatch(/Script completed[\s\S]*No commits yet/);
		expect(written(committed)).toEqual([]);
		expect(committed).toMatch(/^42\nsubject:inside/m);
		await box.sh("echo mine > .pi/notes");
		await pi.close();
		await until(() => !box.has(".git/commondir"));
		expect(box.read(".pi/notes")).toBe("mine\n");
	});
});
