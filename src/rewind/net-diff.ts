/** Sums recorded steps up into diffs. It works from the records alone, so the user's edits are never part of them. */
import { sep } from "node:path";
import { plural } from "../common/text.ts";
import {
	describeChange,
	describeChanges,
	describeModes,
	type NamedChange,
	namerFor,
	withoutImpliedFolders,
} from "../patch/describe.ts";
import { diffBody, type FileDiff } from "../patch/diff.ts";
import { type Entry, sameEntry } from "../patch/disk.ts";
import { followingMovedFolders, pathAfter } from "../patch/moves.ts";
import { rewritten } from "../patch/rewrite.ts";
import { movesFolder, type Step } from "../patch/steps.ts";

/** Steps on one file that follow straight on each other. An edit by someone else in between starts a new stretch. */
interface Stretch {
	firstPath: string;
	path: string;
	/** Absent while the steps have only moved the file or changed its mode. */
	content?: { before: Entry | undefined; after: Entry | undefined };
	modes?: { before: number; after: number };
	/** The content is only a part of a large file, so its line numbers are not known. */
	isExcerpt?: boolean;
	/** Set for a folder that has moved. */
	isFolder?: boolean;
}

export function netDiff(steps: Step[], cwd: string): FileDiff[] {
	const stretches: Stretch[] = [];
	const latest = new Map<string, Stretch>();
	/** The reverse of each folder's move so far, latest first. */
	const movesBack: { path: string; to: string }[] = [];
	const begin = (path: string) => {
		const stretch: Stretch = { firstPath: pathAfter(movesBack, path), path };
		stretches.push(stretch);
		latest.set(path, stretch);
		return stretch;
	};
	for (const step of followingMovedFolders(steps)) {
		let stretch = latest.get(step.path) ?? begin(step.path);
		if ("to" in step) {
			latest.delete(step.path);
			latest.set(step.to, stretch);
			stretch.path = step.to;
			stretch.isFolder = movesFolder(step);
			if (stretch.isFolder) movesBack.unshift({ path: step.to, to: step.path });
		} else if (step.op === "chmod")
			stretch.modes = { before: stretch.modes?.before ?? step.oldMode, after: step.newMode };
		else {
			const { before, after } = contentOf(step);
			if (stretch.content && !sameEntry(stretch.content.after, before)) stretch = begin(step.path);
			stretch.content = { before: stretch.content ? stretch.content.before : before, after };
			stretch.isExcerpt ||= step.op === "write" && Boolean(step.above);
		}
	}
	const name = namerFor(cwd);
	const addedOrRemoved: NamedChange[] = [];
	const others = stretches.flatMap((stretch) => {
		const { firstPath, path, content } = stretch;
		if (!content || (content.before && content.after)) return describeStretch(stretch, name) ?? [];
		addedOrRemoved.push({ name: name(content.after ? path : firstPath), old: content.before, next: content.after });
		return [];
	});
	return withoutImpliedFolders([...describeChanges(addedOrRemoved), ...others]);
}

function contentOf(step: Extract<Step, { op: "write" | "create" | "remove" }>): NonNullable<Stretch["content"]> {
	if (step.op === "write")
		return { before: { kind: "file", bytes: step.before }, after: { kind: "file", bytes: rewritten(step) } };
	return step.op === "create" ? { before: undefined, after: step.entry } : { before: step.entry, after: undefined };
}

function describeStretch(stretch: Stretch, name: (path: string) => string): FileDiff | undefined {
	const { firstPath, path, content, modes, isExcerpt, isFolder } = stretch;
	const end = isFolder ? sep : "";
	const edits = content && describeChange(name(path), content.before, content.after);
	const remark = [edits?.remark, describeModes(modes?.before, modes?.after)].filter(Boolean).join(", ");
	if (!edits && !remark && firstPath === path) return undefined;
	const { added, removed, rows } = edits ?? diffBody([]);
	return {
		...(firstPath === path ? { action: "update" } : { action: "move", from: name(firstPath) + end }),
		path: name(path) + end,
		added,
		removed,
		rows: isExcerpt ? rows.map((row) => (row[0] === "@" ? "@" : row)) : rows,
		...(remark && { remark }),
	};
}

/** `4 files changed, +31 -9`. */
export function summarise(files: FileDiff[]): string {
	const total = (key: "added" | "removed") => files.reduce((sum, file) => sum + file[key], 0);
	return `${plural(new Set(files.map(({ path }) => path)).size, "file")} changed, +${total("added")} -${total("removed")}`;
}
