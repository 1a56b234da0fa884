/** `/codex undo [run] [all] [rest] [yes]` and `/codex redo [rest] [yes]`. */
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import { inert, plural } from "../../src/common/text.ts";
import { namerFor } from "../../src/patch/describe.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { previewUndo } from "../../src/patch/undo.ts";
import type { Conflict } from "../../src/patch/undo-plan.ts";
import { listNames } from "../../src/rewind/entries.ts";
import type { Selection } from "../../src/rewind/history.ts";
import { plainDiff, withAtMostRows } from "./diff.ts";
import { caveats, MAX_NAMED_FILES, reverse, tellModel } from "./report.ts";
import type { Rewind } from "./service.ts";

/** A longer preview would bury the question. `/codex diff` scrolls through all of it. */
const MAX_PREVIEW_ROWS = 400;

const WORDING = {
	undo: { verb: "Undo", title: "Undone", past: "Undid", advice: ", and do not redo the change unasked" },
	redo: { verb: "Redo", title: "Redone", past: "Redid", advice: "" },
};

interface Request {
	kind: "undo" | "redo";
	/** The words after the command's name. */
	words: string[];
	/** Such as `the last patch`. */
	what: string;
	selection: Selection;
}

export async function undo(rewind: Rewind, words: string[], ctx: ExtensionCommandContext): Promise<void> {
	const wholeRun = words.includes("run");
	const allowed = ["run", "rest", "yes", ...(wholeRun ? ["all"] : [])];
	checkRequest("undo", words, allowed, "/codex undo [run] [yes]", ctx);
	const history = await rewind.history(ctx);
	const selection = wholeRun ? history.lastRun(words.includes("all")) : history.lastPatch();
	if (!selection && wholeRun)
		throw new UserError("This session has no recorded change to undo.", history.allNotes().join("\n"));
	if (!selection) throw new UserError("This session has no patch to undo.", "/codex undo run covers commands too.");
	await carryOut(rewind, { kind: "undo", words, what: wholeRun ? "the last run" : "the last patch", selection }, ctx);
}

export async function redo(rewind: Rewind, words: string[], ctx: ExtensionCommandContext): Promise<void> {
	checkRequest("redo", words, ["rest", "yes"], "/codex redo [yes]", ctx);
	const selection = (await rewind.history(ctx)).lastUndo();
	if (!selection) throw new UserError("This session has no undo to reverse.");
	await carryOut(rewind, { kind: "redo", words, what: "what was last undone", selection }, ctx);
}

function checkRequest(name: string, words: string[], allowed: string[], usage: string, ctx: ExtensionCommandContext) {
	const unknown = words.find((word) => !allowed.includes(word));
	if (unknown) throw new UserError(`/codex ${name} does not take "${unknown}".`, `Use ${usage}.`);
	requireIdle(ctx);
}

function requireIdle(ctx: ExtensionCommandContext): void {
	if (!ctx.isIdle()) throw new UserError("The agent is still working.", "Wait for it or stop it, then try again.");
}

async function carryOut(rewind: Rewind, request: Request, ctx: ExtensionCommandContext): Promise<void> {
	const { kind, what, selection } = request;
	const { verb, title, past, advice } = WORDING[kind];
	const preview = previewUndo(selection.steps, ctx.cwd);
	const { files, conflicts } = preview;
	const remarks = caveats(selection, preview);
	if (selection.keptFiles.length > 0) remarks.push("/codex undo run all takes those changes back too.");

	if (files.length === 0 && conflicts.length === 0) {
		await reverse(rewind, kind, selection, [], ctx);
		const said = `Nothing to ${kind}: no file holds a change of ${what}. Repeat the command to go further back.`;
		return rewind.host.tell([said, ...remarks].join("\n"));
	}
	showPreview(rewind, `${verb} makes these changes:`, files, remarks, ctx);
	if (!(await isConfirmed(rewind, request, files, conflicts, ctx))) return;
	requireIdle(ctx);

	const { report, rescuedTo } = await reverse(rewind, kind, selection, conflicts, ctx);
	const inConflict = conflicts.map(({ path }) => namerFor(ctx.cwd)(path));
	const skipped =
		conflicts.length > 0 ? ` Not changed, because of later edits: ${listNames(inConflict, MAX_NAMED_FILES)}.` : "";
	if (!report) return rewind.host.tell(`No file was changed.${skipped} Repeat the command to go further back.`);
	tellModel(rewind, ctx, {
		title,
		plainTitle: `${past} ${what}`,
		shown: `${report}.${skipped}`,
		rescuedTo,
		content: `The user ${past.toLowerCase()} ${what}: ${report}.${skipped} Read these files again before you edit them${advice}.`,
	});
}

/** `yes` answers the question, but only `rest` agrees to leave out the files in conflict. */
async function isConfirmed(
	{ host }: Rewind,
	{ kind, words, what }: Request,
	files: FileDiff[],
	conflicts: Conflict[],
	ctx: ExtensionCommandContext,
): Promise<boolean> {
	const needed = conflicts.length > 0 ? ["rest", "yes"] : ["yes"];
	if (needed.every((word) => words.includes(word))) return true;
	const command = `/codex ${[kind, ...words.filter((word) => !needed.includes(word)), ...needed].join(" ")}`;
	const [conflict] = conflicts;
	if (conflict && (!ctx.hasUI || words.includes("yes")))
		throw new UserError(
			`Cannot ${kind}: ${conflict.message}`,
			`Nothing was changed. To ${kind} the rest, run ${command}`,
		);
	if (!ctx.hasUI) {
		host.tell(`To ${kind} ${what}, run ${command}`);
		return false;
	}
	const { verb } = WORDING[kind];
	const effect = `This changes ${plural(files.length, "file")} as shown.`;
	if (!conflict) return ctx.ui.confirm(`${verb} ${what}?`, effect);
	const others =
		conflicts.length > 1 ? ` ${plural(conflicts.length - 1, "other file is", "other files are")} in conflict too.` : "";
	return ctx.ui.confirm(
		`${verb} the rest of ${what}?`,
		inert(`${conflict.message} It stays as it is.${others}\n${effect}`),
	);
}

function showPreview(
	rewind: Rewind,
	title: string,
	files: FileDiff[],
	remarks: string[],
	ctx: ExtensionCommandContext,
) {
	if (ctx.mode !== "tui")
		return rewind.host.tell([...(files.length > 0 ? [title] : []), ...plainDiff(files), ...remarks].join("\n"));
	const { theme } = ctx.ui;
	const width = (process.stdout.columns || 80) - 4;
	const view = { state: "undo", expanded: true, width, theme, settings: rewind.host.settings() } as const;
	const diff = files.length > 0 ? rewind.draw(withAtMostRows(files, MAX_PREVIEW_ROWS), view) : [];
	ctx.ui.notify([...diff, ...remarks.map((line) => theme.fg("warning", inert(line)))].join("\n"));
}
