/** Compares two snapshots, and restates their differences as the steps that undo works with. */
import { basename, dirname, join } from "node:path";
import { type Entry, lstat, sameEntry } from "../patch/disk.ts";
import { excerptOf } from "../patch/excerpt.ts";
import { rewriteOf } from "../patch/rewrite.ts";
import type { Step } from "../patch/steps.ts";
import { type Folders, listedEntryFor, unlessInaccessible } from "./folders.ts";
import type { PrivateGit } from "./git.ts";
import { olderFileState, vanishedEntries } from "./left-out.ts";
import { MAX_RECORD_BYTES, MAX_RECORD_FILES } from "./limits.ts";
import { type Snapshot, usualMode } from "./snapshots.ts";

/** `undefined` means that nothing is at the path. */
export interface Change {
	path: string;
	before: Entry | undefined;
	after: Entry | undefined;
}

export interface Comparison {
	changes: Change[];
	/** Paths that changed, but whose old or new content is not kept. */
	leftOut: string[];
	/** Ignored entries, and the `.git` of nested repositories, that are no longer where they were. */
	vanished: string[];
	/** Changed files whose new content may have been moved here from where no snapshot reaches. */
	onlyCopies: string[];
	/** Every file that differs between the snapshots, also one that is in neither list because it used to be ignored. */
	differing: ReadonlySet<string>;
}

/** A file or link in one of git's trees. */
interface Blob {
	gitMode: string;
	id: string;
}

interface BlobChange {
	path: string;
	before?: Blob;
	after?: Blob;
}

const LINK_MODE = "120000";

/** Paths that `skip` accepts are not read. A file that was born before `runStartedAt` was not created by the run. */
export async function compareSnapshots(
	git: PrivateGit,
	[old, next]: [Snapshot, Snapshot],
	{ skip, runStartedAt }: { skip(path: string): boolean; runStartedAt: number },
): Promise<Comparison> {
	const differing = await differingBlobs(git, old, next);
	const oldFiles = new Set(differing.flatMap(({ path, before }) => (before ? path : [])));
	const newFiles = new Set(differing.flatMap(({ path, after }) => (after ? path : [])));
	/** Whether the path existed, but the snapshot left it out as ignored. `known` are files that the snapshot has. */
	const wasIgnored = (path: string, { folders }: Snapshot, known: Set<string>) => {
		const entry = listedEntryFor(path, folders);
		return entry !== undefined && !known.has(entry) && !folders.has(entry);
	};

	const leftOut = [...new Set([...old.leftOut.keys(), ...next.leftOut.keys()])].filter(
		(path) => old.leftOut.get(path) !== next.leftOut.get(path),
	);
	const vanished = vanishedEntries(old.folders, next.folders, new Set([...oldFiles, ...old.leftOut.keys()]));
	const isFromElsewhere = elsewhereJudge(differing, old.folders, vanished, runStartedAt);
	const onlyCopies: string[] = [];
	// Undo deletes what counts as created. That must never hit a file which existed before, ignored or in another place.
	const recordable = differing.filter((change) => {
		const { path, before } = change;
		if (skip(path) || old.leftOut.has(path) || next.leftOut.has(path)) return false;
		if (!before && wasIgnored(path, old, oldFiles)) return false;
		if (!isFromElsewhere(change)) return true;
		// Where it has replaced a file, undo is the only way back to that one.
		(before ? onlyCopies : leftOut).push(path);
		return before !== undefined;
	});
	const { kept, dropped } = await fitInRecord(git, recordable);
	const contents = await readBlobs(git, kept);

	const changes = new Map<string, Change>();
	for (const { path, before, after } of kept) {
		const entryIn = (snapshot: Snapshot, blob?: Blob) => blob && toEntry(path, blob, contents, snapshot);
		changes.set(path, { path, before: entryIn(old, before), after: entryIn(next, after) });
	}
	for (const path of new Set([...old.folders.keys(), ...next.folders.keys()])) {
		const [oldMode, newMode] = [old.folders.get(path)?.mode, next.folders.get(path)?.mode];
		// The sandbox keeps an empty `.pi` in a project that has none, in order to protect that name.
		if (oldMode === newMode || skip(path) || (oldMode === undefined && basename(path) === ".pi")) continue;
		if (oldMode === undefined ? wasIgnored(path, old, oldFiles) : wasIgnored(path, next, newFiles)) continue;
		const change = changes.get(path) ?? { path, before: undefined, after: undefined };
		if (oldMode !== undefined) change.before = { kind: "directory", mode: oldMode };
		if (newMode !== undefined) change.after = { kind: "directory", mode: newMode };
		changes.set(path, change);
	}
	return {
		changes: [...changes.values()],
		leftOut: [...leftOut, ...dropped].filter((path) => !skip(path)),
		vanished,
		onlyCopies,
		differing: new Set([...oldFiles, ...newFiles]),
	};
}

