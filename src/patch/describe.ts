/** Diffs between two known states of a path, for undo's preview and `/codex diff`. */
import { realpathSync } from "node:fs";
import { basename, isAbsolute, relative, sep } from "node:path";
import { ifPresent } from "../common/files.ts";
import { compareBytes, isBinary } from "./compare.ts";
import { diffBody, type FileDiff } from "./diff.ts";
import { contentId, type Entry, type FileEntry, sameEntry } from "./disk.ts";
import { pairByPathEnding } from "./path-pairs.ts";

const NOTHING = Buffer.alloc(0);

export function isInside(folder: string, path: string): boolean {
	const rest = relative(folder, path);
	return rest !== ".." && !rest.startsWith(`..${sep}`) && !isAbsolute(rest);
}

/** Returns a function that names a real path for the user: relative to `cwd` if it lies there. */
export function namerFor(cwd: string): (path: string) => string {
	const root = ifPresent(() => realpathSync.native(cwd)) ?? cwd;
	return (path) => (isInside(root, path) ? relative(root, path) || "." : path);
}

export function describeModes(oldMode: number | undefined, newMode: number | undefined): string | undefined {
	if (oldMode === undefined || newMode === undefined || oldMode === newMode) return undefined;
	return `mode ${oldMode.toString(8)} to ${newMode.toString(8)}`;
}

/** A diff's rows do not show them, so a converted line looks unchanged. */
function describeLineEndings(old: Buffer, next: Buffer): string | undefined {
	const endingOf = (text: Buffer) => (text.includes("\r\n") ? "CRLF" : text.includes("\n") ? "LF" : undefined);
	const [from, to] = [old, next].map((bytes) => (isBinary(bytes) ? undefined : endingOf(bytes)));
	return from && to && from !== to ? `${from} to ${to}` : undefined;
}

/** Undefined if the two states are the same. A folder's name gets a closing slash. */
export function describeChange(name: string, old: Entry | undefined, next: Entry | undefined): FileDiff | undefined {
	const modeOf = (entry: Entry | undefined) => (entry?.kind === "link" ? undefined : entry?.mode);
	const modes = old?.kind === next?.kind ? describeModes(modeOf(old), modeOf(next)) : undefined;
	const same = sameEntry(old, next);
	if (same && !modes) return undefined;

	const bytesOf = (entry: Entry | undefined) => (entry?.kind === "file" && !same ? entry.bytes : NOTHING);
	const shown = next ?? old;
	const remarks = [
		shown?.kind === "link" && `link to ${shown.target}`,
		[old, next].map(bytesOf).some(isBinary) && "binary",
		old && next && describeLineEndings(bytesOf(old), bytesOf(next)),
		modes,
	].filter(Boolean);
	return {
		action: old ? (next ? "update" : "delete") : "add",
		path: shown?.kind === "directory" ? name + sep : name,
		...(same ? diffBody([]) : compareBytes(bytesOf(old), bytesOf(next))),
		...(remarks.length > 0 && { remark: remarks.join(", ") }),
	};
}

export interface NamedChange {
	name: string;
	old: Entry | undefined;
	next: Entry | undefined;
}

export function describeMove(from: string, { name, old, next }: NamedChange): FileDiff {
	const end = next?.kind === "directory" ? sep : "";
	return { ...(describeChange("", old, next) ?? diffBody([])), action: "move", path: name + end, from: from + end };
}

/** As `describeChange`, but a file that is removed in one place and added in another is shown as a move. */
export function describeChanges(changes: NamedChange[]): FileDiff[] {
	const removed = changes.filter(({ old, next }) => old?.kind === "file" && !next);
	const added = changes.filter(({ old, next }) => next?.kind === "file" && !old);
	const candidates = removed.length > 0 && added.length > 0 ? [...removed, ...added] : [];
	const bytesOf = ({ old, next }: NamedChange) => ((old ?? next) as FileEntry).bytes;
	const paired = new Set<NamedChange>();
	const pairUp = (alike: NamedChange[]) => {
		const unpaired = (side: "old" | "next") => alike.filter((change) => change[side] && !paired.has(change));
		const asMove = (source: NamedChange | undefined, change: NamedChange) => {
			if (source) paired.add(source).add(change);
			return source ? describeMove(source.name, { ...change, old: source.old }) : [];
		};
		const certain = pairByPathEnding(unpaired("old"), unpaired("next"), ({ name }) => name);
		const moves = certain.flatMap(([source, change]) => asMove(source, change));
		const sources = unpaired("old");
		return [...moves, ...unpaired("next").flatMap((change, at) => asMove(sources[at], change))];
	};
	// Empty files are all alike, so only their names can pair them.
	const keyOf = (change: NamedChange) =>
		bytesOf(change).length > 0 ? contentId(bytesOf(change)) : `/${basename(change.name)}`;
	const moves = [...Map.groupBy(candidates, keyOf).values()].flatMap(pairUp);
	const others = changes.filter((change) => !paired.has(change));
	return [...moves, ...others.flatMap(({ name, old, next }) => describeChange(name, old, next) ?? [])];
}

/** Drops each folder that is added or removed only along with something listed inside it. Sorts the rest by path. */
export function withoutImpliedFolders(files: FileDiff[]): FileDiff[] {
	const implied = new Set<string>();
	for (const path of files.flatMap(({ path, from }) => (from ? [path, from] : path)))
		for (let at = path.indexOf(sep); at >= 0 && at < path.length - 1; at = path.indexOf(sep, at + 1))
			implied.add(path.slice(0, at + 1));
	return files
		.filter(({ action, path }) => action === "update" || action === "move" || !implied.has(path))
		.sort((a, b) => Number(a.path > b.path) - Number(a.path < b.path));
}
