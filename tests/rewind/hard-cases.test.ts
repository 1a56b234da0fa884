/** Files that snapshots do not simply see: ignored, tracked against a pattern, or edited during a dialog. */
import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { example } from "../guards/support.ts";
import { confinedBox, ESCALATED, HAS_SANDBOX, USERS } from "../sandbox/support.ts";
import { available, call, sandbox, say, until } from "../support/index.ts";
import { COMMIT, patch, project, run, savedCopies, sh, stateOf } from "./support.ts";

const HAS_GIT = available("git", Bun.which("git"));

describe.skipIf(!HAS_GIT)("undo", () => {
	test("restores each of these, and redo reverses that", async () => {
		await using box = await project();
		const ignoring = "echo cache >.gitignore; mkdir -p app/cache; echo c >app/cache/c; echo a >app/a";
		const cases = {
			"a folder that a link replaced": [
				"mkdir -p lib/empty; echo a >lib/a; ln -s a lib/b",
				"mv lib core; ln -s core lib",
			],
			"a file that a folder replaced": [`${ignoring}; echo mine >config`, "rm config; mv app config"],
			"a link that a folder replaced": [`${ignoring}; ln -s app current`, "rm current; mv app current"],
			"a file that was renamed and then appended to": ["echo a >a", "mv a b; echo more >>b"],
			"one of two equal files that was moved and appended to": [
				"mkdir -p app/a app/b; echo x | tee app/a/i >app/b/i",
				"mv app web; echo more >>web/a/i",
			],
			"a tracked file in an ignored folder": [
				`mkdir -p .vscode/deep; echo a >.vscode/deep/s; ${COMMIT}; echo .vscode/ >.gitignore`,
				"echo b >.vscode/deep/s",
			],
			"a nested repository's file that the outer one ignores": [
				`mkdir -p sub/lib; echo a >sub/lib/a; (cd sub; ${COMMIT}); echo lib/ >.gitignore`,
				"echo b >sub/lib/a",
			],
		};
		for (const [name, [script, command]] of Object.entries(cases)) {
			await box.startOver(script);
			const before = stateOf(box.cwd);
			await run(box, box.pi, sh(command));
			const after = stateOf(box.cwd);
			expect(after, name).not.toEqual(before);
			await box.undo();
			expect(stateOf(box.cwd), name).toEqual(before);
			await box.pi.command("/codex redo yes");
			expect(stateOf(box.cwd), name).toEqual(after);
		}
	});

	test("takes back files that were moved and formatted while build output was deleted", async () => {
		await using box = await project("echo dist >.gitignore; mkdir src dist; echo a >src/a; touch dist/a.js");
		await run(box, box.pi, sh("mv src lib; echo formatted >lib/a; rm -r dist"));
		await box.undo();
		expect(stateOf(box.cwd).content).toEqual({ ".gitignore": "dist\n", "src/a": "a\n" });
	});

	test("does not take a new repository for one that was deleted", async () => {
		await using box = await project(`mkdir app; echo a >app/a; cd app; ${COMMIT}`);
		await run(box, box.pi, sh("mv app/a .; rm -rf app; git init -q"));
		expect(await box.undo()).toContain("are not put back: app/.git.");
		expect([".git", "app/.git", "app/a"].map((path) => existsSync(join(box.cwd, path)))).toEqual([true, false, true]);
	});

	test("puts the user's later edit into the file that it belongs to, or reports a conflict", async () => {
		await using box = await project();
		const twins = "mkdir -p old/api old/web/api; echo same | tee old/api/c old/web/c >old/web/api/c";
		// The script, the agent's commands, the user's edit, and the files after undo if there is no conflict.
		const cases = {
			"equal files in a moved folder": [
				twins,
				["mv old new"],
				"echo 1 >>new/api/c; echo 2 >>new/web/api/c",
				{ "old/api/c": "same\n1\n", "old/web/api/c": "same\n2\n", "old/web/c": "same\n" },
			],
			"a file that moved twice": ["echo a >a", ["mv a b", "mv b c"], "echo 1 >>c", { a: "a\n1\n" }],
			"two copies of a deleted file": ["echo a >t", ["cp t a; cp t b; rm t"], "echo 1 >>a"],
			"a deleted line that is typed in again": ["seq 4 >a", ["sed -i 2d a"], "printf '1\\n2\\n3b\\n4\\n' >a"],
			"a key that is added to a new section": ["echo 'web:' >a", ["echo 'db:' >>a"], "echo '  user: x' >>a"],
		};
		for (const [name, [script, commands, edit, expected]] of Object.entries(cases)) {
			await box.startOver(script);
			await run(box, box.pi, ...commands.map((command) => sh(command)));
			await box.shell(edit);
			const { content } = stateOf(box.cwd);
			expect((await box.undo()).includes("Cannot undo"), name).toBe(!expected);
			expect(stateOf(box.cwd).content, name).toEqual(expected ?? content);
		}
	});

	test("names what it cannot put back: ignored and outside files, and git's state", async () => {
		await using box = await project(
			`echo .env >.gitignore; mkdir app; touch app/a c; ${COMMIT}; touch .env app/.env ../b ../d`,
		);
		await run(box, box.pi, sh("rm -r app"), sh("rm ../b; git mv c e; git init -q new"), sh("echo 1 | tee .env ../d"));
		const told = await box.undo();
		for (const path of ["app/.env", join(box.cwd, "..", "b")]) expect(told).toContain(`are not put back: ${path}.`);
		for (const path of [".env", join(box.cwd, "..", "d")]) expect(told).toContain(`stay as they are now: ${path}.`);
		expect(told).toContain("New git repositories stay: new/.git.");
		expect(told).toContain("What the run staged in git stays staged.");
	});

	test("says when line endings change, which the rows do not show", async () => {
		await using box = await project("printf 'a\\r\\n' >a");
		await run(box, box.pi, sh("echo a >a"));
		expect(await box.pi.command("/codex diff")).toContain("CRLF to LF");
		expect(await box.undo()).toContain("LF to CRLF");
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
