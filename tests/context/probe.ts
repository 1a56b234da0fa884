/** An extension that gives tests what RPC mode lacks. */
import { connectCodexContextSharing } from "../../src/api/context-sharing.ts";

export default function (pi) {
	const sharing = connectCodexContextSharing(pi);
	const command = (name, run) =>
		pi.registerCommand(name, {
			async handler(text, ctx) {
				const reply = await Promise.try(() => run(ctx, ...JSON.parse(text || "[]"))).then(
					(value) => ({ value }),
					(error) => ({ error: error.message }),
				);
				if (name !== "reload-now") ctx.ui.notify(`probe ${JSON.stringify(reply)}`);
			},
		});

	command("reload-now", (ctx) => ctx.reload());
	command("jump", (ctx, id, summarize) => ctx.navigateTree(id, { summarize }));
	command("branch", (ctx) => ctx.sessionManager.getBranch());
	command("remember", (_ctx, data) => pi.appendEntry("probe-state", data));
	command("send", (_ctx, message, options) => pi.sendMessage(message, options));
	command("force", (_ctx, systemPrompt) => void pi.on("before_agent_start", () => ({ systemPrompt })));
	command("skip-minutes", (_ctx, minutes) => {
		const { now } = Date;
		Date.now = () => now() + minutes * 60_000;
	});
	command("mask", (_ctx, secret) => {
		pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll(secret, "***")) }));
	});
	command("mask-payload", (_ctx, secret) => {
		pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll(secret, "***")));
	});
	command("service", (ctx, method, ...args) => sharing.service[method](ctx, ...args));
	command("child", async (ctx, options) => {
		const { binding, adopt } = await sharing.service.createChild(ctx, options);
		await adopt();
		return binding;
	});
	// The test's own server carries each request to the Pi that owns it.
	command("route", (_ctx, url) => {
		sharing.service.registerRouter(async (_from, request, signal) => {
			const { value, error } = await (
				await fetch(url, { method: "POST", body: JSON.stringify(request), signal })
			).json();
			if (error) throw new Error(error);
			return value;
		});
	});
}
