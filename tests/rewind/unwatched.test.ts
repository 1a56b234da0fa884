/** The recorder as it runs on macOS and Windows, where no watcher tells it what a call touched. */
import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { commitUndo } from "../../src/patch/undo.ts";
import { Recorder } from "../../src/rewind/recorder.ts";
import { RewindRecords } from "../../src/rewind/records.ts";
import { scratch } from "../patch/tree.ts";
import { available, until } from "../support/index.ts";

test.skipIf(!available("git"))("without a watcher, calls and the user's edits are still told apart", async () => {
	const ignored = { ".gitignore": ".env\n", ".env": "old\n" };
	using dir = scratch({ files: { a: "1\n2\n3\n4\n5\n", b: "1\n", "d/gone": "1\n", ...ignored } });
	// The recorder passes over a git in the temporary folder, where a checkout and its PATH may lie.
	const { TMPDIR } = process.env;
	process.env.TMPDIR = dir.cwd;
	using _restore = {
		[Symbol.dispose]: () => (TMPDIR ? Object.assign(process.env, { TMPDIR }) : delete process.env.TMPDIR),
	};
	const { changes } = new RewindRecords(dir.agentDir);
	const events = [];
	const recorder = new Recorder({
		cwd: dir.cwd,
		undoFolder: dir.agentDir,
		records: changes,
		platform: "darwin",
		append: (event) => events.push(event),
		onUnavailable: (reason) => events.push({ kind: reason }),
	});
	const edit = (from, to) => dir.write("a", dir.tree().a.replace(from, to));
	async function call(work, cmd = "") {
		await recorder.callStarting("call", { cmd });
		work();
		await recorder.callEnded("call");
	}

	recorder.startRun("run");
	await call(() => {
		edit("1", "agent");
		fs.rmSync(join(dir.cwd, "d"), { recursive: true });
	});
	// This blocks the process, so the edit comes after the call's end and before its snapshot.
	const endedAt = Date.now();
	while (fs.statSync(join(dir.cwd, "b")).ctimeMs < endedAt + 5) dir.write("b", "user\n");
	await until(() => changes.read(events[0].id));
	edit("3", "user");
	await call(() => edit("5", "agent"));
	await call(() => dir.write(".env", "new\n"), "echo new >.env");
	await recorder.endRun();
	await recorder.close();

	expect(events.map(({ kind }) => kind)).toEqual([
		"calls",
		"between",
		"between",
		"calls",
		"calls",
		"unrecorded-loss",
		"note",
	]);
	const steps = events.flatMap(({ kind, id }) => (kind === "calls" ? changes.readSteps(id) : []));
	await commitUndo(steps, dir.cwd, dir.workspace);
	expect(dir.tree()).toEqual({ a: "1\n2\nuser\n4\n5\n", b: "user\n", "d/gone": "1\n", ...ignored, ".env": "new\n" });
});
