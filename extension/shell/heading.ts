/** Puts a call into a person's words: Read, Search, List, Ran, Typed. */
import { relative, resolve } from "node:path";
import type { Theme } from "@earendil-works/pi-coding-agent";
import { inert, oneLine, plural } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { type Look, summarize } from "../../src/shell/summary.ts";
import { glyphs } from "../host/render.ts";
import { normalizeArgs } from "./parameters.ts";

export interface CommandView {
	expanded: boolean;
	width: number;
	theme: Theme;
	settings: Settings;
	/** Pi's working directory, which goes without saying. */
	cwd?: string;
}

export interface Heading {
	verb: Record<"running" | "done", string> & { background?: string };
	subject: string;
	/** The lines under it: the rest of a script, or the steps of a look around. */
	more: string[];
	/** How much of the output helps at a glance. */
	preview: "start" | "end" | "none";
}

const SCRIPT_LINES = 2;

export const isMinimal = ({ expanded, settings }: CommandView) => !expanded && settings.ui.compactTools === "minimal";

/** Arguments are read loosely, because they may be half streamed or invalid. */
function field(args: unknown, name: string): string {
	const value = normalizeArgs(args)[name];
	return typeof value === "string" || typeof value === "number" ? String(value) : "";
}

export function writeHeading(args: unknown, command: string | undefined, { theme, expanded }: CommandView): Heading {
	const subject = theme.fg("accent", oneLine(command ?? `session ${field(args, "session_id")}`));
	const chars = field(args, "chars").slice(0, expanded ? undefined : 200);
	if (!chars) return { verb: { running: "Waiting for", done: "Waited for" }, subject, more: [], preview: "end" };
	const caret = (_escape: string, hex: string) => `^${String.fromCharCode(64 + Number.parseInt(hex, 16))}`;
	const typed = inert(JSON.stringify(chars)).replace(/\\u00([01][\da-f])/g, caret);
	const verb = { running: "Typing", done: "Typed" };
	return { verb, subject: `${typed} ${theme.fg("dim", "into")} ${subject}`, more: [], preview: "end" };
}

export function execHeading(args: unknown, view: CommandView): Heading {
	const { cwd = process.cwd() } = view;
	const command = field(args, "cmd").trim();
	const workdir = field(args, "workdir");
	const inside = relative(cwd, resolve(cwd, workdir));
	const folder = inside.startsWith("..") ? workdir : inside;
	const looks = view.settings.ui.toolRenaming ? summarize(command, folder) : undefined;
	return looks ? lookHeading(looks, command, view) : runHeading(command, folder, view);
}

function runHeading(command: string, folder: string, view: CommandView): Heading {
	const { theme, settings, expanded } = view;
	const [first = "", ...rest] = command.split("\n");
	const room = expanded ? rest.length : isMinimal(view) ? 0 : SCRIPT_LINES;
	const more = rest.slice(0, room).map((line) => barred(theme.fg("accent", inert(line)), view));
	let subject = theme.fg("accent", inert(first)) + (folder && theme.fg("dim", ` in ${oneLine(folder)}`));
	if (rest.length > room) {
		const gap = theme.fg("dim", `${glyphs(settings).more} ${plural(rest.length - room, "more line")}`);
		if (room === 0) subject += ` ${gap}`;
		else more.push(barred(gap, view));
	}
	return { verb: { running: "Running", done: "Ran", background: "Started" }, subject, more, preview: "end" };
}

function lookHeading(looks: Look[], command: string, view: CommandView): Heading {
	const { theme, settings, expanded } = view;
	const source = (expanded ? inert(command).split("\n") : []).map((line) => barred(theme.fg("dim", line), view));
	const [only] = looks.length === 1 ? looks : [];
	if (only) {
		const verb = { running: only.verb, done: only.verb };
		return { verb, subject: lookSubject(only, theme), more: source, preview: "start" };
	}
	const { branch, last } = glyphs(settings);
	const steps = looks.map((look) => `${look.verb} ${lookSubject(look, theme)}`);
	const tree = steps.map(
		(step, at) => `  ${theme.fg("dim", expanded || at < steps.length - 1 ? branch : last)} ${step}`,
	);
	const verb = { running: "Exploring", done: "Explored" };
	return { verb, subject: isMinimal(view) ? steps.join("; ") : "", more: [...tree, ...source], preview: "none" };
}

function lookSubject({ query, paths }: Look, theme: Theme): string {
	const where = theme.fg("accent", oneLine(paths.join(", ")) || ".");
	if (query === undefined) return where;
	return theme.fg("accent", oneLine(query)) + (paths.length > 0 ? ` ${theme.fg("dim", "in")} ${where}` : "");
}

function barred(text: string, { theme, settings }: CommandView): string {
	return `  ${theme.fg("dim", glyphs(settings).bar)} ${text}`;
}