/**
 * Returns a test of whether a file's new content was moved here from outside the snapshots, such as from a downloads
 * folder or an ignored name. The `vanished` entries are ignored ones that are no longer where they were.
 */
function elsewhereJudge(differing: BlobChange[], oldFolders: Folders, vanished: string[], runStartedAt: number) {
	const [oldContents, newContents] = [new Set<unknown>(), new Set<unknown>()];
	for (const { before, after } of differing) {
		oldContents.add(before?.id);
		newContents.add(after?.id);
	}
	// A recorded file that is gone may have been renamed and then edited, which looks the same.
	const mayBeRenamedFile = differing.some(({ before, after }) => before && !after && !newContents.has(before.id));
	const vanishedNames = new Set(vanished.map((path) => basename(path)));

	return ({ path, before, after }: BlobChange): boolean => {
		if (!after || oldContents.has(after.id)) return false;
		const older = olderFileState(path, runStartedAt);
		if (older === "unedited") return true;
		if (before) return false;
		if (older === "edited") return !mayBeRenamedFile || vanished.length > 0;
		// An editor such as `sed -i` makes a new file, so only its name or a new folder's still tells where it came from.
		for (let entry = path; !oldFolders.has(entry) && entry !== dirname(entry); entry = dirname(entry))
			if (vanishedNames.has(basename(entry))) return true;
		return false;
	};
}

async function differingBlobs(git: PrivateGit, old: Snapshot, next: Snapshot): Promise<BlobChange[]> {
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
async function fitInRecord(git: PrivateGit, changes: BlobChange[]): Promise<{ kept: BlobChange[]; dropped: string[] }> {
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

async function readBlobs(git: PrivateGit, changes: BlobChange[]): Promise<Map<string, Buffer>> {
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

function toEntry(path: string, { gitMode, id }: Blob, contents: Map<string, Buffer>, snapshot: Snapshot): Entry {
	const bytes = contents.get(id) as Buffer;
	if (gitMode === LINK_MODE) return { kind: "link", target: bytes.toString() };
	return { kind: "file", bytes, mode: snapshot.modes.get(path) ?? usualMode(gitMode === "100755", snapshot.umask) };
}

/**
 * The changed files that have a hard link which did not change with them, as after `ln -f` or an install from a
 * package cache. Undo must replace such a file, because writing into it would overwrite the other name's content too.
 */
function sharedWithOtherFiles(changes: Change[]): Set<string> {
	const linked = changes.flatMap(({ path, before, after }) => {
		const stats = before?.kind === "file" && after?.kind === "file" ? unlessInaccessible(() => lstat(path)) : undefined;
		return stats && stats.nlink > 1 ? { path, links: Number(stats.nlink), inode: `${stats.dev}:${stats.ino}` } : [];
	});
	const byInode = Map.groupBy(linked, ({ inode }) => inode);
	return new Set(linked.filter(({ inode, links }) => byInode.get(inode)?.length !== links).map(({ path }) => path));
}

/** The steps come in an order that could be performed: removals from the deepest path up, then creations downwards. */
export function toSteps(changes: Change[]): Step[] {
	const [removals, creations, edits]: [Step[], Step[], Step[]] = [[], [], []];
	const shared = sharedWithOtherFiles(changes);
	for (const { path, before, after } of changes.toSorted((a, b) => a.path.length - b.path.length)) {
		const isEditInPlace = before?.kind === after?.kind && (!shared.has(path) || sameEntry(before, after));
		if (isEditInPlace && before && after && before.kind !== "link" && after.kind !== "link") {
			if (before.kind === "file" && after.kind === "file" && !sameEntry(before, after)) {
				const rewrite = rewriteOf(before.bytes, after.bytes);
				edits.push({ op: "write", path, ...(excerptOf(rewrite) ?? rewrite) });
			}
			if (before.mode !== undefined && after.mode !== undefined && before.mode !== after.mode)
				edits.push({ op: "chmod", path, oldMode: before.mode, newMode: after.mode });
		} else if (!sameEntry(before, after)) {
			if (before) removals.push({ op: "remove", path, entry: before });
			if (after) creations.push({ op: "create", path, entry: after });
		}
	}
	return [...removals.reverse(), ...creations, ...edits];
}
