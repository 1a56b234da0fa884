/** Asks the private store which files differ between two snapshots, and what they held. */
import { join } from "node:path";
import type { PrivateGit } from "./git.ts";
import { MAX_RECORD_BYTES, MAX_RECORD_FILES } from "./limits.ts";
import type { Snapshot } from "./snapshots.ts";

/** A file or link in one of git's trees. */
export interface Blob {
	gitMode: string;
	id: string;
}

export interface BlobChange {
	path: string;
	before?: Blob;
	after?: Blob;
}

export const LINK_MODE = "120000";

export async function differingBlobs(git: PrivateGit, old: Snapshot, next: Snapshot): Promise<BlobChange[]> {
	const blob = (gitMode = "", id = "") => (/^1[02]0/.test(gitMode) ? { gitMode, id } : undefined);
	const changes = new Map<string, BlobChange>();
	const args = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=all", old.tree, next.tree];
	const fields = old.tree === next.tree ? [] : await git.fields(args);
	for (let at = 0; at < fields.length; at += 2) {
		const [oldMode, newMode, oldId, newId] = fields[at]?.slice(1).split(" ") ?? [];
		const path = join(git.workTree, fields[at + 1] ?? "");
		changes.set(path, { path, before: blob(oldMode, oldId), after: blob(newMode, newId) });
	}

	const onlyModeDiffers = (path: string) => old.modes.get(path) !== next.modes.get(path) && !changes.has(path);
	if ([...old.modes.keys(), ...next.modes.keys()].some(onlyModeDiffers)) {
		for (const line of await git.fields(["ls-tree", "-r", "-z", next.tree])) {
			const tab = line.indexOf("\t");
			const path = join(git.workTree, line.slice(tab + 1));
			const [gitMode, , id] = line.slice(0, tab).split(" ");
			if (onlyModeDiffers(path)) changes.set(path, { path, before: blob(gitMode, id), after: blob(gitMode, id) });
		}
	}
	return [...changes.values()];
}

const idsOf = ({ before, after }: BlobChange) => [before, after].flatMap((blob) => blob?.id ?? []);
const asLines = (changes: BlobChange[]) => [...new Set(changes.flatMap(idsOf))].map((id) => `${id}\n`).join("");

/** Keeps as many changes as one record may hold. Files that existed come first, since only they can be lost. */
export async function fitInRecord(
	git: PrivateGit,
	changes: BlobChange[],
): Promise<{ kept: BlobChange[]; dropped: string[] }> {
	// Even at the largest size of a file, the old and new versions of three files fit in a record.
	if (changes.length <= 3) return { kept: changes, dropped: [] };
	const listing = await git.text(["cat-file", "--batch-check"], { input: asLines(changes) });
	const sizes = new Map(listing.split("\n").map((line) => [line.split(" ")[0], Number(line.split(" ")[2])]));
	const sizeOf = (change: BlobChange) => idsOf(change).reduce((sum, id) => sum + (sizes.get(id) ?? 0), 0);
	const ranked = changes.toSorted((a, b) => Number(!a.before) - Number(!b.before) || sizeOf(a) - sizeOf(b));
	const [kept, dropped]: [BlobChange[], string[]] = [[], []];
	let total = 0;
	for (const change of ranked) {
		if (kept.length >= MAX_RECORD_FILES || total + sizeOf(change) > MAX_RECORD_BYTES) dropped.push(change.path);
		else {
			kept.push(change);
			total += sizeOf(change);
		}
	}
	return { kept, dropped };
}

export async function readBlobs(git: PrivateGit, changes: BlobChange[]): Promise<Map<string, Buffer>> {
	const contents = new Map<string, Buffer>();
	if (changes.length === 0) return contents;
	const output = await git.run(["cat-file", "--batch"], { input: asLines(changes) });
	for (let at = 0; at < output.length; ) {
		const start = output.indexOf(10, at) + 1;
		const [id = "", type, size] = output.toString("latin1", at, start - 1).split(" ");
		if (type !== "blob") throw new Error("the store has lost an earlier version of a file");
		contents.set(id, output.subarray(start, start + Number(size)));
		at = start + Number(size) + 1;
	}
	return contents;
}

/** The path of every file and link that a snapshot holds. */
export async function pathsIn(git: PrivateGit, { tree }: Snapshot): Promise<Set<string>> {
	const names = await git.fields(["ls-tree", "-r", "-z", "--name-only", tree]);
	return new Set(names.map((name) => join(git.workTree, name)));
}
