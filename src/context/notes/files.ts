/** Notes kept in the session: reading them from the branch, and the actions of the `notes` tool. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../common/errors.ts";
import { isRecord } from "../../common/values.ts";
import { fieldsOf, isCustom, NOTE_ENTRY, NOTE_SNAPSHOT_ENTRY } from "../entries.ts";
import type { Params } from "./actions.ts";
import { limitOf, page } from "./params.ts";

const MAX_NOTE_BYTES = 1_000_000;
/** A longer read comes in pages, so that one note cannot fill a window. */
const MAX_READ_CHARS = 40_000;
const MAX_MATCH_CHARS = 400;
/** Where a branch summary carries its handoff note. */
export const HANDOFF_FIELD = "codexContextNoteHandoff";

export interface Note {
	path: string;
	text: string;
	createdAt: number;
	updatedAt: number;
}

/** By absolute path. */
export type Notes = Map<string, Note>;

/**
 * Replays the branch's writes. A session holds only its own agent's notes, so in a fork they take the fork's agent
 * name.
 */
export function readNotes(branch: SessionEntry[], agentName: string): Notes {
	const notes: Notes = new Map();
	const own = (path: string) => `${agentName}/notes/${path.replace(/^\/.+?\/notes\//, "")}`;
	const isNote = (value: unknown): value is Note & { action?: string; timestamp: number } =>
		isRecord(value) && typeof value.path === "string" && typeof value.text === "string";
	function load(snapshot: unknown): void {
		const files: unknown[] = isRecord(snapshot) && Array.isArray(snapshot.files) ? snapshot.files : [];
		for (const file of files.filter(isNote)) notes.set(own(file.path), { ...file, path: own(file.path) });
	}
	for (const entry of branch) {
		if (entry.type === "branch_summary") load(fieldsOf(entry)[HANDOFF_FIELD]);
		else if (isCustom(entry, NOTE_SNAPSHOT_ENTRY) && Array.isArray(fieldsOf(entry).files)) {
			notes.clear();
			load(entry.data);
		} else if (isCustom(entry, NOTE_ENTRY) && isNote(entry.data)) {
			const { action, text, timestamp } = entry.data;
			const path = own(entry.data.path);
			const before = notes.get(path);
			const kept = (action === "append" && before?.text) || "";
			notes.set(path, { path, text: kept + text, createdAt: before?.createdAt ?? timestamp, updatedAt: timestamp });
		}
	}
	return notes;
}

export function snapshotOf(files: Iterable<Note>) {
	return { protocol: 1, timestamp: Date.now(), files: [...files] };
}

/** A prefix may be empty or end in a slash; a file's path may not. */
function absolute(path: string | null | undefined, agentName: string, prefix = false): string {
	const root = `${agentName}/notes`;
	const full = path?.startsWith("/") ? path : `${root}/${path ?? ""}`;
	if (prefix && full === root) return `${root}/`;
	const parts = full.slice(root.length + 1).split("/");
	if (prefix && parts.at(-1) === "") parts.pop();
	if (parts.some((part) => part === "" || part === "." || part === ".."))
		throw new UserError(`The note path ${JSON.stringify(path)} has an empty, "." or ".." part.`);
	return full;
}

function describe({ path, text, createdAt, updatedAt }: Note) {
	const [created_at, updated_at] = [createdAt, updatedAt].map((time) => new Date(time).toJSON());
	return { path, bytes: Buffer.byteLength(text), created_at, updated_at };
}

function sorted(notes: Notes, prefix: string, by: string | null | undefined, descending: boolean): Note[] {
	const time = (note: Note) => (by === "created_at" ? note.createdAt : by === "updated_at" ? note.updatedAt : 0);
	const found = [...notes.values()].filter((note) => note.path.startsWith(prefix));
	found.sort((a, b) => time(a) - time(b) || (a.path < b.path ? -1 : 1));
	return descending ? found.reverse() : found;
}

export function recentNotes(notes: Notes, limit: number): Note[] {
	return sorted(notes, "", "updated_at", true).slice(0, limit);
}

function read(note: Note, { start_line, stop_line }: Params) {
	const lines = note.text.split("\n");
	const lineNumber = (line: number) => (line < 0 ? lines.length + 1 + line : line);
	const start = Math.max(1, lineNumber(start_line || 1));
	const last = Math.min(lines.length, lineNumber(stop_line || -1));
	let stop = start - 1;
	for (let chars = 0; stop < last && chars < MAX_READ_CHARS; stop++) chars += (lines[stop]?.length ?? 0) + 1;
	return {
		...describe(note),
		content: lines.slice(start - 1, stop).join("\n"),
		start_line: start,
		stop_line: stop,
		total_lines: lines.length,
		...(stop < last && { next_line: stop + 1 }),
	};
}

function search(notes: Note[], params: Params) {
	const query = params.query ?? "";
	const found = notes.filter((note) => note.text.includes(query));
	const [hits, more] = page(found, params.cursor, limitOf(params.max_files, 20, 100));
	const files = hits.map(({ path, text }) => {
		const matches = text.split("\n").flatMap((line, index) => {
			const at = line.indexOf(query);
			const from = Math.max(0, Math.min(at - MAX_MATCH_CHARS / 4, line.length - MAX_MATCH_CHARS));
			return at < 0 ? [] : { line_number: index + 1, line: line.slice(from, from + MAX_MATCH_CHARS).toWellFormed() };
		});
		return { path, matches: matches.slice(0, limitOf(params.max_matches_per_file, 20, 100)) };
	});
	return { files, ...more };
}

/** Runs one action. A write is handed to `store` as the data of a note entry. */
export function runNotes(notes: Notes, agentName: string, params: Params, store: (data: object) => void): object {
	if (params.action === "list_files_by_prefix") {
		const prefix = absolute(params.prefix, agentName, true);
		const all = sorted(notes, prefix, params.file_order_by, params.file_order === "descending");
		const [files, more] = page(all, params.cursor, limitOf(params.max_results, 20, 100));
		return { files: files.map(describe), ...more };
	}
	if (params.action === "search_contents") {
		const recent = params.recent_file_first === true;
		return search(
			sorted(notes, absolute(params.path_prefix, agentName, true), recent ? "updated_at" : "name", recent),
			params,
		);
	}
	const path = absolute(params.path, agentName);
	const note = notes.get(path);
	if (params.action === "read_file") return { file: note ? read(note, params) : null };

	const action = params.action === "append_to_file" ? "append" : "write";
	const text = ((action === "append" && note?.text) || "") + params.text;
	const bytes = Buffer.byteLength(text);
	if (bytes > MAX_NOTE_BYTES)
		throw new UserError(`${path} would hold ${bytes} bytes, and the limit is 1,000,000. Nothing was written.`);
	const timestamp = Date.now();
	store({ protocol: 1, action, path, text: params.text, timestamp });
	return { file: describe({ path, text, createdAt: note?.createdAt ?? timestamp, updatedAt: timestamp }) };
}
