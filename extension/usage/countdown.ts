/** Holds a run until a usage limit has reset, with a countdown on the screen. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { upcomingTimeText } from "../../src/usage/calendar.ts";
import { countdown, duration } from "../../src/usage/format.ts";
import type { QuotaStatus } from "../../src/usage/quota.ts";
import { type ReachedLimit, type WaitOutcome, waitForReset } from "../../src/usage/reset-wait.ts";
import { RUN_ON_HOLD } from "../../src/voice/names.ts";
import type { Host } from "../host/host.ts";
import { heldRunSignal } from "../pi-compat/run-hold.ts";

const WIDGET = "pi-codex-limit-wait";
/** Pi queues a steering message only after its `input` handlers have run. The run must not go on before that. */
const QUEUEING_MS = 50;

/**
 * Call it from a handler that Pi awaits during a run. Stopping the run, a new prompt, another model and the session's
 * end cancel it.
 */
export async function holdRunUntilReset(
	host: Host,
	ctx: ExtensionContext,
	limit: ReachedLimit,
	checkQuota: (signal: AbortSignal) => Promise<QuotaStatus | undefined>,
): Promise<WaitOutcome> {
	const { pi } = host;
	const cancel = new AbortController();
	const signal = AbortSignal.any([cancel.signal, heldRunSignal(ctx)]);
	const unsubscribe = [
		pi.on("session_shutdown", () => cancel.abort()),
		// The task does not go on by itself, since the user may only be passing this model on the way to another.
		pi.on("model_select", async () => {
			await stopRun(host, ctx);
			host.tell('The wait is cancelled, because the model changed. Send "continue" to go on.', "warning");
		}),
		pi.on("input", async ({ streamingBehavior }) => {
			// A follow-up is meant for after the task, so it waits too.
			if (streamingBehavior === "steer") setTimeout(() => cancel.abort(), QUEUEING_MS);
			// Pi refuses a plain prompt during a run.
			else if (!streamingBehavior) await stopRun(host, ctx);
		}),
	];
	const display = createCountdown(host, ctx);
	try {
		return await waitForReset(limit, { signal, onTick: display.show, checkQuota: () => checkQuota(signal) });
	} finally {
		for (const stop of unsubscribe) stop();
		// After the session's end, its context must not be touched.
		if (host.context()) display.hide();
	}
}

/** Resolves once the run has settled. */
function stopRun({ pi }: Host, ctx: ExtensionContext): Promise<void> {
	return new Promise((resolve) => {
		const unsubscribe = pi.on("agent_settled", () => {
			unsubscribe();
			resolve();
		});
		ctx.abort();
	});
}

function createCountdown(host: Host, { ui, mode }: ExtensionContext) {
	let announcedDueAt: number | undefined;
	let shown: string | undefined;
	if (mode === "tui") ui.setWorkingVisible(false);
	return {
		show(dueAt: number): void {
			const left = dueAt - Date.now();
			const sentence = `Waiting for the usage limit to reset at ${upcomingTimeText(dueAt, Date.now())}`;
			host.pi.events.emit(RUN_ON_HOLD, sentence);
			if (mode === "tui") {
				const hint = ui.theme.fg("dim", "Esc, a new prompt or another model cancels. The task goes on by itself.");
				ui.setWidget(WIDGET, [ui.theme.fg("warning", `${sentence}, in ${countdown(left)}`), hint]);
				return;
			}
			// Outside the terminal each update is an event or a printed line, so the time is given in whole minutes.
			const text = `${sentence}, in ${duration(left)}.`;
			if (announcedDueAt !== dueAt) host.tell(text);
			if (shown !== text) ui.setWidget(WIDGET, [text]);
			[announcedDueAt, shown] = [dueAt, text];
		},
		hide(): void {
			host.pi.events.emit(RUN_ON_HOLD, undefined);
			ui.setWidget(WIDGET, undefined);
			if (mode === "tui") ui.setWorkingVisible(true);
		},
	};
}
