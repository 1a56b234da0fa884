import { describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { delimiter, join } from "node:path";
import { plant, tree, update } from "../patch/tree.ts";
import { available, sandbox, until } from "../support/index.ts";
import { commitAll, git, patch, run, sh, stateOf } from "./support.ts";

const stateIn = (box, ...parts) => join(box.agentDir, "pi-codex", ...parts);

describe.skipIf(!available("git"))("what snapshots leave out", () => {
	test("undo never deletes a file that was ignored, too large or brought in from elsewhere", async () => {
		await using box = await sandbox({
			files: {
				".gitignore": ".env\nbuild/\n*.lock\n",
				".env": "KEY=1\n",
				"build/out": "1\n",
				"kept.lock": "1\n",
				a: "1\n",
			},
		});
		commitAll(box.cwd);
		git(box.cwd, "add", "--force", "kept.lock");
		box.write({ ".git/info/exclude": "local\n", big: "x".repeat(11 * 2 ** 20) });
		box.write({ ".config/git/ignore": "global\n", download: "only copy\n" }, box.home);
		const pi = await box.rpc();
		await run(
			box,
			pi,
			sh("echo 2 | tee a kept.lock local global build/out; echo small > big; mv ~/download ."),
			sh("rm .gitignore; sed -i s/1/2/ .env"),
		);
		expect(await pi.command("/codex undo run yes")).toContain("came from elsewhere: big, download.");
		expect(stateOf(box.cwd).content).toEqual({
			".gitignore": ".env\nbuild/\n*.lock\n",
			a: "1\n",
			"kept.lock": "1\n",
			".env": "KEY=2\n",
			"build/out": "2\n",
			local: "2\n",
			global: "2\n",
			big: "small\n",
			download: "only copy\n",
		});
	});

	test("an ignored file is covered once git tracks it, and so is a patch to one that comes into view", async () => {
		await using box = await sandbox({ files: { ".gitignore": ".env\n*.lock\n", ".env": "1\n", "x.lock": "1\n" } });
		commitAll(box.cwd);
		const before = stateOf(box.cwd);
		const pi = await box.rpc();
		await run(box, pi, sh("git add --force x.lock"));
		const patching = `apply_patch <<'E'\n${update(".env", "-1", "+2")}\nE\n`;
		await run(box, pi, sh("echo 2 > x.lock"), sh(`rm .gitignore; ${patching}`));
		await pi.command("/codex undo run yes");
		expect(stateOf(box.cwd)).toEqual(before);
	});

	test("undo says so when it passes over a later run that was not recorded", async () => {
		await using box = await sandbox({ files: { a: "1\n" } });
		box.backend.reply(sh("echo 2 > a"));
		await box.print("go");
		box.writeAgent({ "pi-codex-conversion.json": { rewind: { enabled: false } } });
		const pi = await box.rpc(["--continue"]);
		await run(box, pi, sh("echo 1 > b"));
		expect(await pi.command("/codex undo run yes")).toContain("Rewind was off for a later run");
	});

	test("undo says that a command is not covered if Pi was killed during it", async () => {
		await using box = await sandbox({ files: { a: "1\n", b: "1\n" } });
		const killed = await box.rpc();
		const command = `echo 2 > b; while kill -0 ${killed.process.pid}; do sleep 0.05; done`;
		box.backend.reply(patch("*** Update File: a", "-1", "+2"), sh(command, { yield_time_ms: 30_000 }));
		await killed.send("prompt", { message: "go" });
		await until(() => box.read("b") === "2\n");
		killed.process.kill("SIGKILL");
		await killed.process.exited;
		const pi = await box.rpc(["--continue"]);
		expect(await pi.command("/codex undo run yes")).toContain("Pi was killed during it");
		expect(tree(box.cwd)).toEqual({ a: "1\n", b: "2\n" });
	});

	test("nothing in the project makes a snapshot run a program, and nested repositories are covered", async () => {
		await using box = await sandbox({ files: { a: "1\n", "nested/b": "1\n", "nested/inner/c": "1\n" } });
		const trap = join(box.cwd, "bin/git");
		box.write({ "bin/git": `#!/bin/sh\necho "$0 $*" >> ${box.tmp}/ran\ncat\n` });
		fs.chmodSync(trap, 0o755);
		for (const folder of ["nested/inner", "nested", "."].map((name) => join(box.cwd, name))) {
			commitAll(folder);
			for (const key of ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "diff.external"])
				git(folder, "config", key, trap);
			box.write({ ".gitattributes": "* filter=x diff=x\n" }, folder);
			fs.symlinkSync(trap, join(folder, ".git/hooks/post-index-change"));
		}
		box.write({ ".gitconfig": `[filter "x"]\nclean = ${trap}\n` }, box.home);
		Object.assign(box.env, {
			PATH: [join(box.cwd, "bin"), "bin", box.env.PATH].join(delimiter),
			GIT_DIR: join(box.cwd, ".git"),
			GIT_CONFIG_PARAMETERS: `'core.fsmonitor=${trap}'`,
		});
		const before = stateOf(box.cwd);
		const pi = await box.rpc();
		expect(await run(box, pi, sh("echo 2 | tee a nested/b nested/inner/c nested/new"))).toBe("4 files changed, +4 -3");
		await pi.command("/codex undo run yes");
		expect(stateOf(box.cwd)).toEqual(before);
		expect(fs.existsSync(join(box.tmp, "ran"))).toBe(false);
	});

	test("in a repository's subfolder the rules above it count, and a call may change hundreds of files", async () => {
		await using box = await sandbox({ files: { a: "1\n" } });
		plant(box.cwd, { files: Object.fromEntries(Array.from({ length: 400 }, (_, n) => [`d${n % 7}/f${n}`, `${n}\n`])) });
		git(box.root, "init", "--quiet");
		box.write({ ".gitignore": "vendor\n", outside: "1\n" }, box.root);
		const before = stateOf(box.cwd);
		const pi = await box.rpc();
		const command = sh("mkdir vendor; echo 2 | tee vendor/x ../outside; sed -i 's/$/!/' d[0-5]/*; rm -r d6");
		expect(await run(box, pi, command, () => box.write({ "d0/f0": "0!\nmine\n" }))).toStartWith("400 files changed");
		await pi.command("/codex undo run yes");
		expect(stateOf(box.cwd).content).toEqual({ ...before.content, "d0/f0": "0\nmine\n", "vendor/x": "2\n" });
	});

	test("the store is private, and old records and stores are pruned", async () => {
		await using box = await sandbox({ files: { a: "1\n" } });
		const longAgo = new Date(Date.now() - 15 * 86_400_000);
		box.writeAgent({ [`pi-codex/rewind/changes/${+longAgo}-abc`]: "", "pi-codex/rewind/snapshots/old/state.json": {} });
		fs.utimesSync(stateIn(box, "rewind/snapshots/old"), longAgo, longAgo);
		box.backend.reply(sh("echo 2 > a"));
		expect((await box.print("go")).stderr).toBe("1 file changed, +1 -1\n");
		const { modes } = stateOf(stateIn(box, "rewind"));
		const open = Object.entries(modes).filter(([name, mode]) => name.includes("/") && !mode.endsWith("00"));
		expect(open).toEqual([]);
		for (const part of ["changes", "snapshots"]) expect(fs.readdirSync(stateIn(box, "rewind", part))).toHaveLength(1);
	});

	test("redo outlasts the records of commands, and also finds an undo's record among those", async () => {
		await using box = await sandbox();
		const pi = await box.rpc();
		const [changes, reversals] = [stateIn(box, "rewind/changes"), stateIn(box, "rewind/reversals")];
		await run(box, pi, sh("echo 1 >a"));
		await pi.command("/codex undo run yes");
		fs.rmSync(changes, { recursive: true });
		await pi.command("/codex redo yes");
		expect(tree(box.cwd)).toEqual({ a: "1\n" });

		await run(box, pi, sh("echo 2 >a"));
		await pi.command("/codex undo run yes");
		for (const id of fs.readdirSync(reversals)) fs.renameSync(join(reversals, id), join(changes, id));
		await pi.command("/codex redo yes");
		expect(tree(box.cwd)).toEqual({ a: "2\n" });
	});

	test("with --no-session, nothing outlives the session, not even after a kill", async () => {
		await using box = await sandbox({ files: { a: "first secret\n", b: "second secret\n" } });
		const unsaved = () => fs.readdirSync(stateIn(box, "unsaved"));
		const pi = await box.rpc(["--no-session"]);
		await run(box, pi, patch("*** Delete File: a"), sh("rm b"));
		await pi.command("/codex undo run yes");
		expect([Object.keys(tree(box.cwd)).sort(), unsaved().length]).toEqual([["a", "b"], 1]);
		await pi.send("new_session");
		expect(unsaved()).toEqual([]);

		await run(box, pi, patch("*** Delete File: a"));
		pi.process.kill("SIGKILL");
		await pi.process.exited;
		box.backend.reply(sh("rm b"));
		await box.print("go", ["--no-session"]);
		await until(() => unsaved().length === 0);
		expect(Object.keys(tree(stateIn(box))).filter((name) => /patches|rewind|unsaved/.test(name))).toEqual(
			expect.arrayContaining(["patches/pending/", "unsaved/"]),
		);
		expect(JSON.stringify(tree(box.agentDir))).not.toContain("secret");
		expect(fs.existsSync(stateIn(box, "rewind"))).toBe(false);
	});
});

