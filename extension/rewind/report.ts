/** Carrying out an undo, and the words for what it will do and has done. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { firstFew, plural } from "../../src/common/text.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import type { UndoPreview } from "../../src/patch/undo.ts";
import type { Conflict } from "../../src/patch/undo-plan.ts";
import { listNames } from "../../src/rewind/entries.ts";
import type { Selection } from "../../src/rewind/history.ts";
import { MAX_FILE_MIB } from "../../src/rewind/limits.ts";
import { type NoticeDetails, UNDO_MESSAGE } from "./notices.ts";
import type { Rewind } from "./service.ts";

export const MAX_NAMED_FILES = 100;
const MAX_LISTED_LINES = 10;

const INTENTS = { add: "restore", replace: "revert", update: "revert", move: "move", delete: "remove" };
const OUTCOMES = { add: "restored", replace: "reverted", update: "reverted", move: "moved back", delete: "removed" };

const firstLines = (lines: string[]) => firstFew(lines, MAX_LISTED_LINES, "file");

/** A line for each file that an undo would change, for a dialog that has no room for the diffs. */
export function fileList(files: FileDiff[]): string[] {
	return firstLines(
		files.map(({ action, from, path, added, removed }) => {
			const counts = added + removed > 0 ? ` (+${added} -${removed})` : "";
			return `${INTENTS[action]} ${from ? `${from} to ` : ""}${path}${counts}`;
		}),
	);
}

/** What the user must know beyond the diffs: all that is not covered, or stays as it is. */
export function caveats(
	{ notes, keptFiles, coversCommands }: Selection,
	{ conflicts = [], onlyCopies = [] }: Partial<UndoPreview> = {},
): string[] {
	const lines = [...firstLines(conflicts.map(({ message }) => `Conflict: ${message}`)), ...notes];
	if (onlyCopies.length > 0)
		lines.push(
			`Not everything can be put back, so undo first saves ${plural(onlyCopies.length, "copy", "copies")} of what it takes away.`,
		);
	if (keptFiles.length > 0)
		lines.push(`Changes by you, another Pi or a background command are left out: ${listNames(keptFiles)}.`);
	if (coversCommands)
		lines.push(`Commands' changes to ignored files, files over ${MAX_FILE_MIB} MiB and other folders are not covered.`);
	return lines;
}

/** Takes a selection back. `report` names each file with what happened to it, and is empty if nothing did. */
export async function reverse(
	rewind: Rewind,
	kind: "undo" | "redo",
	selection: Selection,
	accepted: Conflict[],
	ctx: ExtensionContext,
): Promise<{ report: string; rescuedTo?: string }> {
	const { id, files, rescuedTo } = await (await rewind.history(ctx)).reverse(selection, accepted);
	if (id) rewind.append({ kind, id });
	const outcomes = files.map(({ action, path, from }) => `${path} (${OUTCOMES[action]}${from ? ` from ${from}` : ""})`);
	return { report: listNames(outcomes, MAX_NAMED_FILES), rescuedTo };
}

interface Message extends NoticeDetails {
	/** For the model, with its next request. */
	content: string;
	/** What leads `shown` outside the TUI. It defaults to the title. */
	plainTitle?: string;
	/** The folder in which undo has saved copies. Only the user is told, on a line that is not folded away. */
	rescuedTo?: string;
}

export function tellModel({ host }: Rewind, ctx: ExtensionContext, message: Message): void {
	const { content, title, shown, plainTitle = title, rescuedTo } = message;
	const draft = asDeveloperMessage({ customType: UNDO_MESSAGE, content, display: true, details: { title, shown } });
	host.pi.sendMessage(draft, { triggerTurn: false });
	if (ctx.mode !== "tui") host.tell(`${plainTitle}: ${shown}`);
	if (rescuedTo) host.tell(`Copies of what was taken away are in ${rescuedTo}`);
}
