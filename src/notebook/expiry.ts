/** Keeps the saved values of past sessions from filling the disk. Projects and profiles are never touched. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { ifPresent } from "../common/files.ts";
import { Shelf } from "./shelf.ts";

const KEPT_GIB = 2;
const KEPT_DAYS = 7;
/** A smaller session is not worth its loss. */
const SMALL_BYTES = 1 << 20;

function measure(dir: string): { dir: string; bytes: number; usedAt: number } {
	const files = (ifPresent(() => readdirSync(dir)) ?? []).flatMap(
		(name) => ifPresent(() => statSync(join(dir, name))) ?? [],
	);
	const usedAt = files.reduce((latest, { mtimeMs }) => Math.max(latest, mtimeMs), 0);
	return { dir, usedAt, bytes: files.reduce((sum, { size }) => sum + size, 0) };
}

/** Drops the values of the least recently used sessions. Their names stay, so that a resume says what is gone. */
export async function expireSessions(root: string): Promise<void> {
	const names = (ifPresent(() => readdirSync(root)) ?? []).filter((name) => !name.includes("."));
	const sessions = names.map((name) => measure(join(root, name))).sort((a, b) => b.usedAt - a.usedAt);
	const reason = `unused for ${KEPT_DAYS} days, with over ${KEPT_GIB} GiB saved by sessions`;
	let total = 0;
	for (const { dir, bytes, usedAt } of sessions) {
		total += bytes;
		const stale = Date.now() - usedAt > KEPT_DAYS * 86_400_000;
		if (total > KEPT_GIB * 2 ** 30 && stale && bytes > SMALL_BYTES) await new Shelf(dir, () => {}).forfeit(reason);
	}
}
