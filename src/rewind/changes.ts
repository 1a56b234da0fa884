/** Compares two snapshots, and restates their differences as the steps that undo works with. */
import { basename, dirname } from "node:path";
import { type Entry, lstat, sameEntry } from "../patch/disk.ts";
import { excerptOf } from "../patch/excerpt.ts";
import { rewriteOf } from "../patch/rewrite.ts";
import { makesOrRemovesFolder, movesFolder, pathsOf, type Step } from "../patch/steps.ts";
import { type Blob, type BlobChange, differingBlobs, fitInRecord, LINK_MODE, readBlobs } from "./blobs.ts";
import { type Move, MovedFolders } from "./folder-moves.ts";
import { type Folders, listedEntryFor, lstatIfAny, unlessInaccessible, withFoldersAbove } from "./folders.ts";
import { isGenerated } from "./generated-files.ts";
import type { PrivateGit } from "./git.ts";
import { newRepositories, olderFileState, vanishedEntries } from "./left-out.ts";
import { type Snapshot, usualMode } from "./snapshots.ts";

/** `undefined` means that nothing is at the path. */
export interface Change {
	path: string;
	before: Entry | undefined;
	after: Entry | undefined;
}

export interface Comparison {
	changes: Change[];
	/** The entries that moved along with their folder, and whose content is not among the `changes`. */
	moves: Move[];
	/** Paths that changed, but whose old or new content is not kept. */
	leftOut: string[];
	/** Ignored entries, and the `.git` of nested repositories, that are gone and are not among the `moves`. */
	vanished: string[];
	/** Those of the `moves` whose file was also written, by their old path. */
	rewritten: string[];
	/** The `.git` of each repository that was created, which undo leaves. */
	newRepositories: string[];
	/** Whether content that no record will hold may be gone from its place, and so may survive only among the `changes`. */
	hasUnrecordedLoss: boolean;
	/** Every file that differs between the snapshots, also one that is in neither list because it used to be ignored. */
	differing: ReadonlySet<string>;
}

export interface CompareOptions {
	/** Paths that are not read. */
	skip(path: string): boolean;
	/** The paths that patches have changed in the same time, and that their records know by these names. */
	patched: string[];
	/** A file that was born before this time was not created by the run. */
	runStartedAt: number;
}

