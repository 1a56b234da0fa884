/** Files that snapshots do not simply see: ignored, moved in, tracked against a pattern, or edited during a dialog. */
import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { example } from "../guards/support.ts";
import { confinedBox, ESCALATED, HAS_SANDBOX, USERS } from "../sandbox/support.ts";
import { available, sandbox, until } from "../support/index.ts";
import { patch, run, sh, stateOf } from "./support.ts";

const HAS_GIT = available("git", Bun.which("git"));
const COMMIT = "git init -q && git add -f . && git -c user.name=T -c user.email=t@example.invalid commit -qm start";

/** A project that `script` has prepared, long enough ago for its files to count as older than a run. */
async function project(script) {
	const box = await sandbox();
	expect(await box.run(["sh", "-ec", script])).toMatchObject({ code: 0 });
	const preparedAt = Date.now();
	const pi = await box.rpc();
	await until(() => Date.now() > preparedAt + 100);
	return Object.assign(box, { pi, undo: () => pi.command("/codex undo run yes") });
}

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
			"echo /app/local >.gitignore; mkdir -p app/local; echo mine >app/local/n",
			"mv app web; sed s/mine/mine2/ web/local/n >t; mv t web/local/n",
			"web/local/n",
		],
	])("keeps the only copy of a file that was moved %s and edited", async (_name, script, command, path) => {
		await using box = await project(script);
		await run(box, box.pi, sh(`${command}; echo new >other`));
		expect(await box.undo()).toContain(`came from elsewhere: ${path}.`);
		expect(box.read(path)).toStartWith("mine");
		expect(stateOf(box.cwd).content.other).toBeUndefined();
	});

	test("names a moved-in file that it has to replace, and ignored files that it cannot put back", async () => {
		await using box = await project(
			"echo old >logo; echo new >../logo; echo .env >.gitignore; mkdir app; touch app/.env app/a",
		);
		await run(box, box.pi, sh("mv ../logo logo; mv app web"));
		const told = await box.undo();
		expect(told).toContain("the only copy of these, and redo brings it back: logo.");
		expect(told).toContain("are not put back: app/.env.");
		expect([box.read("logo"), box.read(join("web", ".env"))]).toEqual(["old\n", ""]);
	});

	async function expectEditDuringDialogStays(box, command, answer) {
		const pi = await box.rpc();
		const finished = run(box, pi, patch("*** Add File: patched", "+x"), command);
		const { id, options } = await pi.event((event) => event.method === "select");
		// A person needs a moment to turn to their editor.
		const openedAt = Date.now();
		await until(() => Date.now() > openedAt + 300);
		box.write({ mine: "my work\n", "new.md": "my notes\n" });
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
