/** Puts a call into a person's words: Read, Search, List, Ran, Typed. */
import { relative, resolve } from "node:path";
import type { Theme } from "@earendil-works/pi-coding-agent";
import { nativePath } from "../../src/common/paths.ts";
import { inert, oneLine } from "../../src/common/text.ts";
import { type FileAccess, summarize } from "../../src/shell/summary.ts";
import { glyphs } from "../host/render.ts";
import { gapLine, isHeadingOnly, type RowView } from "../host/rows.ts";
import { normalizeArgs } from "./parameters.ts";

export interface Title {
	/** `background` is for a call that returned while its command runs on, `refused` for one that did nothing. */
	verb: { running: string; done: string; background?: string; refused?: string };
	subject: string;
	/** Set for a call that starts a command. */
	command?: string;
	/** Set for a command that only reads, searches or lists files: its steps after the first. Each gets a line. */
	furtherAccesses?: { verb: string; subject: string }[];
	/** The call ends the command, so its exit code is no failure. */
	stops?: boolean;
	/** The lines of the command that are shown under the heading. */
	source: string[];
}

const SCRIPT_LINES = 2;

/** Arguments are read loosely, because they may be half streamed or invalid. */
function field(args: unknown, name: string): string {
	const value = normalizeArgs(args)[name];
	return typeof value === "string" || typeof value === "number" ? String(value) : "";
}

export function writeTitle(args: unknown, command: string | undefined, { theme, expanded }: RowView): Title {
	const subject = theme.fg("accent", oneLine(command ?? `session ${field(args, "session_id")}`));
	if (normalizeArgs(args).terminate === true)
		return {
			verb: { running: "Stopping", done: "Stopped", refused: "Did not stop" },
			subject,
			stops: true,
			source: [],
		};
	const chars = field(args, "chars").slice(0, expanded ? undefined : 200);
	if (!chars)
		return { verb: { running: "Waiting for", done: "Waited for", refused: "Could not wait for" }, subject, source: [] };
	const caret = (_escape: string, hex: string) => `^${String.fromCharCode(64 + Number.parseInt(hex, 16))}`;
	const typed = inert(JSON.stringify(chars)).replace(/\\u00([01][\da-f])/g, caret);
	const verb = { running: "Typing", done: "Typed", refused: "Did not type" };
	return { verb, subject: `${typed} ${theme.fg("dim", "into")} ${subject}`, source: [] };
}

export function execTitle(args: unknown, view: RowView): Title {
	const { cwd = process.cwd() } = view;
	const command = field(args, "cmd").trim();
	const workdir = field(args, "workdir");
	const inside = relative(cwd, resolve(cwd, nativePath(workdir)));
	const folder = inside.startsWith("..") ? workdir : inside;
	const [firstAccess, ...otherAccesses] = (view.settings.ui.toolRenaming && summarize(command, folder)) || [];
	const title = firstAccess ? accessTitle(firstAccess, otherAccesses, command, view) : runTitle(command, folder, view);
	return { ...title, command };
}

function runTitle(command: string, folder: string, view: RowView): Title {
	const { theme, expanded } = view;
	const [first = "", ...rest] = command.split("\n");
	const room = expanded ? rest.length : isHeadingOnly(view) ? 0 : SCRIPT_LINES;
	const source = rest.slice(0, room).map((line) => behindBar(theme.fg("accent", inert(line)), view));
	let subject = theme.fg("accent", inert(first)) + (folder && theme.fg("dim", ` in ${oneLine(folder)}`));
	if (rest.length > room) {
		const gap = gapLine(rest.length - room, "more line", view);
		if (room === 0) subject += ` ${gap}`;
		else source.push(behindBar(gap, view));
	}
	return { verb: { running: "Running", done: "Ran", background: "Started", refused: "Did not run" }, subject, source };
}

function accessTitle(first: FileAccess, others: FileAccess[], command: string, view: RowView): Title {
	const { theme, expanded } = view;
	const furtherAccesses = others.map((access) => ({ verb: access.verb, subject: accessSubject(access, theme) }));
	const inline = isHeadingOnly(view) ? furtherAccesses.map(({ verb, subject }) => `${verb} ${subject}`) : [];
	return {
		verb: { running: first.verb, done: first.verb, refused: `Did not ${first.verb.toLowerCase()}` },
		subject: [accessSubject(first, theme), ...inline].join("; "),
		furtherAccesses,
		source: (expanded ? inert(command).split("\n") : []).map((line) => behindBar(theme.fg("dim", line), view)),
	};
}

function accessSubject({ query, paths }: FileAccess, theme: Theme): string {
	const where = theme.fg("accent", oneLine(paths.join(", ")) || ".");
	if (query === undefined) return where;
	return theme.fg("accent", oneLine(query)) + (paths.length > 0 ? ` ${theme.fg("dim", "in")} ${where}` : "");
}

/** An indented line with a vertical bar before it. */
function behindBar(text: string, { theme, settings }: RowView): string {
	return `  ${theme.fg("dim", glyphs(settings).bar)} ${text}`;
}
