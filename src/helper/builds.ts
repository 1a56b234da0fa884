/**
 * Each build has a folder that never changes, so that a running Pi finds its own chunks and helper after an upgrade.
 * A Pi names itself in the folder's `held-by/`, and a folder is removed only once none of those still runs.
 */

import { existsSync, linkSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { ifPresent, makePrivateDir } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { BINARY_NAME } from "./locate.ts";

/** What the build writes into the extension's entry. */
export interface BuildInfo {
	/** The version and a hash of the source. */
	id: string;
	/** `setup` put it in a folder of its own. A `package` is replaced in place by updates. A `checkout` is left alone. */
	route: "setup" | "package" | "checkout";
	/** The build's folder, from the entry's. */
	dir: string;
	oldestPi: string;
	/** File names in `extension/`. They hold hashes, because /reload keeps natively loaded modules. */
	core: string;
	builds: string;
}

const HOLDERS = "held-by";

export const setupBuildsDir = (agentDir: string) => statePath(agentDir, "builds");
export const packageBuildsDir = (agentDir: string) => statePath(agentDir, "package-builds");

/** The folder that this process should run the build from. Where nothing can be written, that is where it lies. */
export function holdBuild({ id, route }: BuildInfo, dir: string, agentDir: string): string {
	let held = dir;
	try {
		if (route === "package") {
			// Installed without its scripts, it has no binary, and its helper runs from the source beside it.
			if (!existsSync(join(dir, BINARY_NAME))) return dir;
			held = adopt(dir, packageBuildsDir(agentDir), id);
		}
		const mark = join(makePrivateDir(join(held, HOLDERS)), String(process.pid));
		writeFileSync(mark, "", { flag: "wx", mode: 0o600 });
		process.once("exit", () => rmSync(mark, { force: true }));
	} catch {
		// Already held since before a reload, or a disk that is read-only or cannot link.
	}
	return held;
}

/** Gives a package's build a folder of hard links, which takes no space until an update removes the originals. */
function adopt(source: string, root: string, id: string): string {
	const dir = join(root, id);
	if (existsSync(dir)) return dir;
	const draft = mkdtempSync(join(makePrivateDir(root), "."));
	try {
		linkTree(source, draft);
		renameSync(draft, dir);
	} catch (error) {
		rmSync(draft, { recursive: true, force: true });
		// Another Pi may have started at the same moment.
		if (!existsSync(dir)) throw error;
	}
	pruneBuilds(root, [id]);
	return dir;
}

function linkTree(from: string, to: string): void {
	mkdirSync(to, { recursive: true });
	for (const entry of readdirSync(from, { withFileTypes: true })) {
		(entry.isDirectory() ? linkTree : linkSync)(join(from, entry.name), join(to, entry.name));
	}
}

/** Removes the builds that are neither in `keep` nor held, and returns the folders of those that a Pi still holds. */
export function pruneBuilds(root: string, keep: readonly (string | undefined)[]): string[] {
	const held: string[] = [];
	for (const id of namesIn(root).filter((name) => !name.startsWith(".") && !keep.includes(name))) {
		const dir = join(root, id);
		if (namesIn(join(dir, HOLDERS)).map(Number).some(isRunning)) held.push(dir);
		else rmSync(dir, { recursive: true, force: true });
	}
	return held;
}

function namesIn(dir: string): string[] {
	return ifPresent(() => readdirSync(dir)) ?? [];
}
