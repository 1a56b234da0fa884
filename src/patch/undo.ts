/** Takes finished patches back, keeping what was edited since. It is all or nothing, like a patch. */
import { readdirSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { UserError } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import type { Workspace } from "./apply.ts";
import { compareBytes, mergeBytes } from "./compare.ts";
import type { FileDiff } from "./diff.ts";
import { Draft } from "./draft.ts";
import { findExcerpt } from "./excerpt.ts";
import { countLineFeeds } from "./lines.ts";
import { rewriteOf, rewritten, shifted } from "./rewrite.ts";
import { type Entry, originals, type Step, sameEntry } from "./steps.ts";
import { findAliases, withTargets } from "./targets.ts";

export interface Undo {
	/** What undoing does to each file. */
	files: FileDiff[];
	/** Does it, with any edits made since the preview. Throws, changing nothing, if those now overlap. */
	commit(): Promise<FileDiff[]>;
}

/** `ids` are in the order in which the patches were applied. Throws a `UserError` when they cannot be undone. */
export function prepareUndo(ids: string[], cwd: string, { journal, queue }: Workspace): Undo {
	const steps = ids.flatMap((id) => {
		const kept = journal.read(id);
		if (!kept) throw new UserError("That patch is no longer in the undo journal, which keeps 14 days and 256 MiB.");
		return kept;
	});
	const name = (path: string) => {
		const inside = relative(cwd, path);
		return inside.startsWith(`..${sep}`) || isAbsolute(inside) ? path : inside;
	};
	const plan = () => {
		const draft = new Draft();
		for (const step of steps.toReversed()) invert(step, draft, name);
		return draft;
	};
	return {
		files: describe(plan(), name),
		commit: () =>
			withTargets([...originals(steps).keys()], queue, undefined, (targets) => {
				const aliases = findAliases(targets.filter(({ stats }) => stats?.isFile()));
				if (aliases) {
					const cause = `Cannot undo: ${aliases.map(name).join(" and ")} are the same file.`;
					throw new UserError(cause, "Nothing was changed. Undo one patch at a time.");
				}
				const draft = plan();
				if (draft.steps.length > 0) journal.commit(draft.steps, draft.check);
				for (const id of ids) journal.markUndone(id);
				return describe(draft, name);
			}),
	};
}

function invert(step: Step, draft: Draft, name: (path: string) => string): void {
	const { path } = step;
	const current = draft.read(path);
	const conflict = (what: string, at = path) =>
		new UserError(
			`Cannot undo: ${name(at)} ${what}.`,
			"Nothing was changed. Take that edit back first, or edit by hand.",
		);

	if (step.op === "write") {
		if (current?.kind !== "file") throw conflict("was removed or replaced after the patch");
		const place = findExcerpt(step, current.bytes);
		if (!place) throw conflict("was edited so that the patch's place cannot be found");
		const [after, now] = [rewritten(step), current.bytes.subarray(place.start, place.end)];
		const merged = now.equals(after) ? step.before : mergeBytes(after, now, step.before);
		if (typeof merged === "number") {
			const line = merged + countLineFeeds(current.bytes, 0, place.start);
			throw conflict(`was edited near line ${line}, where the patch changed it too`);
		}
		const splices = rewriteOf(now, merged).splices.map((splice) => shifted(splice, place.start));
		draft.write(path, current, { before: current.bytes, splices });
	} else if (step.op === "rename") {
		const moved = draft.read(step.to);
		if (!moved && current?.kind === "file" && sameEntry(current, step.entry)) return;
		if (current) throw conflict("exists again, so the file cannot move back");
		if (moved?.kind !== "file") throw conflict("was removed or replaced after the patch", step.to);
		draft.rename(step.to, path, moved);
	} else if (step.op === "remove") {
		if (!current) draft.create(path, step.entry);
		else if (!sameEntry(current, step.entry)) throw conflict("was created again after the patch deleted it");
	} else if (step.entry.kind === "directory") {
		if (current?.kind === "directory" && isEmptied(path, draft)) draft.remove(path, current);
	} else if (current) {
		if (!sameEntry(current, step.entry)) throw conflict("was edited after the patch created it");
		draft.remove(path, current);
	}
}

function isEmptied(dir: string, { entries }: Draft): boolean {
	const children = (ifPresent(() => readdirSync(dir)) ?? []).map((child) => join(dir, child));
	return children.every((child) => entries.has(child) && !entries.get(child));
}

function describe(draft: Draft, name: (path: string) => string): FileDiff[] {
	const before = originals(draft.steps);
	const bytes = (entry: Entry | undefined) => (entry?.kind === "file" ? entry.bytes : Buffer.alloc(0));
	const isListed = (entry: Entry | undefined) => entry !== undefined && entry.kind !== "directory";
	const files: FileDiff[] = [];
	for (const step of draft.steps) {
		if (step.op !== "rename" || draft.read(step.path) || before.get(step.to) || !draft.read(step.to)) continue;
		const diff = compareBytes(bytes(before.get(step.path)), bytes(draft.read(step.to)));
		files.push({ action: "move", path: name(step.to), from: name(step.path), ...diff });
		for (const path of [step.path, step.to]) before.delete(path);
	}
	for (const [path, old] of before) {
		const next = draft.read(path);
		if (sameEntry(old, next) || !(isListed(old) || isListed(next))) continue;
		const action = isListed(old) ? (isListed(next) ? "update" : "delete") : "add";
		files.push({ action, path: name(path), ...compareBytes(bytes(old), bytes(next)) });
	}
	return files;
}
