/** Turns a session file, or what was appended to it since the last time, into ledger rows. */
import { closeSync, openSync, readSync } from "node:fs";
import { errorMessage } from "../common/errors.ts";
import { lineReader } from "./lines.ts";
import { fingerprint, type Row } from "./rows.ts";
import type { Claim } from "./subagents.ts";
import { type Cursor, Tree, topOf } from "./tree.ts";

export interface Job {
	path: string;
	size: number;
	/** Changes when the file does. */
	stamp: string;
	cursor?: Cursor;
}

/** A piece of a file. */
interface Scanned extends Pick<Job, "path" | "stamp"> {
	bytes: number;
	rows: Row[];
	claims: Claim[];
	cursor: Cursor;
	last: boolean;
}

export type Scan = Scanned | { path: string; error: string };

/** Jobs that several threads take turns from. */
export interface Queue {
	jobs: Job[];
	/** The index of the next job, in shared memory. */
	next: Int32Array;
	/** The renamed providers, for entries that give a provider but no API. */
	codexProviders: string[];
}

const CHECKED_BYTES = 256;

export function* takeJobs({ jobs, next, codexProviders }: Queue): Generator<Scan> {
	const read = lineReader();

	/** Returns false when the file has to be read from its top instead. */
	function* scanFrom({ path, stamp }: Job, fd: number, start: Cursor): Generator<Scanned, boolean> {
		const tree = new Tree(start, codexProviders);
		for (let from = start.offset; ; ) {
			const piece = read(fd, from, tree);
			if (!piece) return false;
			const { offset, last, unterminated } = piece;
			const cursor = tree.cursorAt(offset, checksum(fd, offset));
			// It counts now, and is read again once its line is finished.
			if (unterminated && !tree.visit(unterminated)) return false;
			yield {
				path,
				stamp,
				bytes: offset - from,
				rows: tree.rows.splice(0),
				claims: tree.claims.splice(0),
				cursor,
				last,
			};
			if (last) return true;
			from = offset;
		}
	}

	for (let job = jobs[Atomics.add(next, 0, 1)]; job; job = jobs[Atomics.add(next, 0, 1)]) {
		let fd: number | undefined;
		try {
			fd = openSync(job.path, "r");
			const resumed = job.cursor && hasOnlyGrown(job) && (yield* scanFrom(job, fd, job.cursor));
			if (!resumed) yield* scanFrom(job, fd, topOf(job.path));
		} catch (error) {
			yield { path: job.path, error: errorMessage(error) };
		} finally {
			if (fd !== undefined) closeSync(fd);
		}
	}
}

/** Whether a changed file still holds what was read of it before. */
export function hasOnlyGrown({ path, size, cursor }: Job): boolean {
	if (!cursor) return true;
	const fd = openSync(path, "r");
	try {
		return size > cursor.offset && checksum(fd, cursor.offset) === cursor.check;
	} finally {
		closeSync(fd);
	}
}

function checksum(fd: number, end: number): number {
	const bytes = Buffer.allocUnsafe(Math.min(end, CHECKED_BYTES));
	return fingerprint(bytes.toString("latin1", 0, readSync(fd, bytes, 0, bytes.length, end - bytes.length)));
}
