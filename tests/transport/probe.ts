/** Another extension, as the transport's tests need one: it watches Pi's hooks, bends time and makes calls of its own. */
import { appendFileSync } from "node:fs";

export default function (pi) {
	let seen = [];
	let edit = () => {};
	const command = (name, run) =>
		pi.registerCommand(name, {
			handler: async (text, ctx) => ctx.ui.notify(JSON.stringify((await run(text, ctx)) ?? null)),
		});

	pi.on("before_provider_headers", ({ headers }) => {
		seen.push("headers");
		if (process.env.PROBE_TRACE) headers["x-trace"] = crypto.randomUUID();
	});
	pi.on("before_provider_request", ({ payload }) => {
		seen.push("request");
		return edit(payload);
	});
	pi.on("after_provider_response", ({ status }) => void seen.push(status));
	pi.on("provider_stream_event", ({ data }) => void seen.push(data.delta ?? data.item?.type ?? data.type));
	pi.on("cache_warming_decision", () => void seen.push("warming"));
	pi.registerCommand("reload-now", { handler: (_text, ctx) => ctx.reload() });
	command("seen", () => {
		const list = seen;
		seen = [];
		return list;
	});
	command("append", (json) => {
		edit = (payload) => ({ ...payload, input: [...payload.input, ...JSON.parse(json)] });
	});

	pi.registerTool({
		name: "mark",
		description: "Appends to marks.txt",
		parameters: { type: "object", properties: { text: { type: "string" }, image: { type: "string" } } },
		async execute(_id, { text = "", image }) {
			appendFileSync("marks.txt", `${text}\n`);
			const content = image ? { type: "image", mimeType: "image/png", data: image } : { type: "text", text };
			return { content: [content], details: {} };
		},
	});

	command("skip-minutes", (minutes) => {
		const { now } = Date;
		Date.now = () => now() + Number(minutes) * 60_000;
	});

	// Holds the timers of 2.5 and 25 minutes until /ring, which answers with their delays.
	const held = new Map();
	command("hold-timers", () => {
		const { setTimeout: set, clearTimeout: clear } = globalThis;
		globalThis.setTimeout = (work, ms, ...rest) => {
			const timer = set(work, ms, ...rest);
			if (ms === 150_000 || ms === 1_500_000) held.set(timer, { work, ms });
			return timer;
		};
		globalThis.clearTimeout = (timer) => {
			held.delete(timer);
			clear(timer);
		};
	});
	command("ring", async () => {
		const timers = [...held];
		for (const [timer, { work }] of timers) {
			clearTimeout(timer);
			await work();
		}
		return timers.map(([, { ms }]) => ms / 60_000);
	});

	command("ask", async (json, ctx) => {
		const context = { messages: [{ role: "user", content: "aside", timestamp: 0 }] };
		const { stopReason } = await ctx.modelRegistry.complete(ctx.model, context, JSON.parse(json));
		return stopReason;
	});
}
