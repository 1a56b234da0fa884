/** Keeps the saved values of past sessions from filling the disk. Projects and profiles are never touched. */
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ifPresent } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { BindingStore } from "./binding-store.ts";

const KEPT_GIB = 2;
const KEPT_DAYS = 7;
/** A session under this size frees too little to be worth emptying. */
const SMALL_BYTES = 1 << 20;

function measure(dir: string) {
	const files = (ifPresent(() => readdirSync(dir)) ?? []).flatMap(
		(name) => ifPresent(() => lstatSync(join(dir, name))) ?? [],
	);
	const usedAt = files.reduce((latest, { mtimeMs }) => Math.max(latest, mtimeMs), 0);
	// A sandboxed kernel could leave a link here, which Pi must not write through.
	const hasLinks = files.some((file) => file.isSymbolicLink());
	return { dir, usedAt, hasLinks, bytes: files.reduce((sum, { size }) => sum + size, 0) };
}

/** Drops the values of the least recently used sessions. Their names stay, so that a resume says what is gone. */
export async function expireSessions(agentDir: string): Promise<void> {
	const root = statePath(agentDir, "notebook", "sessions");
	const names = (ifPresent(() => readdirSync(root)) ?? []).filter((name) => !name.includes("."));
	const sessions = names.map((name) => measure(join(root, name))).sort((a, b) => b.usedAt - a.usedAt);
	const reason = `unused for ${KEPT_DAYS} days, with over ${KEPT_GIB} GiB saved by sessions`;
	let total = 0;
	for (const { dir, bytes, usedAt, hasLinks } of sessions) {
		total += bytes;
		const stale = Date.now() - usedAt > KEPT_DAYS * 86_400_000;
		if (total > KEPT_GIB * 2 ** 30 && stale && !hasLinks && bytes > SMALL_BYTES)
			await new BindingStore(dir, () => {}).dropFiles(reason);
	}
}
