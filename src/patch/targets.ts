/** Which files some paths really are, and holding those files against other tools. */
import { type BigIntStats, realpathSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import { unverified } from "./errors.ts";
import { lstat } from "./steps.ts";

/** Pi's per-file mutation queue. */
export type FileQueue = <T>(path: string, work: () => Promise<T>) => Promise<T>;

export interface Target {
	path: string;
	/** The path with the links among its directories resolved. */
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
			throw unverified(`Failed to resolve ${path}: ${errorMessage(error)}`);
		}
	});
}

/** Two names for one file would each be planned from the same old bytes, and one edit would be lost. */
export function findAliases(targets: Target[]): [string, string] | undefined {
	const seen = new Map<string, string>();
	for (const { path, key, inode = key } of targets) {
		const alias = seen.get(inode);
		if (alias) return [alias, path];
		seen.set(inode, path);
	}
	return undefined;
}

export function refuseAliases(targets: Target[]): void {
	const aliases = findAliases(targets);
	if (aliases) throw unverified(`invalid patch: ${aliases.join(" and ")} are the same file. Use one path for it.`);
	for (const { path, stats } of targets) {
		const inside = stats?.isSymbolicLink() && targets.find((other) => other.path.startsWith(path + sep));
		if (inside) throw unverified(`invalid patch: it changes the link ${path} and ${inside.path} behind it.`);
	}
}

/**
 * Runs `work` while holding the queue of every path. The queues are taken in one order, so that two holders never wait
 * for each other. An abort while waiting gives them up, and `work` never runs.
 */
export async function withTargets<T>(
	paths: string[],
	queue: FileQueue,
	signal: AbortSignal | undefined,
	work: (targets: Target[]) => T,
): Promise<T> {
	const before = identify(paths);
	const order = [...new Map(before.map((target) => [target.key, target])).values()].sort((a, b) =>
		a.key < b.key ? -1 : 1,
	);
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
		signal?.throwIfAborted();
		const targets = identify(paths);
		const moved = targets.find(({ key, inode }, at) => key !== before[at]?.key || inode !== before[at].inode);
		if (moved) throw unverified(`${moved.path} was replaced while the patch waited for it. Read it again and retry.`);
		return work(targets);
	} finally {
		signal?.removeEventListener("abort", abort);
		released.resolve();
	}
}
