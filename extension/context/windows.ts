/** The life of context windows: the first marker, reminders, `new_context` and `/compact`. */
import type {
	AgentBeforeSettleEvent,
	BoundaryResult,
	ExtensionContext,
	SessionBeforeCompactEvent,
	SessionBoundaryDraft,
	TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { estimateTokens } from "@earendil-works/pi-coding-agent";
import { explainError, UserError } from "../../src/common/errors.ts";
import { isWrite } from "../../src/context/contract.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { callsOf, currentWindow, markedWindow, replyOf } from "../../src/context/entries.ts";
import { isNotesOnly } from "../../src/context/strategy.ts";
import { dueReminder, hasFreshNotes, SAVE_REQUEST } from "../../src/context/windows.ts";
import { openingMessages } from "./briefing.ts";
import { CONTEXT_REPLACED, type Env } from "./env.ts";
import { NOTICE_MESSAGE } from "./render.ts";
import { type Rollover, rollOver } from "./rollover.ts";
import { selectedModel } from "./session.ts";

/** With compaction as well, the threshold waits until both reminders have had their turn. */
const EMERGENCY_SHARE = 0.93;

export type Windows = ReturnType<typeof createWindows>;

const notice = (content: string) => asDeveloperMessage({ customType: NOTICE_MESSAGE, content, display: true });
const result = <T extends object>(details: T, text = JSON.stringify(details)) => ({
	content: [{ type: "text" as const, text }],
	details,
});

export function createWindows(env: Env) {
	const { host } = env;
	const { pi } = host;
	const notesOnly = () => isNotesOnly(host.profile(), host.settings());
	/** `/compact` found no fresh notes: the request that is about to start a run, then `true` during that run. */
	let saving: string | boolean = false;
	/** What follows the compaction entry that Pi is about to write for `/compact`. */
	let afterwards: Rollover["after"] | undefined;
	let opened = false;

	function announce(): void {
		if (opened) pi.events.emit(CONTEXT_REPLACED, {});
		opened = false;
	}

	async function open(ctx: ExtensionContext): Promise<SessionBoundaryDraft[]> {
		const { compaction, after } = await rollOver(env, ctx, { signal: ctx.signal });
		opened = true;
		return [{ type: "compaction", ...compaction }, ...after];
	}

	async function openInRun(
		{ message, toolResults }: TurnEndEvent,
		ctx: ExtensionContext,
	): Promise<SessionBoundaryDraft[]> {
		try {
			const failed = new Set(toolResults.flatMap((at) => (at.isError && at.toolName === "notes" ? at.toolCallId : [])));
			if (callsOf(message).some((call) => failed.has(call.id) && isWrite(call.arguments.action)))
				throw new UserError("A note in the same turn was not saved.");
			return [...(await open(ctx)), ...(await openingMessages(env))];
		} catch (error) {
			const text = `No new window was opened, and this one goes on. ${explainError(error)}`;
			if (ctx.mode !== "tui") host.tell(text, "warning");
			return [{ type: "custom_message", ...notice(text) }];
		}
	}

	return {
		announce,

		/** The `new_context` tool. The window opens once every result of the turn is in. */
		request(ctx: ExtensionContext) {
			if (saving) return result({ started: false }, "The new window opens when you end this run with a short reply.");
			const branch = ctx.sessionManager.getBranch();
			const since = branch.slice(branch.findLastIndex((entry) => markedWindow(entry)) + 1);
			const spoken = since.filter((entry) => entry.type === "message" && entry.message.role !== "system");
			if (spoken.length === 1 && callsOf(replyOf(spoken[0])).length === 1 && currentWindow(branch)?.previousWindowId)
				throw new UserError("This window has only just opened. Carry on with the task.");
			return result({ started: true }, "Opening a new context window.");
		},

		remaining(ctx: ExtensionContext) {
			const { contextWindow } = selectedModel(ctx);
			const estimate = () =>
				ctx.sessionManager.buildSessionProjection().messages.reduce((sum, message) => sum + estimateTokens(message), 0);
			const remainingTokens = Math.max(0, contextWindow - (ctx.getContextUsage()?.tokens ?? estimate()));
			const remainingPercent = Math.round((remainingTokens / contextWindow) * 100);
			const windowId = currentWindow(ctx.sessionManager.getBranch())?.currentWindowId;
			return result({ remainingTokens, remainingPercent, windowId, contextWindow });
		},

		async afterTurn(event: TurnEndEvent, ctx: ExtensionContext): Promise<BoundaryResult | undefined> {
			if (event.outcome !== "completed" || saving || ctx.signal?.aborted) return undefined;
			if (event.toolResults.some((at) => at.toolName === "new_context" && !at.isError))
				return { entries: [...(await openInRun(event, ctx)), ...event.entries], continue: true };
			const reminder = dueReminder(ctx.sessionManager.getBranch(), ctx.getContextUsage()?.percent ?? 0);
			// Print mode shows only the last reply, which must stay the answer.
			return reminder && { entries: [...event.entries, reminder], continue: event.continue || ctx.mode !== "print" };
		},

		/** Undefined leaves it to an ordinary compaction within the window. */
		async beforeCompact(
			{ reason, preparation, customInstructions, signal }: SessionBeforeCompactEvent,
			ctx: ExtensionContext,
		) {
			afterwards = undefined;
			if (reason === "overflow") return undefined;
			const { tokensBefore } = preparation;
			if (reason === "threshold")
				return notesOnly() || tokensBefore < selectedModel(ctx).contextWindow * EMERGENCY_SHARE
					? { cancel: true }
					: undefined;
			if (notesOnly() && (customInstructions || !hasFreshNotes(ctx.sessionManager.getBranch()))) {
				const focus = customInstructions ? ` The user adds: ${customInstructions}` : "";
				saving = `The user asked for a new context window. ${SAVE_REQUEST} Then reply in one line and stop.${focus}`;
				return { cancel: true };
			}
			const { compaction, after } = await rollOver(env, ctx, { customInstructions, signal });
			afterwards = after;
			// Pi takes null for "keep nothing" here too, although its type does not say so.
			return { compaction: { ...compaction, tokensBefore, firstKeptEntryId: compaction.firstKeptEntryId as string } };
		},

		/** Whether the compaction that Pi just wrote opened a window. */
		afterCompact(): boolean {
			const after = afterwards;
			afterwards = undefined;
			if (!after) return false;
			pi.appendEntry(after[0].customType, after[0].data);
			pi.sendMessage(after[1]);
			return true;
		},

		/** No run can start until Pi has left its compaction. */
		afterCancelledCompact(): void {
			afterwards = undefined;
			if (typeof saving !== "string") return;
			host.tell("The agent saves its notes first. The new window opens after that.");
			pi.sendMessage(notice(saving), { triggerTurn: true });
			saving = true;
		},

		async beforeSettle(event: AgentBeforeSettleEvent, ctx: ExtensionContext): Promise<BoundaryResult | undefined> {
			if (!saving || event.outcome !== "completed" || !hasFreshNotes(ctx.sessionManager.getBranch())) return undefined;
			saving = false;
			try {
				return { entries: [...(await open(ctx)), ...event.entries] };
			} catch (error) {
				host.tell(`No new window was opened. ${explainError(error)}`, "error");
				return undefined;
			}
		},

		afterRun(): void {
			if (saving) host.tell("No note was saved, so the current window stays.", "warning");
			saving = false;
			announce();
		},
	};
}