export async function compareSnapshots(
	git: PrivateGit,
	[old, next]: [Snapshot, Snapshot],
	{ skip, patched, runStartedAt }: CompareOptions,
): Promise<Comparison> {
	const differing = await differingBlobs(git, old, next);
	const oldFiles = new Set(differing.flatMap(({ path, before }) => (before ? path : [])));
	const newFiles = new Set(differing.flatMap(({ path, after }) => (after ? path : [])));
	/** Whether the path existed, but the snapshot left it out as ignored. `known` are files that the snapshot has. */
	const wasIgnored = (path: string, { folders }: Snapshot, known: Set<string>) => {
		const entry = listedEntryFor(path, folders);
		return entry !== undefined && !known.has(entry) && !folders.has(entry);
	};

	const movedFolders = new MovedFolders(old, next, differing, patched);
	const moves = await movedFolders.unrecordedEntries(git);
	const [sources, destinations] = [new Set(moves.map(({ path }) => path)), new Set(moves.map(({ to }) => to))];
	const isCovered = (path: string) =>
		skip(path) || (moves.length > 0 && withFoldersAbove(path).some((each) => destinations.has(each)));

	const movedAsTheyWere = moves.filter(({ path, to }) => old.leftOut.get(path) === next.leftOut.get(to));
	const leftOut = new Set(
		[...old.leftOut.keys(), ...next.leftOut.keys()].filter(
			(path) => old.leftOut.get(path) !== next.leftOut.get(path) && !isCovered(path),
		),
	);
	for (const { path } of movedAsTheyWere) leftOut.delete(path);
	const vanished = [
		...vanishedEntries(old.folders, next.folders, new Set([...oldFiles, ...old.leftOut.keys()])),
		...[...destinations].filter((path) => listedEntryFor(path, old.folders) === path),
	].filter((path) => !sources.has(path));
	const isFromElsewhere = elsewhereJudge(differing, old.folders, vanished, runStartedAt);
	const rewritten = moves.flatMap(({ path, to, entry }) =>
		!entry && (lstatIfAny(to)?.mtimeMs ?? 0) > old.startedAt ? path : [],
	);
	// Something may have been taken out of a moved entry, whose old content we do not know.
	const oldContents = new Set(differing.map(({ before }) => before?.id));
	const isNewContent = ({ path, after }: BlobChange) => after && !oldContents.has(after.id) && !isCovered(path);
	const mayHoldWork = (path: string) => !isGenerated(path, git.workTree);
	const unknownEntries = [...rewritten, ...moves.filter(movesFolder).map(({ path }) => path)];
	let hasMovedInFile = unknownEntries.some(mayHoldWork) && differing.some(isNewContent);
	// Undo deletes what counts as created. That must never hit a file which existed before, ignored or in another place.
	const recordable = differing.filter((change) => {
		const { path, before } = change;
		if (isCovered(path) || old.leftOut.has(path) || next.leftOut.has(path)) return false;
		if (!before && wasIgnored(path, old, oldFiles)) return false;
		if (!isFromElsewhere(change)) return true;
		// Where it has replaced a file, undo is the only way back to that one.
		if (before) hasMovedInFile = true;
		else leftOut.add(path);
		return before !== undefined;
	});
	let { kept, dropped } = await fitInRecord(git, recordable);
	if (dropped.length > 0) {
		// A move takes no room in a record, but says less about the file if it is changed again later.
		const unchanged = movedFolders.unchangedFiles(recordable);
		const moved = new Set(unchanged.flatMap(pathsOf));
		for (const move of unchanged) moves.push(move);
		({ kept, dropped } = await fitInRecord(
			git,
			recordable.filter(({ path }) => !moved.has(path)),
		));
	}
	const contents = await readBlobs(git, kept);
	const notKept = [...leftOut, ...dropped];
	const lost = [...vanished, ...notKept.filter((path) => oldFiles.has(path) || old.leftOut.has(path))];

	const changes = new Map<string, Change>();
	for (const { path, before, after } of kept) {
		const entryIn = (snapshot: Snapshot, blob?: Blob) => blob && toEntry(path, blob, contents, snapshot);
		changes.set(path, { path, before: entryIn(old, before), after: entryIn(next, after) });
	}
	for (const path of new Set([...old.folders.keys(), ...next.folders.keys()])) {
		const [oldMode, newMode] = [old.folders.get(path)?.mode, next.folders.get(path)?.mode];
		// The sandbox keeps an empty `.pi` in a project that has none, in order to protect that name.
		if (oldMode === newMode || isCovered(path) || (oldMode === undefined && basename(path) === ".pi")) continue;
		if (oldMode === undefined ? wasIgnored(path, old, oldFiles) : wasIgnored(path, next, newFiles)) continue;
		const change = changes.get(path) ?? { path, before: undefined, after: undefined };
		if (oldMode !== undefined) change.before = { kind: "directory", mode: oldMode };
		if (newMode !== undefined) change.after = { kind: "directory", mode: newMode };
		changes.set(path, change);
	}
	return {
		changes: [...changes.values()],
		moves,
		leftOut: notKept,
		vanished,
		rewritten,
		hasUnrecordedLoss: hasMovedInFile || lost.some(mayHoldWork),
		newRepositories: newRepositories(old.folders, next.folders).filter((path) => !destinations.has(path)),
		differing: new Set([...oldFiles, ...newFiles]),
	};
}

/**
 * Returns a test of whether a file's new content was moved here from outside the snapshots, such as from a downloads
 * folder or an ignored name. The `vanished` entries are ignored ones that are no longer where they were.
 */
function elsewhereJudge(differing: BlobChange[], oldFolders: Folders, vanished: string[], runStartedAt: number) {
	const oldContents = Map.groupBy(differing, ({ before }) => before?.id);
	const newContents = Map.groupBy(differing, ({ after }) => after?.id);
	const hasFewerCopies = (id: string) => (newContents.get(id)?.length ?? 0) < (oldContents.get(id)?.length ?? 0);
	// A recorded file that is gone may have been renamed and then edited, which looks the same.
	const mayBeRenamedFile = differing.some(({ before, after }) => before && !after && hasFewerCopies(before.id));
	const vanishedNames = new Set(vanished.map((path) => basename(path)));

	return ({ path, before, after }: BlobChange): boolean => {
		if (!after || oldContents.has(after.id)) return false;
		const older = olderFileState(path, runStartedAt);
		if (older === "unedited") return true;
		if (before) return false;
		if (older === "edited" && !mayBeRenamedFile) return true;
		// Only its name or a new folder's still tells where it came from, also after `sed -i`, which makes a new file.
		for (let entry = path; !oldFolders.has(entry) && entry !== dirname(entry); entry = dirname(entry))
			if (vanishedNames.has(basename(entry))) return true;
		return false;
	};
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

/**
 * The steps come in an order that could be performed: removals from the deepest path up, creations downwards, and the
 * `moves` while both the old folders and the new ones exist.
 */
export function toSteps(changes: Change[], moves: Move[]): Step[] {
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
	const byKind = (steps: Step[]) => Object.groupBy(steps, (step) => (makesOrRemovesFolder(step) ? "folders" : "files"));
	const [removed, created] = [byKind(removals.reverse()), byKind(creations)];
	return [removed.files, created.folders, moves, removed.folders, created.files, edits].flatMap((steps) => steps ?? []);
}
