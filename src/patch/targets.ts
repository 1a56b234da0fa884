/** Which files some paths really are, and holding those files against other tools and other Pi processes. */
import { type BigIntStats, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { pathErrorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import { foldName, lstat } from "./disk.ts";
import { verificationFailure } from "./errors.ts";
import type { Journal } from "./journal.ts";
import { withProcessLock } from "./lock.ts";

/** What a patch or an undo needs in order to write. */
export interface Workspace {
	journal: Journal;
	/** Pi's per-file mutation queue. */
	queue<T>(path: string, work: () => Promise<T>): Promise<T>;
	/** Tells the user that an interrupted patch was found and dealt with. */
	reportRecovery(report: string): void;
}

export interface Target {
	path: string;
	/** The path with the links among its folders resolved. */
	place: string;
	/** What is at `place`. */
	stats: BigIntStats | undefined;
	/** The place, with a link there resolved too, in the case that the system compares. */
	key: string;
	/** Device and inode of the file behind the path, if there is one. */
	inode: string | undefined;
}

function identify(paths: string[]): Target[] {
	const directories = new Map<string, string>();
	const realDirectory = (path: string): string => {
		const real =
			directories.get(path) ??
			ifPresent(() => realpathSync.native(path)) ??
			(dirname(path) === path ? path : join(realDirectory(dirname(path)), basename(path)));
		directories.set(path, real);
		return real;
	};
	return paths.map((path) => {
		try {
			const place = join(realDirectory(dirname(path)), basename(path));
			const stats = lstat(place);
			const real = (stats?.isSymbolicLink() && ifPresent(() => realpathSync.native(place))) || place;
			const file = real === place ? stats : lstat(real);
			const key = process.platform === "win32" ? real.toLowerCase() : real;
			// Some network file systems give every file inode 0.
			return { path, place, stats, key, inode: file && (file.ino ? `${file.dev}:${file.ino}` : key) };
		} catch (error) {
			throw verificationFailure(`Failed to resolve ${path}: ${pathErrorMessage(error)}`);
		}
	});
}

/** Whether two names of one file are a single directory entry, on a file system that ignores case or composition. */
function areSpellings(a: string, b: string): boolean {
	if (foldName(a) !== foldName(b) || lstat(dirname(a))?.ino !== lstat(dirname(b))?.ino) return false;
	const listed = readdirSync(dirname(a));
	return basename(a) === basename(b) || !(listed.includes(basename(a)) && listed.includes(basename(b)));
}

/**
 * Maps each place to the first spelling of its directory entry. Two different entries for one file are refused: each
 * would be planned from the same old bytes, and one edit would be lost.
 */
export function firstSpellings(targets: Target[]): Map<string, string> {
	const byFile = new Map<string, Target>();
	const spellings = new Map<string, string>();
	for (const target of targets) {
		const { path, place, stats, key, inode = key } = target;
		const first = byFile.get(inode) ?? target;
		byFile.set(inode, first);
		if (first.place !== place && stats && !areSpellings(first.place, place))
			throw verificationFailure(`invalid patch: ${first.path} and ${path} are the same file. Use one path for it.`);
		spellings.set(place, first.place);
		const inside = stats?.isSymbolicLink() && targets.find((other) => other.path.startsWith(path + sep));
		if (inside) throw verificationFailure(`invalid patch: it changes the link ${path} and ${inside.path} behind it.`);
	}
	return spellings;
}

/**
 * Runs `work` while holding Pi's queue for every path, and the lock against other Pi processes. The queues are taken in
 * one order, so that two holders never wait for each other. An abort while waiting gives them up, and `work` never runs.
 */
export async function withTargets<T>(
	paths: string[],
	{ journal, queue, reportRecovery }: Workspace,
	signal: AbortSignal | undefined,
	work: (targets: Target[]) => T,
): Promise<T> {
	const before = identify(paths);
	// Two names of one file may share a queue, and taking that twice would wait for ever.
	const onePerFile = new Map(before.map((target) => [target.inode ?? target.key, target]));
	const order = [...onePerFile.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
	const released = Promise.withResolvers<void>();
	let waiting = Promise.withResolvers<void>();
	const abort = () => waiting.reject(signal?.reason);
	signal?.addEventListener("abort", abort);
	try {
		for (const { path } of order) {
			signal?.throwIfAborted();
			waiting = Promise.withResolvers<void>();
			const { resolve, reject } = waiting;
			queue(path, () => {
				resolve();
				return released.promise;
			}).catch(reject);
			await waiting.promise;
		}
		return await withProcessLock(
			"patches",
			() => {
				// A half-written patch goes first. Rolled back later, it would take this work with it.
				const reports = journal.recover();
				for (const report of reports) reportRecovery(report);
				const targets = identify(paths);
				const replaced = targets.find(
					({ key, inode }, at) => key !== before[at]?.key || (inode !== before[at].inode && reports.length === 0),
				);
				if (!replaced) return work(targets);
				throw verificationFailure(
					`${replaced.path} was replaced while the patch waited for it. Read it again and retry.`,
				);
			},
			signal,
		);
	} finally {
		signal?.removeEventListener("abort", abort);
		released.resolve();
	}
}
