/** A cell's result in Codex's format. */
import type { TextContent } from "@earendil-works/pi-ai";
import { oneLine } from "../common/text.ts";
import { truncate } from "../shell/truncate.ts";
import type { ResultLayout } from "./entries.ts";
import { tagNotifications } from "./notify.ts";

const ERROR_TOKENS = 2000;

export interface ResultParts {
	/** What follows `Script ` in the first line. */
	status: string;
	seconds: number;
	output?: string;
	error?: string;
	/** What happened beside the cell's own output, such as a restart of the kernel. */
	notes?: string[];
	/** Hints that only the model needs. The screen leaves them out. */
	advice?: string[];
	notifications?: string[];
}

export function formatCellResult(parts: ResultParts): { content: TextContent; layout: ResultLayout } {
	const { status, seconds, output = "", error, notes = [], advice = [], notifications = [] } = parts;
	let text = `Script ${status}\nWall time ${seconds.toFixed(1)} seconds\nOutput:\n`;
	const headerLength = text.length;
	function append(part: string, label = ""): [start: number, end: number] {
		if (label + part !== "") text += `${text.length > headerLength ? "\n" : ""}${label}${part}`;
		return [text.length - part.length, text.length];
	}
	const spans = {
		output: append(output),
		error: error === undefined ? append("") : append(truncate(error, ERROR_TOKENS), "Script error:\n"),
		notes: append(notes.join("\n")),
	};
	append(advice.join("\n"));
	text += tagNotifications(notifications);
	return { content: { type: "text", text }, layout: { ...spans, length: text.length } };
}

/** The name of the missing tool, if the error comes from a call of one. */
export function missingToolIn(error: string | undefined): string | undefined {
	return /^TypeError: tools\.([\w$]+) is not a function/.exec(error ?? "")?.[1];
}

/** A cell need not print the id of a session that it starts, so every result names those that run. */
export function describeShellSessions(sessions: { id: number; command: string }[]): string[] {
	const named = sessions.map(({ id, command }) => `${id} (${oneLine(command).slice(0, 60).toWellFormed()})`);
	return named.length > 0 ? [`Shell sessions still running: ${named.join(", ")}`] : [];
}
