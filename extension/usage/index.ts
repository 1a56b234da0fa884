import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";
import { trackUsage } from "./tracking.ts";
import { watchQuota } from "./watch.ts";

export function registerUsage(host: Host, transport: Transport): void {
	const flush = trackUsage(host, transport);
	watchQuota(host, transport);

	const shutdown = new AbortController();
	host.pi.on("session_shutdown", () => shutdown.abort());
	const viewer = (ctx: ExtensionCommandContext) => ({ host, ctx, flush, signal: shutdown.signal });
	host.addCommand({
		name: "usage",
		description: "Limits, spend and reset credits",
		actions: ["analyse", "credits", "redeem"],
		run: async (words, ctx) => (await import("./command.ts")).run(viewer(ctx), words),
	});
	host.addPanel({
		tab: "usage",
		open: async (ctx, redraw) => (await import("./panel.ts")).openPanel(viewer(ctx), redraw),
	});
}
