/**
 * Makes a patch all or nothing. Its record is written before any file is touched, and moves from `pending` to `done`
 * when the last one is. Nothing is flushed to the device: this guards against a dying process, not a dying machine.
 */

import * as fs from "node:fs";
import { uptime } from "node:os";
import { basename, dirname, join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { errorCode, errorMessage } from "../common/errors.ts";
import { ifPresent, makePrivateDir } from "../common/files.ts";
import { excerptOf } from "./excerpt.ts";
import { journalDir, listRecords } from "./pending.ts";
import { decodeRecord, encodeRecord } from "./record.ts";
import { perform, revert, type Step } from "./steps.ts";

const MAX_BYTES = 256 * 2 ** 20;
const MAX_RECORDS = 2_000;
const MAX_AGE_MS = 14 * 86_400_000;
/** No patch takes this long to write, so an older record whose process id is in use belongs to an earlier process. */
const MAX_PENDING_MS = 3_600_000;

/** Runs an operation that needs `dir`, creating that only when it turns out to be missing. */
function inDir<T>(dir: string, operation: () => T): T {
	try {
		return operation();
	} catch (error) {
		if (errorCode(error) !== "ENOENT") throw error;
		makePrivateDir(dir);
		return operation();
	}
}

/** An id starts with its time, so that names sort by age. */
const timeOf = (name: string) => Number.parseInt(name, 10);

export class Journal {
	readonly #agentDir: string;
	readonly #pending: string;
	readonly #done: string;
	#sincePrune = 0;

	constructor(agentDir: string) {
		this.#agentDir = agentDir;
		this.#pending = journalDir(agentDir, "pending");
		this.#done = journalDir(agentDir, "done");
	}

	/** Performs every step or none, and returns the id of their record. `check` may throw to stop a step from starting. */
	commit(steps: Step[], check: (step: Step) => void): string {
		const id = `${Date.now()}-${crypto.randomUUID().slice(0, 8)}`;
		const record = join(this.#pending, `${id}.${process.pid}`);
		let current: Step | undefined;
		let started = 0;
		try {
			this.#write(record, steps);
			perform(steps, id, (step) => {
				current = step;
				check(step);
				started++;
			});
			current = undefined;
			this.#keep(steps, id, record);
		} catch (error) {
			const what = current
				? `file ${current.op === "rename" ? current.to : current.path}`
				: `the patch journal in ${dirname(this.#pending)}`;
			const left = this.#rollBack(steps.slice(0, started), id, record);
			throw new Error(`Failed to write ${what}\n${errorMessage(error)}\n${left.join("\n") || "No file was changed."}`);
		}
		if (this.#sincePrune > MAX_BYTES / 2) this.prune();
		return id;
	}

	/** Turns a pending record into one for undo, which needs less of a large file than recovery does. */
	#keep(steps: Step[], id: string, record: string): void {
		const excerpts = steps.map((step) => (step.op === "write" ? excerptOf(step) : undefined));
		if (!excerpts.some(Boolean)) {
			inDir(this.#done, () => fs.renameSync(record, this.#donePath(id)));
			return;
		}
		this.#write(
			this.#donePath(id),
			steps.map((step, index) => ({ ...step, ...excerpts[index] })),
		);
		fs.unlinkSync(record);
	}

	#write(path: string, steps: Step[]): void {
		const parts = encodeRecord(steps);
		const size = parts.reduce((sum, part) => sum + part.length, 0);
		const fd = inDir(dirname(path), () => fs.openSync(path, "wx", 0o600));
		try {
			if (fs.writevSync(fd, parts) < size) throw new Error("The disk has no room for it.");
		} finally {
			fs.closeSync(fd);
		}
		this.#sincePrune += size;
	}

	/** Reverts the steps and drops their record. Returns a sentence for each path that is not as it was. */
	#rollBack(steps: Step[], id: string, record: string): string[] {
		const rescued = join(journalDir(this.#agentDir, "rescued"), id);
		let safe = true;
		const left = revert(steps, id).map(([path, original], index) => {
			if (original?.kind !== "file") return `${path} was left as it is now.`;
			const copy = join(rescued, `${index + 1}-${basename(path)}`);
			try {
				inDir(rescued, () => fs.writeFileSync(copy, original.bytes, { mode: 0o600 }));
				return `${path} was left as it is now. What it held before is in ${copy}`;
			} catch {
				safe = false;
				return `${path} could not be restored yet. The next start of Pi tries again.`;
			}
		});
		if (safe) ifPresent(() => fs.unlinkSync(record));
		return left;
	}

	/** Rolls back the patches of processes that died while writing. Returns a report on each. */
	recover(): string[] {
		const newestFirst = listRecords(this.#pending).sort().reverse();
		return newestFirst.flatMap((name) => {
			const [, id, pid] = /^(\d+-\w+)\.(\d+)$/.exec(name) ?? [];
			try {
				return id && !isBeingWritten(timeOf(id), Number(pid)) ? this.#recoverOne(name, id) : [];
			} catch (error) {
				return `The interrupted patch ${id} in ${this.#pending} cannot be rolled back: ${errorMessage(error)}`;
			}
		});
	}

	#recoverOne(name: string, id: string): string[] {
		// Of several processes that start at once, the one whose rename succeeds does the work.
		const record = join(this.#pending, `${id}.${process.pid}`);
		const bytes = ifPresent(() => {
			fs.renameSync(join(this.#pending, name), record);
			return fs.readFileSync(record);
		});
		const steps = (bytes && decodeRecord(bytes)) ?? [];
		const left = this.#rollBack(steps, id, record);
		if (!steps[0]) return [];
		const others = steps.length > 1 ? " and other files" : "";
		return [[`An interrupted patch to ${steps[0].path}${others} was rolled back.`, ...left].join("\n")];
	}

	/** An undone patch leaves an empty record, which forked sessions see too. */
	isUndone(id: string): boolean {
		return fs.statSync(this.#donePath(id), { throwIfNoEntry: false })?.size === 0;
	}

	read(id: string): Step[] | undefined {
		return ifPresent(() => decodeRecord(fs.readFileSync(this.#donePath(id))));
	}

	markUndone(id: string): void {
		ifPresent(() => fs.truncateSync(this.#donePath(id)));
	}

	/** Ids come from session files, which anyone may have written. */
	#donePath(id: string): string {
		return join(this.#done, basename(id));
	}

	/** Drops the oldest records until the rest are within the limits. The newest stays whatever its size. */
	prune(): void {
		this.#sincePrune = 0;
		let total = 0;
		for (const [index, name] of listRecords(this.#done).sort().reverse().entries()) {
			const path = join(this.#done, name);
			total += fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
			const over = index >= MAX_RECORDS || (index > 0 && total > MAX_BYTES);
			if (over || Date.now() - timeOf(name) > MAX_AGE_MS) fs.rmSync(path, { force: true });
		}
	}
}

function isBeingWritten(since: number, pid: number): boolean {
	// This process writes synchronously, so a record with its own id is never in progress.
	if (pid === process.pid || Date.now() - since > Math.min(MAX_PENDING_MS, uptime() * 1_000)) return false;
	return isRunning(pid);
}
