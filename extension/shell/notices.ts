/** How the user sees the messages that tell the model of background commands and cells. */
import { oneLine } from "../../src/common/text.ts";
import type { Host } from "../host/host.ts";
import { notice } from "../host/render.ts";

export const EXIT_MESSAGE = "pi-codex-shell-exit";
export const GONE_MESSAGE = "pi-codex-shells-gone";
export const CELL_END_MESSAGE = "pi-codex-cell-end";

/** The cause of an end that the user asked for, as the model is told it. */
export const STOPPED_BY_USER = "The user stopped it.";

export interface ExitDetails {
	id: number;
	command: string;
	exitCode: number;
	/** The end of its output. */
	recent: string;
	cause: string | undefined;
}

export interface GoneDetails {
	commands: string[];
}

export interface CellEndDetails {
	id: number;
	source: string;
	status: string;
	recent: string;
}

export function registerNotices({ pi }: Host): void {
	pi.registerMessageRenderer<ExitDetails>(EXIT_MESSAGE, ({ details }, { expanded }, theme) => {
		if (!details) return undefined;
		const { id, command, exitCode, cause, recent } = details;
		const stopped = cause === STOPPED_BY_USER;
		const title = stopped ? `Session ${id} was stopped` : `Session ${id} exited with code ${exitCode}`;
		return notice(title, [oneLine(command), !stopped && cause, recent].filter(Boolean).join("\n"), expanded, theme);
	});
	pi.registerMessageRenderer<GoneDetails>(GONE_MESSAGE, ({ details }, { expanded }, theme) =>
		notice("Background commands no longer run", (details?.commands ?? []).map(oneLine).join("\n"), expanded, theme),
	);
	pi.registerMessageRenderer<CellEndDetails>(CELL_END_MESSAGE, ({ details }, { expanded }, theme) => {
		if (!details) return undefined;
		const { id, source, status, recent } = details;
		return notice(`Cell ${id} ${status}`, [oneLine(source), recent].filter(Boolean).join("\n"), expanded, theme);
	});
}
