/** Tells the model the time on the first request of each context and after the interval. No timer, no extra turn. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { asDeveloperMessage, type CustomMessageDraft } from "../../src/context/developer.ts";
import { WINDOW_OPENING } from "../../src/context/events.ts";
import type { Host } from "../host/host.ts";

const REMINDER = "codex-current-time-reminder";

function timeMessage(): CustomMessageDraft {
	const time = new Date().toISOString().slice(0, 19).replace("T", " ");
	return asDeveloperMessage({
		customType: REMINDER,
		content: `<current_time>${time} UTC</current_time>`,
		display: false,
	});
}

export function registerTimeReminders(host: Host): void {
	const interval = () => (host.profile().responses ? host.settings().prompt.currentTimeReminderMinutes * 60_000 : 0);

	function reminder(ctx: ExtensionContext): CustomMessageDraft | undefined {
		if (interval() === 0) return undefined;
		const last = ctx.sessionManager
			.getBranch()
			.findLast((entry) => entry.type === "compaction" || ("customType" in entry && entry.customType === REMINDER));
		const fresh = last && last.type !== "compaction" && Date.now() - Date.parse(last.timestamp) < interval();
		return fresh ? undefined : timeMessage();
	}

	const { pi } = host;
	/** The run goes on with another request once the tools have answered. */
	let continuing = false;
	let unanswered = 0;
	pi.on("before_agent_start", (_event, ctx) => ({ message: reminder(ctx) }));
	pi.on("message_end", ({ message }, ctx) => {
		if (message.role === "assistant") {
			continuing = message.stopReason === "toolUse";
			unanswered = message.content.filter((part) => part.type === "toolCall").length;
		}
		// The interval may pass while a tool runs, so the clock is read once the last one has answered.
		const due = message.role === "toolResult" && --unanswered === 0 && reminder(ctx);
		if (due) pi.sendMessage(due, { triggerTurn: false });
	});
	pi.on("session_compact", ({ willRetry }, ctx) => {
		const due = (continuing || willRetry) && !ctx.isIdle() && reminder(ctx);
		if (due) pi.sendMessage(due, { deliverAs: "steer" });
	});
	pi.events.on(WINDOW_OPENING, (opening) => {
		if (interval() > 0)
			(opening as { add(messages: Promise<CustomMessageDraft[]>): void }).add(Promise.resolve([timeMessage()]));
	});
	pi.on("agent_settled", () => {
		continuing = false;
	});
}
