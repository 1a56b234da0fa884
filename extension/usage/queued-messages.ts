/** The user's queued messages when a run hits a limit. Left alone, Pi would send each one and have it refused too. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import { stopRunKeepingQueue } from "../pi-compat/keep-queue.ts";

/** Stops the run. The messages stay queued, for a task that may still go on. */
export function holdQueuedMessages(host: Host, ctx: ExtensionContext): void {
	if (ctx.hasPendingMessages() && !stopRunKeepingQueue(ctx)) giveBackQueuedMessages(host, ctx);
}

/** Stops the run, if there is one, as Escape does. For a task that does not go on. */
export function giveBackQueuedMessages(host: Host, ctx: ExtensionContext): void {
	if (!ctx.hasPendingMessages()) return;
	ctx.abort();
	const place = ctx.mode === "tui" ? "are back in the editor" : "stay queued for the next run";
	host.tell(`Your queued messages were not sent, and ${place}.`, "warning");
}
