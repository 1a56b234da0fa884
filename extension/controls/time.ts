/**
 * Tells the model the date and, if the user wants, the time. The system prompt holds the day on which the session began,
 * so that it never changes and stays cached. Anything later is a new message. No timer runs and no turn is started.
 */
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { asDeveloperMessage, type CustomMessageDraft } from "../../src/context/developer.ts";
import { WINDOW_OPENING, type WindowOpening } from "../../src/context/events.ts";
import type { Host } from "../host/host.ts";

const TIME_MESSAGE = "codex-current-time-reminder";
const DATE_MESSAGE = "pi-codex-date";

/** `2027-01-02` in the user's time zone. */
function localDate(time: number): string {
	return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

const hidden = (customType: string, content: string) => asDeveloperMessage({ customType, content, display: false });
const dateMessage = () => hidden(DATE_MESSAGE, `Today is now ${localDate(Date.now())}.`);
const timeMessage = () =>
	hidden(TIME_MESSAGE, `<current_time>${new Date().toISOString().slice(0, 19).replace("T", " ")} UTC</current_time>`);

/** When the newest message of this type was sent, unless a compaction has taken it out of the context since. */
function lastSent(ctx: ExtensionContext, customType: string): number | undefined {
	const isRelevant = (entry: SessionEntry) =>
		entry.type === "compaction" || ("customType" in entry && entry.customType === customType);
	const last = ctx.sessionManager.getBranch().findLast(isRelevant);
	return last && last.type !== "compaction" ? Date.parse(last.timestamp) : undefined;
}

export function registerTimeReminders(host: Host): void {
	const { pi } = host;
	const intervalMs = () => (host.profile().responses ? host.settings().prompt.currentTimeReminderMinutes * 60_000 : 0);
	let firstDay: string | undefined;

	/** The date of the first entry. The header's would not do, because a fork keeps the entries but gets a new header. */
	function dayInPrompt(ctx: ExtensionContext): string {
		firstDay ??= localDate(Date.parse(ctx.sessionManager.getEntries()[0]?.timestamp ?? "") || Date.now());
		return firstDay;
	}
	const promptIsOutdated = (ctx: ExtensionContext) =>
		host.profile().adapter === "full" && dayInPrompt(ctx) !== localDate(Date.now());

	function dateDue(ctx: ExtensionContext): CustomMessageDraft | undefined {
		if (!promptIsOutdated(ctx)) return undefined;
		return localDate(lastSent(ctx, DATE_MESSAGE) ?? 0) === localDate(Date.now()) ? undefined : dateMessage();
	}

	function timeDue(ctx: ExtensionContext): CustomMessageDraft | undefined {
		if (intervalMs() === 0) return undefined;
		return Date.now() - (lastSent(ctx, TIME_MESSAGE) ?? 0) < intervalMs() ? undefined : timeMessage();
	}
	const allDue = (ctx: ExtensionContext) => [dateDue(ctx), timeDue(ctx)].filter((message) => message !== undefined);

	host.addGuidance(({ adapter }, ctx) =>
		adapter === "full" ? [`Today is ${dayInPrompt(ctx)}, unless a later message gives another date.`] : [],
	);
	for (const due of [dateDue, timeDue]) pi.on("before_agent_start", (_event, ctx) => ({ message: due(ctx) }));

	/** The last reply called tools, so the run goes on with another request once they have answered. */
	let runContinues = false;
	let unansweredCalls = 0;
	pi.on("message_end", ({ message }, ctx) => {
		if (message.role === "assistant") {
			runContinues = message.stopReason === "toolUse";
			unansweredCalls = message.content.filter((part) => part.type === "toolCall").length;
		}
		// Time passes while tools run, so the clock is read once the last one has answered.
		if (message.role !== "toolResult" || --unansweredCalls !== 0) return;
		for (const due of allDue(ctx)) pi.sendMessage(due, { triggerTurn: false });
	});
	pi.on("session_compact", ({ willRetry }, ctx) => {
		if (ctx.isIdle() || !(runContinues || willRetry)) return;
		for (const due of allDue(ctx)) pi.sendMessage(due, { deliverAs: "steer" });
	});
	pi.events.on(WINDOW_OPENING, (opening) => {
		const ctx = host.context();
		const date = ctx && promptIsOutdated(ctx) ? [dateMessage()] : [];
		(opening as WindowOpening).add(Promise.resolve([...date, ...(intervalMs() > 0 ? [timeMessage()] : [])]));
	});
	pi.on("agent_settled", () => {
		runContinues = false;
	});
}
