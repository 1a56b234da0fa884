/** A private folder of files that are named by record id, and dropped by age, count and total size. */
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../common/errors.ts";
import { ifPresent, makePrivateDir } from "../common/files.ts";
import { listFolder } from "./locations.ts";
import { decodeRecord } from "./record.ts";
import type { Step } from "./steps.ts";
import { recordIdSuffix } from "./subagents.ts";

export const MAX_KEPT_DAYS = 14;
export const MAX_KEPT_BYTES = 256 * 2 ** 20;
export const MAX_PATCH_RECORDS = 2_000;

/** An id starts with its time, so that names sort by age. */
export function newRecordId(): string {
	return `${Date.now()}-${crypto.randomUUID().slice(0, 8)}${recordIdSuffix()}`;
}

export function timeOf(id: string): number {
	return Number.parseInt(id, 10);
}

export function hasExpired(time: number): boolean {
	return Date.now() - time > MAX_KEPT_DAYS * 86_400_000;
}

/** Runs an operation that creates `path`, and makes its folder only when that turns out to be missing. */
export function withParentFolder<T>(path: string, operation: () => T): T {
	try {
		return operation();
	} catch (error) {
		if (errorCode(error) !== "ENOENT") throw error;
		makePrivateDir(dirname(path));
		return operation();
	}
}

export class RecordFolder {
	readonly #dir: string;
	readonly #maxFiles: number;

	constructor(dir: string, maxFiles: number) {
		this.#dir = dir;
		this.#maxFiles = maxFiles;
	}

	/** Ids come from session files, which anyone may have written. */
	pathOf(id: string): string {
		return join(this.#dir, basename(id));
	}

	write(id: string, data: string | Buffer): void {
		const path = this.pathOf(id);
		withParentFolder(path, () => fs.writeFileSync(path, data, { mode: 0o600 }));
	}

	read(id: string): Buffer | undefined {
		return ifPresent(() => fs.readFileSync(this.pathOf(id)));
	}

	/** Undefined if the record is gone. An empty file is a record with nothing to undo. */
	readSteps(id: string): Step[] | undefined {
		const bytes = this.read(id);
		return bytes?.length === 0 ? [] : bytes && decodeRecord(bytes)?.steps;
	}

	/** The ids of the records that were begun in a span of time, oldest first. */
	idsBetween(from: number, to: number): string[] {
		const isInSpan = (name: string) => timeOf(name) >= from && timeOf(name) <= to && !name.endsWith(".tmp");
		return listFolder(this.#dir).filter(isInSpan).sort();
	}

	/** Drops the oldest files until the rest are within the limits. The newest stays whatever its size. */
	prune(): void {
		let total = 0;
		for (const [index, name] of listFolder(this.#dir).sort().reverse().entries()) {
			const path = this.pathOf(name);
			total += fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
			const over = index >= this.#maxFiles || (index > 0 && total > MAX_KEPT_BYTES);
			if (over || hasExpired(timeOf(name))) fs.rmSync(path, { force: true });
		}
	}
}

export function finishedPatches(undoFolder: string): RecordFolder {
	return new RecordFolder(join(undoFolder, "patches", "done"), MAX_PATCH_RECORDS);
}
