/** Works out all that a patch does before anything is written. Each section sees the result of those before it. */
import { realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import { plural } from "../common/text.ts";
import { compareBytes } from "./compare.ts";
import { diffBody, type FileDiff } from "./diff.ts";
import type { Entry, FileEntry } from "./disk.ts";
import { Draft } from "./draft.ts";
import { editBytes } from "./edit.ts";
import { PatchError, verificationFailure, writeFailure } from "./errors.ts";
import type { Section } from "./parse.ts";
import { resolveLikeShell } from "./paths.ts";
import { changesNothing, rewriteOf } from "./rewrite.ts";
import { firstSpellings, type Target } from "./targets.ts";

export interface Plan {
	draft: Draft;
	/** The files that change. A patch that leaves every byte as it was has none. */
	files: FileDiff[];
	/** What the model should know beyond the list of files. */
	notes: string[];
}

type SectionOf<Kind> = Extract<Section, { kind: Kind }>;

interface Location {
	absolute: string;
	/** The path under which the draft has the file now, with the links among its folders resolved. */
	place: string;
	/** The place as this section spells it. It differs only on a file system that ignores case or composition. */
	spelling: string;
}

/** The way of one file through the patch's moves. */
interface Journey {
	/** Where it began, and how the patch named it there. */
	origin: { place: string; path: string };
	diffs: FileDiff[];
}

const NOTHING = Buffer.alloc(0);
const MISSING = "No such file or directory";

/** `beforeRead` is told of each file before it is opened, and may refuse the patch by throwing. */
export function planPatch(
	sections: Section[],
	cwd: string,
	targets: Target[],
	beforeRead: (path: string) => void,
): Plan {
	const planner = new Planner(cwd, targets, (path) => {
		try {
			beforeRead(path);
		} catch (error) {
			throw new PatchError(errorMessage(error));
		}
	});
	for (const section of sections) {
		try {
			if (section.kind === "add") planner.add(section);
			else if (section.kind === "delete") planner.delete(section);
			else planner.update(section);
		} catch (error) {
			if (error instanceof PatchError) throw error;
			const [path, reason] = [resolveLikeShell(cwd, section.path), errorMessage(error)];
			if (section.kind === "add") throw writeFailure(`Failed to write file ${path}\n${reason}\nNo file was changed.`);
			const what = section.kind === "update" ? `file to update ${path}` : path;
			throw verificationFailure(`Failed to read ${what}: ${reason}`);
		}
	}
	return planner.finish();
}

class Planner {
	readonly #draft: Draft;
	/** Each section's diff, with the file whose bytes it is about. */
	readonly #diffs = new Map<FileDiff, string>();
	readonly #notes: string[] = [];
	readonly #cwd: string;
	/** For each absolute path, its place: the same path with the links among its folders resolved. */
	readonly #places: Map<string, string>;
	/** For each place, the spelling under which the draft has that directory entry. */
	readonly #currentSpellings: Map<string, string>;
	/** Deleted files by place. Adding one again is a replacement. */
	readonly #deleted = new Map<string, { entry: Entry; diff: FileDiff }>();
	/** Files that one section alone has changed. They cannot be back at their old bytes, so they need no comparison. */
	readonly #surelyChanged = new Set<string>();
	/** The files that have been moved, by their present place. */
	readonly #journeys = new Map<string, Journey>();
	/** The places to which a moved file has come back. */
	readonly #returnedTo = new Set<string>();

	constructor(cwd: string, targets: Target[], beforeRead: (path: string) => void) {
		this.#cwd = cwd;
		this.#places = new Map(targets.map(({ path, place }) => [path, place]));
		this.#currentSpellings = firstSpellings(targets);
		this.#draft = new Draft(new Map(targets.map(({ place, stats }) => [place, stats])), beforeRead);
	}

	add({ path, lines }: SectionOf<"add">): void {
		const { place, spelling } = this.#locate(path);
		const bytes = Buffer.from(lines.map((line) => `${line}\n`).join(""));
		let real = place;
		let old: Entry | undefined;
		if (this.#draft.read(place)) {
			const opened = this.#open(place);
			[real, old] = [opened.real, opened.file];
			this.#draft.write(real, opened.file, rewriteOf(opened.file.bytes, bytes));
			if (real !== place) this.#notes.push(`${path} is a link to ${real}.`);
		} else {
			const deleted = this.#deleted.get(place);
			this.#deleted.delete(place);
			if (deleted) this.#diffs.delete(deleted.diff);
			old = deleted?.entry;
			const entry: Entry = { kind: "file", bytes, mode: old?.kind === "file" ? old.mode : undefined };
			this.#draft.create(place, entry);
			if (spelling !== place) real = this.#respell(place, spelling, entry);
		}
		if (!old) {
			this.#record({ action: "add", path, ...diffBody(["@1 1", ...lines.map((line) => `+${line}`)]) }, real);
			return;
		}
		const before = old.kind === "file" ? old.bytes : NOTHING;
		const diff = compareBytes(before, bytes);
		this.#record({ action: "replace", path, ...diff }, real);
		if (before.equals(bytes)) return;
		this.#notes.push(`${path} already existed and was replaced (${plural(diff.removed, "line")} removed).`);
		// Cleaned output hides CRLF, so the model cannot have known.
		if (before.includes("\r\n")) this.#notes.push(`${path} had CRLF line endings, and now has LF.`);
	}

	delete({ path }: SectionOf<"delete">): void {
		const { place } = this.#locate(path);
		const entry = this.#existing(place);
		this.#draft.remove(place, entry);
		this.#journeys.delete(place);
		const bytes = entry.kind === "file" ? entry.bytes : NOTHING;
		const diff: FileDiff = { action: "delete", path, ...compareBytes(bytes, NOTHING) };
		this.#record(diff, place);
		this.#deleted.set(place, { entry, diff });
	}

	update({ path, moveTo = path, hunks }: SectionOf<"update">): void {
		const source = this.#locate(path);
		const destination = moveTo === path ? source : this.#locate(moveTo);
		const moves = destination.spelling !== source.spelling;
		const opened = hunks.length > 0 || !moves ? this.#open(source.place) : undefined;
		const edited = opened && hunks.length > 0 ? editBytes(opened.file.bytes, hunks, source.absolute) : undefined;
		const newPlace = moves ? this.#move(source.place, destination) : source.place;
		const real = opened && opened.real !== source.place ? opened.real : newPlace;
		if (opened && edited) this.#draft.write(real, opened.file, edited.rewrite);
		this.#notes.push(...(edited?.notes ?? []));

		const body = edited?.diff ?? diffBody([]);
		if (moves) {
			const journey = this.#journeys.get(source.place) ?? { origin: { place: source.place, path }, diffs: [] };
			const diff: FileDiff = { action: "move", path: moveTo, from: path, ...body };
			this.#journeys.delete(source.place);
			this.#record(diff, real);
			journey.diffs.push(diff);
			if (newPlace === journey.origin.place) this.#restateAsUpdate(journey, real);
			else this.#journeys.set(newPlace, journey);
			this.#surelyChanged.delete(source.place);
			return;
		}
		const isFirstChange = opened?.file === this.#draft.original(real);
		this.#record({ action: "update", path, ...body }, real);
		// Hunks that keep the size might cancel each other out. Any other first change is sure to show.
		const splices = edited && !changesNothing(edited.rewrite) ? edited.rewrite.splices : [];
		const growth = splices.reduce((sum, { start, end, bytes }) => sum + bytes.length - (end - start), 0);
		if (isFirstChange && (splices.length === 1 || growth !== 0)) this.#surelyChanged.add(real);
	}

	/** Leaves out the files that end up as they were, with a note on each. */
	finish(): Plan {
		const movedPlaces = new Set(this.#draft.steps.flatMap((step) => ("to" in step ? [step.path, step.to] : [])));
		for (const place of this.#returnedTo) movedPlaces.delete(place);
		const files: FileDiff[] = [];
		const unchanged = new Set<string>();
		for (const [diff, real] of this.#diffs) {
			const changed = diff.from || movedPlaces.has(real) || this.#surelyChanged.has(real) || this.#draft.differs(real);
			if (changed) files.push(diff);
			else unchanged.add(diff.path);
		}
		const remarks = [...unchanged].map((path) => `${path} did not change: the patch leaves it as it was.`);
		return { draft: this.#draft, files, notes: [...this.#notes, ...remarks] };
	}

	#record(diff: FileDiff, real: string): void {
		this.#diffs.set(diff, real);
		this.#journeys.get(real)?.diffs.push(diff);
		this.#surelyChanged.delete(real);
	}

	/** A file that is back where it began has not moved. What remains is its edits, if there are any. */
	#restateAsUpdate({ origin, diffs }: Journey, real: string): void {
		for (const diff of diffs) this.#diffs.delete(diff);
		const edits = diffs.filter(({ added, removed }) => added + removed > 0);
		for (const { from: _from, ...diff } of edits.length > 0 ? edits : diffs.slice(-1))
			this.#record({ ...diff, action: "update", path: origin.path }, real);
		this.#returnedTo.add(origin.place);
	}

	/** Returns the file's new place. */
	#move(from: string, { place: to, spelling }: Location): string {
		const entry = this.#existing(from);
		try {
			if (to !== from && this.#draft.read(to))
				throw new Error("it already exists. Delete it first, in this patch if you like.");
			if (to !== from && entry.kind === "file") this.#draft.rename(from, to, entry);
			else if (to !== from && entry.kind === "link") {
				const { target } = entry;
				const kept = isAbsolute(target) ? target : relative(dirname(to), resolve(dirname(from), target));
				this.#draft.remove(from, entry);
				this.#draft.create(to, { kind: "link", target: kept });
			}
			return spelling === to ? to : this.#respell(to, spelling, this.#existing(to));
		} catch (error) {
			throw verificationFailure(`Failed to move ${from} to ${to}: ${errorMessage(error)}`);
		}
	}

	/** Gives a directory entry another spelling of its name, and returns that. */
	#respell(place: string, spelling: string, entry: Entry): string {
		this.#draft.respell(place, spelling, entry);
		for (const [other, current] of this.#currentSpellings)
			if (current === place) this.#currentSpellings.set(other, spelling);
		return spelling;
	}

	#locate(path: string): Location {
		if (path.endsWith("/")) throw verificationFailure(`invalid patch: '${path}' names a directory, not a file`);
		const absolute = resolveLikeShell(this.#cwd, path);
		const spelling = this.#places.get(absolute);
		if (!spelling) throw verificationFailure(`A link in ${path} changed just now. Read it again and retry.`);
		return { absolute, spelling, place: this.#currentSpellings.get(spelling) ?? spelling };
	}

	/** The file or link at a place. */
	#existing(place: string): Entry {
		const entry = this.#draft.read(place);
		if (!entry || entry.kind === "directory") throw new Error(entry ? "Is a directory" : MISSING);
		return entry;
	}

	/** The file at a place, or behind the link there. */
	#open(place: string): { real: string; file: FileEntry } {
		const entry = this.#draft.read(place);
		const real =
			entry?.kind === "link"
				? ifPresent(() => realpathSync.native(resolveLikeShell(dirname(place), entry.target)))
				: place;
		if (!real) throw new Error("it is a link to a file that does not exist");
		const file = this.#draft.read(real);
		if (file?.kind !== "file") throw new Error(file ? "Is a directory" : MISSING);
		return { real, file };
	}
}
