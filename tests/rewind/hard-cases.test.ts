/** Files that snapshots do not simply see: ignored, moved in, tracked against a pattern, or edited during a dialog. */
import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { example } from "../guards/support.ts";
import { tree } from "../patch/tree.ts";
import { confinedBox, ESCALATED, HAS_SANDBOX, USERS } from "../sandbox/support.ts";
import { available, call, sandbox, say, until } from "../support/index.ts";
import { COMMIT, patch, project, run, sh, stateOf } from "./support.ts";

const HAS_GIT = available("git", Bun.which("git"));

const savedCopies = (told) => Object.values(tree(/Copies of what was taken away are in (\S+)/.exec(told)[1]));

describe.skipIf(!HAS_GIT)("undo", () => {
	test.each([
		[
			"a folder that a link replaced",
			"mkdir -p lib/empty; echo a >lib/a; ln -s a lib/b",
			"mv lib core; ln -s core lib",
		],
		["a file that was renamed and then appended to", "echo a >a", "mv a b; echo more >>b"],
		[
			"a tracked file in an ignored folder",
			`mkdir -p .vscode/deep; echo a >.vscode/deep/s; ${COMMIT}; echo .vscode/ >.gitignore`,
			"echo b >.vscode/deep/s",
		],
		[
			"a nested repository's file that the outer one ignores",
			`mkdir -p sub/lib; echo a >sub/lib/a; (cd sub; ${COMMIT}); echo lib/ >.gitignore`,
			"echo b >sub/lib/a",
		],
	])("restores %s, and redo reverses that", async (_name, script, command) => {
		await using box = await project(script);
		const before = stateOf(box.cwd);
		await run(box, box.pi, sh(command));
		const after = stateOf(box.cwd);
		expect(after).not.toEqual(before);
		await box.undo();
		expect(stateOf(box.cwd)).toEqual(before);
		await box.pi.command("/codex redo yes");
		expect(stateOf(box.cwd)).toEqual(after);
	});

	test.each([
		["from outside", "echo mine >../n", "mv ../n n; echo more >>n", "n"],
		["from an ignored name", "echo .env >.gitignore; echo mine >.env", "mv .env n; echo more >>n", "n"],
		[
			"with an ignored folder",
			"echo /local >.gitignore; mkdir local; echo mine >local/n",
			"mkdir web; mv local web; sed s/mine/mine2/ web/local/n >t; mv t web/local/n",
			"web/local/n",
		],
	])("keeps the only copy of a file that was moved %s and edited", async (_name, script, command, path) => {
		await using box = await project(script);
		await run(box, box.pi, sh(`${command}; echo new >other`));
		expect(await box.undo()).toContain(`came from elsewhere: ${path}.`);
		expect(box.read(path)).toStartWith("mine");
		expect(stateOf(box.cwd).content.other).toBeUndefined();
	});

	test.each([
		["over another file", "echo old >logo; echo mine >../logo", ["mv ../logo logo"]],
		[
			"from an ignored name",
			"echo .env >.gitignore; echo MINE >.env",
			["mv .env app.conf && sed -i s/MINE/mine/ app.conf"],
		],
		["from outside", "echo MINE >'../my n'", ["mv ../'my n' n && sed -i s/MINE/mine/ n"]],
		["from the home folder", "echo MINE >~/n.txt", ['mv "$HOME"/n.t* n && sed -i s/MINE/mine/ n']],
		["after a cd", "mkdir ../in; echo MINE >../in/n", ["P=$PWD; cd ../in && mv n $P && sed -i s/MINE/mine/ $P/n"]],
		[
			"from inside an ignored folder",
			"echo tmp >.gitignore; mkdir tmp; touch tmp/x; echo MINE >tmp/n",
			["mv tmp/n n; sed -i s/MINE/mine/ n"],
		],
		[
			"from an ignored folder that has just moved",
			"echo tmp >.gitignore; mkdir -p app/tmp; touch app/tmp/x; echo MINE >app/tmp/n",
			["mv app web; mv web/tmp/n n; sed -i s/MINE/mine/ n"],
		],
		["by a copy and a later deletion", "echo mine >../n", ["cp ../n n", "rm ../n"]],
	])("saves a file that was moved in %s before it takes it away", async (_name, script, commands) => {
		await using box = await project(script);
		const { content } = stateOf(box.cwd);
		await run(box, box.pi, ...commands.map((command) => sh(command)));
		const told = await box.undo();
		expect(savedCopies(told)).toEqual(["mine\n"]);
		expect(content).toMatchObject(stateOf(box.cwd).content);
		await run(box, box.pi);
		expect(JSON.stringify(box.backend.requests.at(-1))).not.toContain("rescued");
	});

	test("saves no copies after a run that only used its own temporary files", async () => {
		await using box = await project("echo old >a; echo kept >../b");
		await run(box, box.pi, sh("cat ../b >../t"), sh("mv ../t a; cp ../b b; rm -f ../none"));
		expect(await box.undo()).not.toMatch(/cop(y|ies)/i);
		expect(stateOf(box.cwd).content).toEqual({ a: "old\n" });
	});

	test("names the ignored and outside files that it cannot put back", async () => {
		await using box = await project("echo .env >.gitignore; mkdir app; touch app/.env app/a ../b");
		await run(box, box.pi, sh("rm -r app"), sh("rm ../b"));
		const told = await box.undo();
		expect(told).toContain("are not put back: app/.env.");
		expect(told).toContain(`are not put back: ${join(box.cwd, "..", "b")}.`);
	});

	/** Has a second Pi patch `a` and add `new/b` while a command waits, and resolves to what undo then says. */
	async function undoAfterOtherPi(box, afterwards, { isSubagent = false } = {}) {
		const waiting = "printenv PI_CODEX_PARENT_PID >../pid; until [ -e ../go ]; do sleep 0.02; done";
		const finished = run(box, box.pi, sh(`${waiting}; ${afterwards}`, { yield_time_ms: 30_000 }));
		await until(() => existsSync(join(box.cwd, "../pid")) && box.read("../pid"));
		if (isSubagent) box.env.PI_CODEX_PARENT_PID = box.read("../pid").trim();
		const other = await box.rpc();
		// Both Pis draw on one queue of replies, whose first is the closing one of the run that waits.
		await other.command("go");
		await run(box, other, patch("*** Update File: a", "@@", "-1", "+1 theirs", "*** Add File: new/b", "+x"));
		box.backend.reply(say("done"));
		box.write({ "../go": "" });
		await finished;
		return box.undo();
	}
	const THEIRS = { a: "1 theirs\n2\n3\n4\n5\n", "new/b": "x\n" };

	test.each([
		["another Pi's patch stays", "sed -i 's/5/5 ours/' a", {}, THEIRS],
		["another Pi's patch stays in a file that the command moves", "mv a c", {}, THEIRS],
		["a subagent's patch is undone", "sed -i 's/5/5 ours/' a", { isSubagent: true }, { a: "1\n2\n3\n4\n5\n" }],
	])("during a command, %s", async (_name, command, options, expected) => {
		await using box = await project("seq 5 >a");
		await undoAfterOtherPi(box, command, options);
		expect(stateOf(box.cwd).content).toEqual(expected);
	});

	test("saves another Pi's new file that the command has moved", async () => {
		await using box = await project("seq 5 >a");
		expect(savedCopies(await undoAfterOtherPi(box, "mv new/b c"))).toEqual(["x\n"]);
	});

	async function expectEditDuringDialogStays(box, command, answer) {
		const pi = await box.rpc();
		const finished = run(box, pi, patch("*** Add File: patched", "+x"), command);
		const { id, options } = await pi.event((event) => event.method === "select");
		// A person needs a moment to turn to their editor.
		const openedAt = Date.now();
		await until(() => Date.now() > openedAt + 300);
		box.write({ mine: "my work\n", "new.md": "my notes\n" });
		await pi.event(({ entry }) => entry?.data?.kind === "between");
		pi.write({
			type: "extension_ui_response",
			id,
			...(answer === "allowed" ? { value: options[0] } : { cancelled: true }),
		});
		await finished;
		expect(stateOf(box.cwd).content.data).toBe(answer === "allowed" ? undefined : "1\n");
		await pi.command("/codex undo run yes");
		const { content } = stateOf(box.cwd);
		expect(content).toMatchObject({ data: "1\n", mine: "my work\n", "new.md": "my notes\n" });
		expect(content.patched).toBeUndefined();
	}
	const files = { data: "1\n", mine: "1\n" };

	test.each(["allowed", "declined"])("keeps what the user saved while a guard asked, then %s", async (answer) => {
		await using box = await sandbox({ files, extensions: (ours) => [ours, example("permission-gate")] });
		await expectEditDuringDialogStays(box, sh("rm -rf data"), answer);
	});

	test("keeps what the user saved while another extension's tool asked", async () => {
		const asking = `import { rmSync } from "node:fs";
			export default (pi) => pi.registerTool({
				name: "ask", label: "Ask", description: "Asks", parameters: { type: "object", properties: {} },
				async execute(_id, _args, _signal, _update, ctx) {
					if (await ctx.ui.select("Delete?", ["Yes"])) rmSync("data");
					return { content: [{ type: "text", text: "ok" }] };
				},
			});`;
		await using box = await sandbox({ files, agentFiles: { "extensions/ask.ts": asking } });
		await expectEditDuringDialogStays(box, call("ask", {}), "allowed");
	});

	test.skipIf(!HAS_SANDBOX)("keeps what the user saved while the sandbox asked", async () => {
		await using box = await confinedBox({ files });
		await expectEditDuringDialogStays(box, sh("rm -rf data", ESCALATED), "allowed");
	});

	test.skipIf(!HAS_SANDBOX)("works in read-only folders for an ordinary user", async () => {
		await using box = await confinedBox({ user: USERS.at(-1), policy: { mode: "off" } });
		await box.sh("mkdir kept gone; echo a >kept/a; echo a >gone/a; chmod -R a-w kept gone");
		const before = stateOf(box.cwd);
		const pi = await box.rpc();
		const command =
			"chmod -R u+w kept gone; rm -r gone; mv kept/a kept/b; mkdir made; touch made/a; chmod a-w kept made";
		await run(box, pi, sh(command));
		const after = stateOf(box.cwd);
		await pi.command("/codex undo run yes");
		expect(stateOf(box.cwd)).toEqual(before);
		await pi.command("/codex redo yes");
		expect(stateOf(box.cwd)).toEqual(after);
		await box.sh("chmod -R u+w .");
	});
});
