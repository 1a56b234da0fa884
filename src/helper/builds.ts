/**
 * Lets a running Pi keep the build that it started with, through an upgrade or a removal.
 *
 * Each build has a folder that never changes. A Pi holds it by writing its process id into the folder's `held-by/`.
 * A build that is no longer wanted is removed at once if no Pi holds it, and otherwise by the last such Pi as it quits.
 *
 * A Pi package is replaced in place by `pi update`, so a Pi runs it from a folder of hard links. The link to the large
 * binary belongs to that one process and goes when it quits, which lets `pi remove` free the space.
 */
import { existsSync, linkSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { ifPresent, makePrivateDir, renameWithRetry } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { BINARY_NAME, processHelperDir } from "./locate.ts";

/** What the build writes into the extension's entry. */
export interface BuildInfo {
	/** The version and a hash of the source. */
	id: string;
	/** `setup` put it in a folder of its own. A `package` is replaced in place by updates. A `checkout` is left alone. */
	route: "setup" | "package" | "checkout";
	/** The build's folder, relative to the entry's. */
	dir: string;
	/** The entry refuses to load on an older Pi. */
	oldestPi: string;
	/** The bundles of `extension/core.ts` and of this file. Their names hold hashes, because /reload keeps loaded modules. */
	core: string;
	builds: string;
}

const HOLDERS = "held-by";
/** A file of this name marks a build that is to be removed once no Pi holds it. */
const UNWANTED = "unwanted";

export const setupBuildsDir = (agentDir: string) => statePath(agentDir, "builds");
export const packageBuildsDir = (agentDir: string) => statePath(agentDir, "package-builds");

/** Holds the build in `dir` until this process exits, and returns the folder to run it from. */
export function holdBuild({ id, route }: BuildInfo, dir: string, agentDir: string): string {
	const binary = join(dir, BINARY_NAME);
	// A package that was installed without its scripts has no binary, and its helper runs from the source beside it.
	if (route === "package" && !existsSync(binary)) return dir;
	try {
		const held = route === "package" ? linkPackage(dir, packageBuildsDir(agentDir), id) : dir;
		writeFileSync(join(makePrivateDir(join(held, HOLDERS)), String(process.pid)), "", { mode: 0o600 });
		releaseAtExit(held);
		if (route === "package") linkHelper(binary, held);
		return held;
	} catch {
		// The disk is read-only or cannot link. The build still runs, without the protection.
		return dir;
	}
}

/** A host that embeds Pi loads the extension once for each session, and /reload loads it again. */
const heldHere = new Set<string>();

function releaseAtExit(dir: string): void {
	if (heldHere.has(dir)) return;
	heldHere.add(dir);
	process.once("exit", () => {
		try {
			rmSync(join(dir, HOLDERS, String(process.pid)), { force: true });
			rmSync(processHelperDir(dir), { recursive: true, force: true });
			// Other builds are looked at too, because a Pi that was killed, or ran release 0.1.0, did not clean up.
			for (const id of namesIn(dirname(dir))) {
				const build = join(dirname(dir), id);
				if (existsSync(join(build, UNWANTED))) removeUnlessHeld(build);
			}
		} catch {
			// On Windows the helper may still be running. The next Pi or setup removes what is left.
		}
	});
}

/** Gives a package's build, all but its binary, a folder of hard links. */
function linkPackage(source: string, root: string, id: string): string {
	const dir = join(root, id);
	if (existsSync(dir)) return dir;
	const draft = mkdtempSync(join(makePrivateDir(root), "."));
	try {
		linkTree(source, draft);
		renameWithRetry(draft, dir);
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
		if (entry.name === BINARY_NAME) continue;
		(entry.isDirectory() ? linkTree : linkSync)(join(from, entry.name), join(to, entry.name));
	}
}

/** Links the binary for this process, and removes the links of any Pi that was killed before it could. */
function linkHelper(binary: string, buildDir: string): void {
	const own = makePrivateDir(processHelperDir(buildDir));
	for (const pid of namesIn(dirname(own))) {
		if (!isRunning(Number(pid))) rmSync(join(dirname(own), pid), { recursive: true, force: true });
	}
	if (!existsSync(join(own, BINARY_NAME))) linkSync(binary, join(own, BINARY_NAME));
}

/** Removes every build but those in `keep`. Returns the folders of those that stay until a running Pi quits. */
export function pruneBuilds(root: string, keep: readonly (string | undefined)[]): string[] {
	const held: string[] = [];
	for (const id of namesIn(root).filter((name) => !name.startsWith("."))) {
		const dir = join(root, id);
		if (keep.includes(id)) rmSync(join(dir, UNWANTED), { force: true });
		else if (!removeUnlessHeld(dir)) {
			writeFileSync(join(dir, UNWANTED), "", { mode: 0o600 });
			held.push(dir);
		}
	}
	return held;
}

export const isHeld = (dir: string) => namesIn(join(dir, HOLDERS)).map(Number).some(isRunning);

/** Says whether it removed the build. */
function removeUnlessHeld(dir: string): boolean {
	if (isHeld(dir)) return false;
	rmSync(dir, { recursive: true, force: true });
	return true;
}

function namesIn(dir: string): string[] {
	return ifPresent(() => readdirSync(dir)) ?? [];
}
