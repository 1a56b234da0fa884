/** Rolls back a patch that failed or was interrupted, touching only what that patch itself wrote. */
import * as fs from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { errorMessage } from "../common/errors.ts";
import { ifPresent, renameWithRetry } from "../common/files.ts";
import { journalDir, listFolder, rescuedPath } from "./locations.ts";
import { decodeRecord } from "./record.ts";
import { type RecordFolder, timeOf, withParentFolder } from "./record-folder.ts";
import { asidePath, mismatches, revert, type Step, statesAfter } from "./steps.ts";

/** No patch takes this long to write, so an older record whose process id is in use belongs to an earlier process. */
const MAX_PENDING_MS = 3_600_000;

/** Reverts the steps and drops their record. Returns a sentence for each path that is not as it was. */
export function rollBack(agentDir: string, steps: Step[], id: string, record: string): string[] {
	let oldBytesAreSafe = true;
	const left = revert(steps, id).map(([path, original], index) => {
		if (original?.kind !== "file") return `${path} was left as it is now.`;
		const copy = rescuedPath(agentDir, id, index, path);
		try {
			withParentFolder(copy, () => fs.writeFileSync(copy, original.bytes, { mode: 0o600, flush: true }));
			return `${path} was left as it is now. What it held before is in ${copy}`;
		} catch {
			oldBytesAreSafe = false;
			return `${path} could not be restored yet. The next patch or start of Pi tries again.`;
		}
	});
	if (oldBytesAreSafe) ifPresent(() => fs.unlinkSync(record));
	return left;
}

/** Deals with each pending record whose process has died, newest first. Returns a report on each. */
export function recoverInterrupted(agentDir: string, done: RecordFolder): string[] {
	const pending = journalDir(agentDir, "pending");
	const newestFirst = listFolder(pending).sort().reverse();
	return newestFirst.flatMap((name) => {
		const [, id, pid] = /^(\d+-\w+)\.(\d+)$/.exec(name) ?? [];
		try {
			return id && !isBeingWritten(id, Number(pid)) ? recoverOne(agentDir, join(pending, name), id, done) : [];
		} catch (error) {
			return `The interrupted patch ${id} in ${pending} cannot be rolled back: ${errorMessage(error)}`;
		}
	});
}

function isFromEarlierBoot(id: string): boolean {
	return Date.now() - timeOf(id) > uptime() * 1_000;
}

/** The writer may be alive although we hold the lock: the first release and Pi in another container do not take it. */
function isBeingWritten(id: string, pid: number): boolean {
	// This process writes synchronously, so a record with its own id is never in progress.
	if (pid === process.pid || isFromEarlierBoot(id) || Date.now() - timeOf(id) > MAX_PENDING_MS) return false;
	return isRunning(pid);
}

function recoverOne(agentDir: string, record: string, id: string, done: RecordFolder): string[] {
	const bytes = ifPresent(() => fs.readFileSync(record));
	const { steps = [], started = 0 } = (bytes && decodeRecord(bytes)) ?? {};
	const patch = `An interrupted patch to ${steps[0]?.path}${steps.length > 1 ? " and other files" : ""}`;

	const finalStates = statesAfter(steps);
	if (started < steps.length && finalStates.size > 0 && mismatches(finalStates).length === 0) {
		for (const [index, step] of steps.entries()) fs.rmSync(asidePath(step.path, id, index), { force: true });
		withParentFolder(done.pathOf(id), () => renameWithRetry(record, done.pathOf(id)));
		return [`${patch} has been finished since, so its files stay as they are.`];
	}

	// The count of started steps is not flushed, so a power cut may have lost part of it.
	const touched = isFromEarlierBoot(id) ? steps : steps.slice(0, started);
	const left = rollBack(agentDir, touched, id, record);
	return touched.length === 0 ? [] : [[`${patch} was rolled back.`, ...left].join("\n")];
}
