/** Plans the reverse of one step on files that may have been edited since. */
import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { ifPresent } from "../common/files.ts";
import { isBinary } from "./compare.ts";
import { isInside, namerFor } from "./describe.ts";
import { lazyFile, OWNER_MAY_WRITE, sameEntry } from "./disk.ts";
import type { Draft } from "./draft.ts";
import { findExcerpt } from "./excerpt.ts";
import { countLineFeeds } from "./lines.ts";
import { mergeBytes } from "./merge.ts";
import { rewriteOf, rewritten, shifted } from "./rewrite.ts";
import type { Step } from "./steps.ts";

/** Something that happened to a file later is in the way. The message reads on from the file's name. */
export class LaterEdit extends Error {}

/** Adds the reverse of `step` to the draft, or nothing if it has been reversed already. May throw a `LaterEdit`. */
export function invert(step: Step, draft: Draft, cwd: string): void {
	const { path } = step;
	if (step.op === "respell") {
		const entry = draft.read(step.to);
		if (entry) draft.respell(step.to, path, entry);
		return;
	}
	const current = draft.read(path);
	if (step.op === "write") invertWrite(step, draft);
	else if (step.op === "chmod") {
		if (current && current.kind !== "link" && current.mode === step.newMode)
			draft.changeMode(path, current, step.newMode, step.oldMode);
	} else if (step.op === "rename") {
		const [moved, kind] = [draft.read(step.to), step.entry?.kind ?? "file"];
		if (!moved && current?.kind === kind) return;
		if (current) throw new LaterEdit(`exists again, so ${namerFor(cwd)(step.to)} cannot move back`);
		if (moved?.kind !== kind) throw new LaterEdit("was removed or replaced after its move");
		requireFolder(path, draft, cwd);
		draft.rename(step.to, path, moved);
	} else if (step.op === "remove") {
		if (current && !sameEntry(current, step.entry)) throw new LaterEdit("was created again after it was deleted");
		if (current) return;
		requireFolder(path, draft, cwd);
		draft.create(path, step.entry);
	} else if (step.entry.kind === "directory") {
		if (current?.kind === "directory" && draft.isEmptyFolder(path)) draft.remove(path, current);
	} else if (current) {
		if (!sameEntry(current, step.entry)) throw new LaterEdit("was edited after it was created");
		draft.remove(path, current);
	}
}

/** Folders are made again only inside a project that still exists, never where a renamed project used to be. */
function requireFolder(path: string, draft: Draft, cwd: string): void {
	if (draft.read(dirname(path))?.kind === "directory") return;
	const project = ifPresent(() => realpathSync.native(cwd));
	if (!project || !isInside(project, path)) throw new LaterEdit("belongs in a folder that no longer exists");
}

function invertWrite(step: Extract<Step, { op: "write" }>, draft: Draft): void {
	const current = draft.read(step.path);
	if (current?.kind !== "file") throw new LaterEdit("was removed or replaced since");
	const place = findExcerpt(step, current.bytes);
	if (!place) throw new LaterEdit("was edited so that the place of the change cannot be found");
	const [after, now] = [rewritten(step), current.bytes.subarray(place.start, place.end)];
	if (now.equals(step.before)) return;
	const editedSince = !now.equals(after);
	if (editedSince && [step.before, after, now].some(isBinary)) throw new LaterEdit("is binary, and was changed again");
	const merged = editedSince ? mergeBytes(after, now, step.before) : step.before;
	if (typeof merged === "number") {
		const line = merged + countLineFeeds(current.bytes, 0, place.start);
		throw new LaterEdit(`was edited near line ${line}, where the change to take back lies`);
	}
	const splices = rewriteOf(now, merged).splices.map((splice) => shifted(splice, place.start));
	const rewrite = { before: current.bytes, splices };
	if (((current.mode ?? OWNER_MAY_WRITE) & OWNER_MAY_WRITE) !== 0) {
		draft.write(step.path, current, rewrite);
		return;
	}
	// A read-only file can only be replaced, which is also how a command such as `sed -i` changed it.
	const replacement = lazyFile(() => rewritten(rewrite), current.mode);
	draft.remove(step.path, current);
	draft.create(step.path, replacement);
}
