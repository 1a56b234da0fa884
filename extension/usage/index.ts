/** Usage in Pi: recording responses, the limits on screen, going on after a limit, and `/codex usage`. */
import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";
import { createLimitDisplay } from "./limit-display.ts";
import { handleLimitEvents } from "./limit-events.ts";
import { trackUsage } from "./tracking.ts";

export interface Usage {
	/**
	 * A line for each limit of the selected model's plan, such as `5-hour limit: 62% left, resets 14:05`, from the latest
	 * readings in the ledger. Empty for a model without plan limits. It does not ask the backend and never rejects.
	 */
	describeLimits(ctx: ExtensionContext): Promise<string[]>;
}

export function registerUsage(host: Host, transport: Transport): Usage {
	const display = createLimitDisplay(host);
	const { flush, noteLimits } = trackUsage(host, transport, display);
	handleLimitEvents(host, transport, { note: noteLimits, forget: display.forget });

	const shutdown = new AbortController();
	host.pi.on("session_shutdown", () => shutdown.abort());
	const request = (ctx: ExtensionCommandContext) => ({ host, ctx, flush, display, signal: shutdown.signal });
	host.addCommand({
		name: "usage",
		description: "Limits, spend and reset credits",
		actions: ["analyse", "credits", "redeem"],
		run: async (words, ctx) => (await import("./command.ts")).runUsageCommand(request(ctx), words),
	});
	host.addPanel({
		tab: "usage",
		open: async (ctx, redraw) => (await import("./panel.ts")).openPanel(request(ctx), redraw),
	});
	return { describeLimits: async (ctx) => (await import("./status.ts")).describeLimits(host, ctx, flush, display) };
}
