/** When windows open: on `new_context` and on `/compact`. Also sends the reminders to save notes. */
import {
	type BoundaryResult,
	type ExtensionContext,
	estimateTokens,
	type SessionBeforeCompactEvent,
	type SessionBoundaryDraft,
	type TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { explainError, UserError } from "../../../src/common/errors.ts";
import { asDeveloperMessage } from "../../../src/context/developer.ts";
import { callsOf, currentWindow } from "../../../src/context/entries.ts";
import { CONTEXT_REPLACED } from "../../../src/context/events.ts";
import { isWrite } from "../../../src/context/notes/params.ts";
import {
	COMPACT_FROM_SHARE,
	dueReminder,
	endedWithFreshNotes,
	hasOnlyJustOpened,
	hasWorkInWindow,
	SAVE_REQUEST,
} from "../../../src/context/notes/windows.ts";
import { isNotesOnly } from "../../../src/context/strategy.ts";
import { asHookCompaction } from "../../pi-compat/keep-nothing.ts";
import type { BeforeManualCompaction } from "../../pi-compat/manual-compaction.ts";
import { openingMessages } from "../opening-messages.ts";
import { selectedModel } from "../session.ts";
import { NOTICE_MESSAGE } from "./render.ts";
import { type Rollover, rollOver } from "./rollover.ts";
import type { NotesServices } from "./services.ts";

export type Windows = ReturnType<typeof createWindows>;

/** `shown` takes the place of the text on the screen. */
const noticeMessage = (content: string, shown?: string) =>
	asDeveloperMessage({ customType: NOTICE_MESSAGE, content, display: true, details: { shown } });
const toolResult = <T extends object>(details: T, text = JSON.stringify(details)) => ({
	content: [{ type: "text" as const, text }],
	details,
});

export function createWindows(services: NotesServices) {
	const { host } = services;
	const { pi } = host;
	const notesOnly = () => isNotesOnly(host.profile(), host.settings());
	/** The current run was started by `/compact`, only to save notes. */
	let savingForCompact = false;
	/** The window whose compaction entry Pi is about to write for `/compact`. Its other entries follow that one. */
	let opening: Rollover | undefined;
	/** A window opened at the end of the last turn, and other features have yet to hear of it. */
	let openedInRun = false;

	async function openInRun(
		{ message, toolResults }: TurnEndEvent,
		ctx: ExtensionContext,
	): Promise<SessionBoundaryDraft[]> {
		try {
			const failed = new Set(toolResults.flatMap((at) => (at.isError && at.toolName === "notes" ? at.toolCallId : [])));
			if (callsOf(message).some((call) => failed.has(call.id) && isWrite(call.arguments.action)))
				throw new UserError("A note in the same turn was not saved.");
			const { compaction, record, marker } = await rollOver(services, ctx, { signal: ctx.signal });
			openedInRun = true;
			return [{ type: "compaction", ...compaction }, record, marker, ...(await openingMessages(pi))];
		} catch (error) {
			const text = `No new window was opened, and this one goes on. ${explainError(error)}`;
			if (ctx.mode !== "tui") host.tell(text, "warning");
			return [{ type: "custom_message", ...noticeMessage(text) }];
		}
	}

	/**
	 * Without a summary, the next window has only the notes. So `/compact` has the agent save them, unless it just has.
	 */
	const saveNotesFirst: BeforeManualCompaction = async (instructions, runAgent) => {
		const branch = host.context()?.sessionManager.getBranch() ?? [];
		if (!notesOnly() || !hasWorkInWindow(branch) || (!instructions && endedWithFreshNotes(branch))) return;
		const focus = instructions ? ` The user adds: ${instructions}` : "";
		const request = `The user asked for a new context window. ${SAVE_REQUEST} Then reply in one line and stop.${focus}`;
		savingForCompact = true;
		try {
			await runAgent(noticeMessage(request, "The agent saves its notes first. The new window opens after that."));
		} finally {
			savingForCompact = false;
		}
	};

	return {
		saveNotesFirst,

		announceIfOpened(): void {
			if (openedInRun) pi.events.emit(CONTEXT_REPLACED, {});
			openedInRun = false;
		},

		/** The `new_context` tool. The window opens in `afterTurn`, once every result of the turn is in. */
		newContext(ctx: ExtensionContext) {
			if (savingForCompact)
				return toolResult({ started: false }, "The new window opens when you end this run with a short reply.");
			if (hasOnlyJustOpened(ctx.sessionManager.getBranch()))
				throw new UserError("This window has only just opened. Carry on with the task.");
			return toolResult({ started: true }, "Opening a new context window.");
		},

		/** The `get_context_remaining` tool. */
		contextRemaining(ctx: ExtensionContext) {
			const { contextWindow } = selectedModel(ctx);
			const estimate = () =>
				ctx.sessionManager.buildSessionProjection().messages.reduce((sum, message) => sum + estimateTokens(message), 0);
			const remainingTokens = Math.max(0, contextWindow - (ctx.getContextUsage()?.tokens ?? estimate()));
			const remainingPercent = Math.round((remainingTokens / contextWindow) * 100);
			const windowId = currentWindow(ctx.sessionManager.getBranch())?.currentWindowId;
			return toolResult({ remainingTokens, remainingPercent, windowId, contextWindow });
		},

		async afterTurn(event: TurnEndEvent, ctx: ExtensionContext): Promise<BoundaryResult | undefined> {
			if (event.outcome !== "completed" || savingForCompact || ctx.signal?.aborted) return undefined;
			if (event.toolResults.some((at) => at.toolName === "new_context" && !at.isError))
				return { entries: [...(await openInRun(event, ctx)), ...event.entries], continue: true };
			const reminder = dueReminder(ctx.sessionManager.getBranch(), ctx.getContextUsage()?.percent ?? 0);
			// Print mode shows only the last reply, which must stay the answer.
			return reminder && { entries: [...event.entries, reminder], continue: event.continue || ctx.mode !== "print" };
		},

		/** Undefined leaves it to an ordinary compaction within the window. */
		async beforeCompact(event: SessionBeforeCompactEvent, ctx: ExtensionContext) {
			const { reason, preparation, customInstructions, signal } = event;
			const { tokensBefore } = preparation;
			opening = undefined;
			if (reason === "overflow") return undefined;
			if (reason === "threshold") {
				const isNearlyFull = tokensBefore >= selectedModel(ctx).contextWindow * COMPACT_FROM_SHARE;
				return notesOnly() || !isNearlyFull ? { cancel: true } : undefined;
			}
			const branch = ctx.sessionManager.getBranch();
			if (notesOnly() && !endedWithFreshNotes(branch)) {
				const unsaved = "No note was saved in a finished run, so the window stays. Ask the agent to save its notes.";
				host.tell(hasWorkInWindow(branch) ? unsaved : "This window has only just opened, so it stays.", "warning");
				return { cancel: true };
			}
			opening = await rollOver(services, ctx, { customInstructions, signal });
			return { compaction: asHookCompaction(opening.compaction, tokensBefore) };
		},

		/** Finishes a window that `beforeCompact` began. False when the compaction that Pi just wrote opened none. */
		afterCompact(): boolean {
			const opened = opening;
			opening = undefined;
			if (!opened) return false;
			pi.appendEntry(opened.record.customType, opened.record.data);
			pi.sendMessage(opened.marker);
			return true;
		},
	};
}
