/** Works out all that a patch does before anything is written. Each section sees the result of those before it. */
import { realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import { plural } from "../common/text.ts";
import { compareBytes } from "./compare.ts";
import { diffBody, type FileDiff } from "./diff.ts";
import { Draft } from "./draft.ts";
import { editBytes } from "./edit.ts";
import { PatchError, unverified, unwritten } from "./errors.ts";
import type { Section } from "./parse.ts";
import { rewriteOf } from "./rewrite.ts";
import type { Entry, FileEntry } from "./steps.ts";
import type { Target } from "./targets.ts";

export interface Plan {
	draft: Draft;
	files: FileDiff[];
	/** What the model should know beyond the list of files. */
	notes: string[];
}

type SectionOf<Kind> = Extract<Section, { kind: Kind }>;

const NOTHING = Buffer.alloc(0);
const MISSING = "No such file or directory";

export function planPatch(sections: Section[], cwd: string, targets: Target[]): Plan {
	const planner = new Planner(cwd, targets);
	for (const section of sections) {
		try {
			if (section.kind === "add") planner.add(section);
			else if (section.kind === "delete") planner.delete(section);
			else planner.update(section);
		} catch (error) {
			if (error instanceof PatchError) throw error;
			const [path, reason] = [resolve(cwd, section.path), errorMessage(error)];
			if (section.kind === "add") throw unwritten(`Failed to write file ${path}\n${reason}\nNo file was changed.`);
			throw unverified(`Failed to read ${section.kind === "update" ? "file to update " : ""}${path}: ${reason}`);
		}
	}
	return { draft: planner.draft, files: [...planner.files], notes: planner.notes };
}

class Planner {
	readonly draft: Draft;
	readonly files = new Set<FileDiff>();
	readonly notes: string[] = [];
	readonly #cwd: string;
	readonly #places: Map<string, string>;
	/** Deleted files by place. Adding one again is a replacement. */
	readonly #deleted = new Map<string, { entry: Entry; diff: FileDiff }>();

	constructor(cwd: string, targets: Target[]) {
		this.#cwd = cwd;
		this.#places = new Map(targets.map(({ path, place }) => [path, place]));
		this.draft = new Draft(new Map(targets.map(({ place, stats }) => [place, stats])));
	}

	add({ path, lines }: SectionOf<"add">): void {
		const { place } = this.#locate(path);
		const bytes = Buffer.from(lines.map((line) => `${line}\n`).join(""));
		let old: Entry | undefined;
		if (this.draft.read(place)) {
			const { real, file } = this.#open(place);
			this.draft.write(real, file, rewriteOf(file.bytes, bytes));
			if (real !== place) this.notes.push(`${path} is a link to ${real}.`);
			old = file;
		} else {
			const deleted = this.#deleted.get(place);
			this.#deleted.delete(place);
			if (deleted) this.files.delete(deleted.diff);
			old = deleted?.entry;
			this.draft.create(place, { kind: "file", bytes, mode: old?.kind === "file" ? old.mode : undefined });
		}
		if (!old) {
			this.files.add({ action: "add", path, ...diffBody(["@1 1", ...lines.map((line) => `+${line}`)]) });
			return;
		}
		const before = old.kind === "file" ? old.bytes : NOTHING;
		const diff = compareBytes(before, bytes);
		this.files.add({ action: "replace", path, ...diff });
		this.notes.push(`${path} already existed and was replaced (${plural(diff.removed, "line")} removed).`);
		// Cleaned output hides CRLF, so the model cannot have known.
		if (before.includes("\r\n")) this.notes.push(`${path} had CRLF line endings, and now has LF.`);
	}

	delete({ path }: SectionOf<"delete">): void {
		const { place } = this.#locate(path);
		const entry = this.draft.read(place);
		if (!entry || entry.kind === "directory") throw new Error(entry ? "Is a directory" : MISSING);
		this.draft.remove(place, entry);
		const diff: FileDiff = {
			action: "delete",
			path,
			...compareBytes(entry.kind === "file" ? entry.bytes : NOTHING, NOTHING),
		};
		this.files.add(diff);
		this.#deleted.set(place, { entry, diff });
	}

	update({ path, moveTo = path, hunks }: SectionOf<"update">): void {
		const source = this.#locate(path);
		const destination = moveTo === path ? source : this.#locate(moveTo);
		const moves = destination.place !== source.place;
		const opened = hunks.length > 0 || !moves ? this.#open(source.place) : undefined;
		const edited = opened && hunks.length > 0 ? editBytes(opened.file.bytes, hunks, source.absolute) : undefined;
		if (moves) this.#move(source.place, destination.place);
		if (opened && edited) {
			this.draft.write(opened.real === source.place ? destination.place : opened.real, opened.file, edited.rewrite);
			for (const note of edited.notes) this.notes.push(note);
		}
		const diff = edited?.diff ?? diffBody([]);
		this.files.add(moves ? { action: "move", path: moveTo, from: path, ...diff } : { action: "update", path, ...diff });
	}

	#move(from: string, to: string): void {
		const entry = this.draft.read(from);
		if (!entry || entry.kind === "directory") throw new Error(entry ? "Is a directory" : MISSING);
		try {
			if (this.draft.read(to)) throw new Error("it already exists. Delete it first, in this patch if you like.");
			if (entry.kind === "file") this.draft.rename(from, to, entry);
			else {
				const { target } = entry;
				const kept = isAbsolute(target) ? target : relative(dirname(to), resolve(dirname(from), target));
				this.draft.remove(from, entry);
				this.draft.create(to, { kind: "link", target: kept });
			}
		} catch (error) {
			throw unverified(`Failed to move ${from} to ${to}: ${errorMessage(error)}`);
		}
	}

	#locate(path: string): { absolute: string; place: string } {
		if (path.endsWith("/")) throw unverified(`invalid patch: '${path}' names a directory, not a file`);
		const absolute = resolve(this.#cwd, path);
		return { absolute, place: this.#places.get(absolute) ?? absolute };
	}

	/** The file at a place, or behind the link there. */
	#open(place: string): { real: string; file: FileEntry } {
		const entry = this.draft.read(place);
		const real =
			entry?.kind === "link" ? ifPresent(() => realpathSync.native(resolve(dirname(place), entry.target))) : place;
		if (!real) throw new Error("it is a link to a file that does not exist");
		const file = this.draft.read(real);
		if (file?.kind !== "file") throw new Error(file ? "Is a directory" : MISSING);
		return { real, file };
	}
}
