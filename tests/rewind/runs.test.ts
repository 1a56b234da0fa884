import { describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { patchOf, plant, tree, update } from "../patch/tree.ts";
import { available, call, KEYS, messages, RUNTIMES, sandbox, say, until } from "../support/index.ts";
import { answering, commitAll, git, patch, run, sh, stateOf } from "./support.ts";

const lines = (count) => Array.from({ length: count }, (_, n) => `line ${n + 1}\n`).join("");

describe.skipIf(!available("git"))("rewind", () => {
	test.each(RUNTIMES)("shows, undoes and redoes all kinds of change on %s, also after a resume", async (runtime) => {
		await using box = await sandbox({ runtime });
		plant(box.cwd, {
			files: {
				"lib.js": "function old() {}\n",
				"use.js": "old();\r\nrest();\r\n",
				".gitattributes": "* text=auto eol=lf ident\n",
				key: "secret\n",
				"tool.sh": "$Id$\n",
				frozen: "1\n",
				"data/deep/blob": { base64: "AAEC/w==" },
				":odd\n näme": "1\n",
				"becomes-folder": "1\n",
			},
			modes: { key: "600", frozen: "444", "data/deep": "750" },
			symlinks: { link: "lib.js" },
		});
		fs.mkdirSync(join(box.cwd, "empty"));
		const before = stateOf(box.cwd);
		let pi = await box.rpc();
		const told = await run(
			box,
			pi,
			patch("*** Update File: lib.js", "-function old() {}", "+function fresh() {}"),
			sh("sed -i s/old/fresh/ use.js && sed -i s/1/2/ frozen :odd* && rm key && chmod 700 tool.sh"),
			sh("mv data moved && ln -sf use.js link && rmdir empty && mkdir -p new/empty && echo hi > new/file"),
			sh("rm becomes-folder && mkdir becomes-folder && echo 1 > becomes-folder/x"),
		);
		expect(told).toBe("13 files changed, +6 -6");
		const after = stateOf(box.cwd);
		const diff = await pi.command("/codex diff");
		for (const part of [
			"Last run: 13 files changed, +6 -6\n",
			"update use.js\n@@\n-old();\n+fresh();\n rest();\n",
			"update tool.sh (mode 644 to 700)\n",
			"update link (link to use.js)\n",
			"move data/deep/blob -> moved/deep/blob\n",
			"files over 10 MiB",
		])
			expect(diff).toContain(part);
		await pi.close();

		pi = await box.rpc(["--continue"]);
		const declined = await answering(pi, false, () => pi.command("/codex undo run"));
		expect(declined.told).toContain("update use.js\n@@\n-fresh();\n+old();");
		expect(stateOf(box.cwd)).toEqual(after);
		await answering(pi, true, () => pi.command("/codex undo run"));
		expect(stateOf(box.cwd)).toEqual(before);
		expect(await pi.command("/codex diff session")).toStartWith("No recorded change is in effect.");
		await pi.close();

		pi = await box.rpc(["--continue"]);
		await pi.command("/codex redo yes");
		expect(stateOf(box.cwd)).toEqual(after);
		expect(await pi.command("/codex redo yes")).toContain("no undo to reverse");
		expect(await run(box, pi, sh("ls"))).toBe("");
		expect(messages(box.last, "developer").slice(-2)).toEqual([
			expect.stringMatching(/^The user undid the last run: .*key \(restored\)/s),
			expect.stringMatching(/^The user redid .*key \(removed\)/s),
		]);
		await pi.command("/codex undo run yes");
		expect(stateOf(box.cwd)).toEqual(before);
	});

	test("the user's edits stay, a conflict offers the rest, and background changes are named", async () => {
		await using box = await sandbox({ files: { a: lines(9), b: "1\n", c: "1\n", mine: "1\n" } });
		const pi = await box.rpc();
		const edit = (name, from, to) => () => box.write({ [name]: box.read(name).replace(from, to) });
		await run(
			box,
			pi,
			edit("a", "line 1", "user 1"),
			sh("sed -i 's/line 3/agent 3/' a; echo 2 > b; echo 2 > c"),
			edit("a", "line 5", "user 5"),
			edit("mine", "1", "2"),
			sh("sed -i 's/line 7/agent 7/' a"),
		);
		edit("a", "line 9", "user 9")();
		box.write({ b: "user\n" });
		const edited = tree(box.cwd);
		expect(await pi.command("/codex diff")).not.toMatch(/^[-+]user/m);
		const refused = await pi.command("/codex undo run yes");
		expect(refused).toContain("or a background command are left out: a, mine.");
		expect(refused).toContain("Cannot undo: b was edited near line 1");
		expect(refused).toContain("run /codex undo run rest yes");
		expect(tree(box.cwd)).toEqual(edited);

		const { asked } = await answering(pi, true, () => pi.command("/codex undo run"));
		expect(asked).toStartWith("Undo the rest of the last run?\nb was edited");
		const kept = lines(9).replace(/line ([159])/g, "user $1");
		expect(tree(box.cwd)).toEqual({ a: kept, b: "user\n", c: "1\n", mine: "2\n" });
		// Once the conflict is gone, its file can be undone too.
		box.write({ b: "2\n" });
		await pi.command("/codex undo run yes");
		expect(tree(box.cwd)).toEqual({ a: kept, b: "1\n", c: "1\n", mine: "2\n" });

		const go = join(box.tmp, "go");
		box.backend.reply(
			sh("echo 1 > early"),
			sh(`until [ -e ${go} ]; do sleep 0.02; done; echo 1 > late`, { yield_time_ms: 250 }),
		);
		box.backend.reply(async () => {
			fs.writeFileSync(go, "");
			await until(() => tree(box.cwd).late === "1\n");
			return say("done");
		});
		expect(await pi.command("go")).toContain("1 file changed, +1 -0 (/codex diff says what is left out)");
		expect(await pi.command("/codex undo run yes")).toContain("are left out: late.");
		expect(Object.keys(tree(box.cwd))).toContain("late");
		await pi.command("/codex undo run all yes");
		expect(Object.keys(tree(box.cwd)).sort()).toEqual(["a", "b", "c", "mine"]);
	});

	test("the user's edit comes back when the agent wiped it out together with its own", async () => {
		await using box = await sandbox({ files: { a: lines(5) } });
		const pi = await box.rpc();
		await run(
			box,
			pi,
			sh("sed -i 's/line 1/agent 1/' a; echo agent > new; echo agent > scratch"),
			() => box.write({ a: `${box.read("a")}user\n`, new: "agent\nuser\n" }),
			sh("seq -f 'line %g' 5 > a; rm new scratch"),
		);
		await pi.command("/codex undo run yes");
		expect(tree(box.cwd)).toEqual({ a: `${lines(5)}user\n`, new: "agent\nuser\n" });
		await pi.command("/codex redo yes");
		expect(tree(box.cwd)).toEqual({ a: lines(5) });
	});

	test("undo never writes through a hard link that a command made, and keeps one that was there", async () => {
		await using box = await sandbox();
		plant(box.cwd, { files: { a: "a\n", b: "b\n", c: "c\n", pair: "1\n" }, hardLinks: { twin: "pair" } });
		box.write({ cached: "cached\n" }, box.home);
		const before = tree(box.cwd);
		const pi = await box.rpc();
		await run(box, pi, sh("ln -f ~/cached a; ln -f b c; echo 2 >> pair"));
		await pi.command("/codex undo run yes");
		expect(tree(box.cwd)).toEqual(before);
		expect(fs.readFileSync(join(box.home, "cached"), "utf8")).toBe("cached\n");
		expect(fs.statSync(join(box.cwd, "twin")).nlink).toBe(2);
	});

	test("commands are still covered after the project folder was replaced by a copy", async () => {
		await using box = await sandbox({ files: { a: "1\n", "d/b": "1\n" } });
		const pi = await box.rpc();
		await run(box, pi, sh("echo 2 > a"));
		fs.cpSync(box.cwd, `${box.cwd}.copy`, { recursive: true });
		fs.renameSync(box.cwd, `${box.cwd}.old`);
		fs.renameSync(`${box.cwd}.copy`, box.cwd);
		expect(await run(box, pi, sh("echo 3 | tee a d/b"))).toBe("2 files changed, +2 -2");
	});

	test("leaves .git alone, says that HEAD moved, and outlasts a stash", async () => {
		await using box = await sandbox({ files: { a: "1\n" } });
		commitAll(box.cwd);
		const pi = await box.rpc();
		const dotGit = tree(join(box.cwd, ".git"));
		await run(box, pi, patch("*** Add File: d/new", "+1"), patch("*** Update File: d/new", "+2"), sh("echo 2 > a"));
		await pi.command("/codex undo run yes");
		await pi.command("/codex redo yes");
		expect(tree(join(box.cwd, ".git"))).toEqual(dotGit);

		git(box.cwd, "stash", "--include-untracked");
		expect(await pi.command("/codex undo run yes")).toStartWith("Nothing to undo");
		git(box.cwd, "stash", "pop");
		await pi.command("/codex undo run yes");
		expect(stateOf(box.cwd).content).toEqual({ a: "1\n" });

		await run(box, pi, sh("echo 3 > a && git -c user.name=a -c user.email=a@example.com commit -qam more"));
		expect(await pi.command("/codex undo run yes")).toContain("moved git's HEAD");
		expect([box.read("a"), git(box.cwd, "show", "HEAD:a")]).toEqual(["1\n", "3\n"]);
	});

	test.each(["code", "notebook"])("covers cells in %s mode, with the patches inside them", async (executionMode) => {
		await using box = await sandbox({
			settings: { executionMode },
			files: { a: "0\n", b: "0\n", ".gitignore": "hidden\n" },
		});
		const before = tree(box.cwd);
		const pi = await box.rpc();
		const patching = (text) => `await tools.apply_patch(${JSON.stringify(text)});`;
		const command = (cmd) => `await tools.exec_command({cmd: ${JSON.stringify(cmd)}});`;
		const code = [
			executionMode === "code" ? command("echo 1 > direct") : `await Bun.write("direct", "1\\n");`,
			patching(update("a", "-0", "+1")),
			command("echo 2 > a; echo 1 > scratch; mkdir d"),
			patching(update("a", "-2", "+3")),
			patching(patchOf("*** Delete File: scratch", "*** Add File: hidden", "+1", "*** Add File: d/x", "+1")),
			patching(update("b", "-0", "+1")),
			patching(update("b", "-1", "+2")),
		];
		expect(await run(box, pi, call("exec", code.join("\n")))).toBe("5 files changed, +5 -2");
		await pi.command("/codex undo yes");
		expect(box.read("b")).toBe("1\n");
		await pi.command("/codex undo run yes");
		expect(tree(box.cwd)).toEqual(before);
	});

	test("in the TUI, the run ends with a line, the diff scrolls, and undo speaks to the user", async () => {
		await using box = await sandbox({ files: { "main.go": "func f() {\n\told()\n}\n" } });
		const tui = await box.tui([], { rows: 24 });
		box.backend.reply(sh("sed -i s/old/fresh/ main.go; seq -f 'row %g.' 60 > long.txt"), say("all done"));
		await tui.submit("please edit");
		await tui.shows("2 files changed, +61 -1");
		await tui.submit("/codex diff");
		expect(await tui.shows(/Added long.txt \(\+60 -0\).*1-16 of 69/s)).not.toContain("+row 40.");
		tui.type("n");
		await tui.shows(/2 - {3}old\(\)\n +2 \+ {3}fresh\(\).*54-69 of 69/s);
		tui.type(KEYS.escape);
		await tui.hides("of 69");

		await tui.submit("/codex undo run");
		expect(await tui.shows("Undo the last run?")).toMatch(/2 - {3}fresh\(\)\n +2 \+ {3}old\(\)/);
		tui.type(KEYS.enter);
		await tui.shows("Undone long.txt (removed), main.go (reverted).");
		tui.type(KEYS.ctrlO);
		expect(await tui.shows(/Undone\n/)).not.toContain("Read these files");
	});
});
