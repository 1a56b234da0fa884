/** What the transport assumes of Pi: its codec and entry points, the marks of a turn, and how Pi reads an error's text. */
import { expect, test } from "bun:test";
import { join } from "node:path";
import { errorTextForPi } from "../../extension/pi-compat/error-wording.ts";
import { FULL_STREAM_OPTIONS } from "../../extension/pi-compat/stream-entry.ts";
import { httpFailure } from "../../src/transport/failure.ts";
import { ROOT, sandbox, say } from "../support/index.ts";
import { failInStream, play, refusal, withProbe } from "../transport/support.ts";

/** An extension that makes Pi behave as a later release might, by changing the options of each provider call. */
const changedPi = (code) => ({
	files: {
		"change.ts": `export default (pi) => pi.on("before_agent_start", (_event, ctx) => {
			const config = ctx.modelRegistry.getRegisteredProviderConfig("openai-codex");
			const ours = config.streamSimple, codec = ours[Symbol.for("pi-codex.native-stream")];
			if (globalThis.changed) return;
			globalThis.changed = true;
			${code}
		});`,
	},
	extensions: (ours) => [ours, "change.ts"],
	settings: { openai: { fast: true } },
});

test("today's Pi lends its codec, marks its turns, and acts on our error texts", async () => {
	const piSettings = { retry: { enabled: true, baseDelayMs: 1, provider: { maxRetries: 0 } } };
	await using box = await sandbox({ settings: { openai: { fast: true } }, piSettings, extensions: withProbe });
	const pi = await box.rpc();
	await play(box, pi);
	expect([box.last.transport, box.last.body.service_tier, pi.notices]).toEqual(["websocket", "priority", []]);

	// Only `stream` takes this option, so the call must not have gone to `streamSimple`.
	await pi.command('/ask {"reasoningEffort":"high"}');
	expect(box.last.body.reasoning.effort).toBe("high");

	const misleading = "Rate limit: 500 requests timed out";
	for (const final of [
		refusal(429, "project_spend_limit_exceeded", misleading),
		failInStream("inference_hook_denied", misleading),
	]) {
		const { requests, reply } = await play(box, pi, final);
		expect([requests.length, reply.stopReason]).toEqual([1, "error"]);
	}

	await play(box, pi, say("word ".repeat(4000)));
	box.backend.maxBodyBytes = JSON.stringify(box.last.input).length + 19_000;
	box.backend.fallback = ({ input }) => say(input.length > 3 ? "done" : "summary");
	const { events } = await play(box, pi);
	expect(events.find(({ type }) => type === "compaction_start").reason).toBe("overflow");
});

test.each([
	[413, "<html><title>Too many requests' worth of bytes</title>", /^413 The request is too large/],
	[413, "<html><title>Payload Too Large</title>", /^413 Payload Too Large$/],
	[429, '{"error":{"code":"insufficient_quota","message":"Pay up"}}', /^Pay up \(insufficient_quota\)$/],
	[402, '{"error":{"message":"Server error in payments"}}', /^The account has no quota/],
])("HTTP %d with %s keeps the server's words unless they mislead Pi", (status, body, text) => {
	expect(errorTextForPi(httpFailure(status, {}, body), expect.unreachable)).toMatch(text);
});

test("when Pi no longer uses our fetch, its own transport takes over, with a warning", async () => {
	await using box = await sandbox(
		changedPi(`const { streamSimple } = codec;
		codec.streamSimple = (model, context, options) => streamSimple(model, context, { ...options, fetch: undefined });`),
	);
	const pi = await box.rpc();
	const replies = [(await play(box, pi, say("one"))).reply, (await play(box, pi, say("two"))).reply];
	expect(replies.map(({ content }) => content[0].text)).toEqual(["one", "two"]);
	expect(pi.notices).toEqual([expect.stringContaining("Pi's own transport is used")]);
	// The one request that got out held none of the conversation.
	expect(box.backend.refused.splice(0)).toEqual(["model is missing"]);
});

test("when turns lose their mark, they still work, with a warning", async () => {
	await using box = await sandbox(
		changedPi(`const handlers = globalThis[Symbol.for("pi-codex.stream-handlers")];
		for (const [id, handle] of handlers) handlers.set(id, (call) => handle({ ...call, options: { ...call.options, onPayload: undefined } }));`),
	);
	const pi = await box.rpc();
	expect((await play(box, pi)).reply.stopReason).toBe("stop");
	expect([box.last.body.service_tier, pi.notices]).toEqual([
		undefined,
		[expect.stringContaining("could not be recognised")],
	]);
});

test("when Pi no longer tells what is registered for a provider, turns still work, with a warning", async () => {
	await using box = await sandbox({
		files: {
			"change.ts": `export default (pi) => pi.on("session_start", (_event, ctx) => {
				ctx.modelRegistry.getRegisteredNativeProvider = undefined;
			});`,
		},
		extensions: (ours) => ["change.ts", ours],
	});
	const pi = await box.rpc();
	expect((await play(box, pi)).reply.stopReason).toBe("stop");
	expect(pi.notices).toEqual([expect.stringContaining("hides who streams a provider")]);
});

test("the options that only `stream` takes are the ones that we look for", async () => {
	const types = (path) => Bun.file(join(ROOT, "node_modules/@earendil-works/pi-ai/dist", path)).text();
	const fieldsOf = (text, name) =>
		[...new RegExp(`interface ${name} [^]*?\n}`).exec(text)[0].matchAll(/^ {4}(\w+)\?:/gm)].map(([, field]) => field);
	const simple = fieldsOf(await types("types.d.ts"), "SimpleStreamOptions");
	const full = new Set([
		...fieldsOf(await types("api/openai-codex-responses.d.ts"), "OpenAICodexResponsesOptions"),
		...fieldsOf(await types("api/openai-responses.d.ts"), "OpenAIResponsesOptions"),
	]);
	expect([...full].filter((field) => !simple.includes(field)).sort()).toEqual(FULL_STREAM_OPTIONS.toSorted());
});