/** They are sparse, and so take no room. */
function fillWithLargeFiles(box) {
	for (let n = 0; n < 210; n++) {
		box.write({ [`large/${n}`]: "" });
		fs.truncateSync(join(box.cwd, `large/${n}`), 10 * 2 ** 20);
	}
}

test.each([
	["in the home folder", (box) => Object.assign(box.env, { HOME: box.cwd }), "home folder", 1],
	["past the size limit", fillWithLargeFiles, available("git") ? "more than 2 GiB" : "git is not installed", 1],
	["without git", (box) => Object.assign(box.env, { PATH: join(box.tmp, "nothing") }), "git is not installed", 1],
	[
		"by the setting",
		(box) => box.writeAgent({ "pi-codex-conversion.json": { rewind: { enabled: false } } }),
		"was off",
		0,
	],
])("rewind is off %s: undo says so, and covers patches", async (_name, prepare, reason, notices) => {
	await using box = await sandbox({ files: { a: "1\n", b: "1\n" } });
	prepare(box);
	const pi = await box.rpc();
	for (const n of [2, 3]) await run(box, pi, patch("*** Update File: a", `+${n}`), sh(`echo ${n} > b`));
	expect(pi.notices.filter((text) => text.includes("Rewind is off"))).toHaveLength(notices);
	expect(await pi.command("/codex undo run yes")).toContain(reason);
	expect([box.read("a"), box.read("b")]).toEqual(["1\n2\n", "3\n"]);
});
