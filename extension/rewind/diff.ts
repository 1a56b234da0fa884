/** `/codex diff [session]`, and the line that ends a run which changed files. */
import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { netDiff, summarise } from "../../src/rewind/net-diff.ts";
import { caveats } from "./report.ts";
import type { Rewind } from "./service.ts";

/** Files past this many rows are listed with their counts only. */
const MAX_ROWS = 50_000;

export async function announceChanges(rewind: Rewind, run: string, ctx: ExtensionContext): Promise<void> {
	const selection = (await rewind.history(ctx)).inEffectFromRun(run);
	const files = netDiff(selection?.steps ?? [], ctx.cwd);
	const isPartial = selection && selection.notes.length + selection.keptFiles.length > 0;
	if (files.length > 0) rewind.host.tell(summarise(files) + (isPartial ? " (/codex diff says what is left out)" : ""));
}

export async function showChanges(rewind: Rewind, words: string[], ctx: ExtensionCommandContext): Promise<void> {
	const unknown = words.find((word) => word !== "session");
	if (unknown) throw new UserError(`/codex diff does not take "${unknown}".`, "Use /codex diff [session].");
	const history = await rewind.history(ctx);
	const wholeSession = words.length > 0;
	const selection = wholeSession ? history.inEffectFromSession() : history.inEffectFromRun();
	const files = withAtMostRows(netDiff(selection?.steps ?? [], ctx.cwd), MAX_ROWS);
	const remarks = selection ? caveats(selection) : history.allNotes();
	if (files.length === 0) return rewind.host.tell(["No recorded change is in effect.", ...remarks].join("\n"));

	const title = `${wholeSession ? "This session" : "Last run"}: ${summarise(files)}`;
	if (ctx.mode !== "tui") return rewind.host.tell([title, ...plainDiff(files), ...remarks].join("\n"));
	await ctx.ui.custom((await import("./viewer.ts")).diffViewer(rewind, title, files, remarks));
}

/** Once the rows are used up, files keep their names and counts. */
export function withAtMostRows(files: FileDiff[], maxRows: number): FileDiff[] {
	let left = maxRows;
	return files.map((file) => {
		const rows = file.rows.slice(0, left);
		left -= rows.length;
		return { ...file, rows };
	});
}

export function plainDiff(files: FileDiff[]): string[] {
	return files.flatMap(({ action, path, from, remark, rows, added, removed }) => {
		const notShown = added + removed - rows.filter((row) => row[0] === "+" || row[0] === "-").length;
		return [
			`${action} ${from ? `${from} -> ` : ""}${path}${remark ? ` (${remark})` : ""}`,
			...rows.map((row) => (row[0] === "@" ? "@@" : row)),
			...(notShown > 0 ? [`[changed lines not shown: ${notShown}]`] : []),
		];
	});
}
