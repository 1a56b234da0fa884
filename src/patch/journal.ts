/**
 * Makes a patch all or nothing. Its record is written and flushed to the device before any file is touched. When the
 * last file is done, the record moves from `pending` to the folder from which undo reads it.
 */
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { renameWithRetry } from "../common/files.ts";
import { contentId } from "./disk.ts";
import { excerptOf } from "./excerpt.ts";
import { journalDir, rescuedPath } from "./locations.ts";
import { encodeRecord, STEP_STARTED } from "./record.ts";
import {
	finishedPatches,
	MAX_KEPT_BYTES,
	MAX_PATCH_RECORDS,
	newRecordId,
	RecordFolder,
	withParentFolder,
} from "./record-folder.ts";
import { recoverInterrupted, rollBack } from "./recovery.ts";
import { pathsOf, perform, type Step } from "./steps.ts";

export class Journal {
	/** The records of finished patches. */
	readonly done: RecordFolder;
	/** Diff rows that are kept out of the session, by the id of their patch. */
	readonly privateDiffs: RecordFolder;
	readonly #agentDir: string;
	#bytesSincePrune = 0;
	#shrinking: Promise<unknown> = Promise.resolve();

	constructor(agentDir: string, undoFolder: string) {
		this.#agentDir = agentDir;
		this.done = finishedPatches(undoFolder);
		this.privateDiffs = new RecordFolder(join(undoFolder, "patches", "diffs"), MAX_PATCH_RECORDS);
	}

	/**
	 * Performs every step or none, and returns the id under which `keepIn` then holds their record. `check` may throw to
	 * stop a step from starting. Call it inside `withTargets`, which holds the lock.
	 */
	commit(steps: Step[], check: (step: Step) => void, keepIn = this.done): string {
		const id = newRecordId();
		const pending = journalDir(this.#agentDir, "pending");
		const record = join(pending, `${id}.${process.pid}`);
		let current: Step | undefined;
		let started = 0;
		try {
			const fd = withParentFolder(record, () => fs.openSync(record, "wx", 0o600));
			try {
				this.#bytesSincePrune += writeDurably(fd, encodeRecord(steps), pending);
				perform(steps, id, (step) => {
					current = step;
					check(step);
					fs.writeSync(fd, STEP_STARTED);
					started++;
				});
			} finally {
				fs.closeSync(fd);
			}
			current = undefined;
			withParentFolder(keepIn.pathOf(id), () => renameWithRetry(record, keepIn.pathOf(id)));
		} catch (error) {
			const what = current ? `file ${pathsOf(current).at(-1)}` : `the patch journal in ${dirname(pending)}`;
			const left = rollBack(this.#agentDir, steps.slice(0, started), id, record);
			throw new Error(`Failed to write ${what}\n${errorMessage(error)}\n${left.join("\n") || "No file was changed."}`);
		}
		// Neither is needed for the patch to hold: a failure only leaves the journal larger for now.
		this.#shrinking = this.#shrinking.then(() => shrinkRecord(keepIn.pathOf(id), steps)).catch(() => {});
		if (this.#bytesSincePrune > MAX_KEPT_BYTES / 2) this.prune().catch(() => {});
		return id;
	}

	/** Saves files where nothing prunes them, and returns their folder. The same files go to the same folder again. */
	rescue(files: { path: string; bytes: Buffer }[]): string | undefined {
		const hash = files.reduce((all, { path, bytes }) => all.update(path + contentId(bytes)), createHash("sha256"));
		const id = `undo-${hash.digest("hex").slice(0, 12)}`;
		const copies = files.map(({ path, bytes }, index) => {
			const copy = rescuedPath(this.#agentDir, id, index, path);
			withParentFolder(copy, () => fs.writeFileSync(copy, bytes, { mode: 0o600 }));
			return copy;
		});
		return copies[0] && dirname(copies[0]);
	}

	/** Rolls back the patches of processes that died while writing. Returns a report on each. It needs the lock too. */
	recover(): string[] {
		return recoverInterrupted(this.#agentDir, this.done);
	}

	async prune(): Promise<void> {
		this.#bytesSincePrune = 0;
		await this.#shrinking;
		this.done.prune();
		this.privateDiffs.prune();
	}
}

/** Returns the number of bytes, once they and the file's name in `folder` would survive a power cut. */
function writeDurably(fd: number, parts: Buffer[], folder: string): number {
	const size = parts.reduce((sum, part) => sum + part.length, 0);
	if (fs.writevSync(fd, parts) < size) throw new Error("The disk has no room for it.");
	fs.fdatasyncSync(fd);
	// Windows cannot flush a folder, and NTFS does not need it.
	if (process.platform === "win32") return size;
	const folderFd = fs.openSync(folder, "r");
	try {
		fs.fsyncSync(folderFd);
	} finally {
		fs.closeSync(folderFd);
	}
	return size;
}

/**
 * Cuts the copies of large files in a finished record down to the parts that undo needs. Each such file is flushed
 * first, because until then a power cut could leave it torn, and the record is its only whole copy.
 */
async function shrinkRecord(path: string, steps: Step[]): Promise<void> {
	const excerpts = steps.map((step) => (step.op === "write" ? excerptOf(step) : undefined));
	if (!excerpts.some(Boolean)) return;
	for (const step of steps.filter((_step, index) => excerpts[index])) {
		const file = await open(step.path, "r+");
		await file.datasync().finally(() => file.close());
	}
	const shrunk = encodeRecord(steps.map((step, index) => ({ ...step, ...excerpts[index] })));
	fs.writeFileSync(`${path}.tmp`, Buffer.concat(shrunk), { mode: 0o600 });
	renameWithRetry(`${path}.tmp`, path);
}
