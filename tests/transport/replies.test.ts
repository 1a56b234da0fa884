/** Odd replies from the service must not stop a session, run a tool twice or be priced wrongly. */
import { describe, expect, test } from "bun:test";
import { call, messages, sandbox, say, textOf, think, toolOutputs } from "../support/index.ts";
import { failInStream, PNG, play, sharedPi, withProbe } from "./support.ts";

const mark = (text) => call("mark", { text });

/** Streams a reply with its events rearranged by `change`. */
const streamed = (items, change) => ({
	items,
	deliver(events, channel) {
		channel.write(change(events).map(channel.frame));
		channel.end();
	},
});

const ON_PI_TRANSPORT = {
	model: "openai/gpt-5.4-nano",
	providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key" } }),
};

describe.each(["websocket", "sse", "Pi's transport"])("over %s", (transport) => {
	const isOurs = transport !== "Pi's transport";
	const at = sharedPi(isOurs ? { piSettings: { transport } } : ON_PI_TRANSPORT);
	const marks = () => at.box.read("marks.txt").split("\n");

	test("an item whose events come twice runs once", async () => {
		// Pi's own transport fails a reply in which a call starts twice.
		const isDoubled = ({ item, type }) => item && (isOurs || type.endsWith(".done"));
		const twice = (events) => events.flatMap((event) => (isDoubled(event) ? [event, event] : event));
		const again = (events) => events.toSpliced(-1, 0, { ...events.at(-2), output_index: 5 });
		const { reply } = await at.play(
			streamed([mark("one")], twice),
			streamed([mark("two")], again),
			isOurs ? streamed([say("end")], twice) : say("end"),
		);
		expect([marks(), reply.content.length]).toEqual([["one", "two", ""], 1]);
	});

	test("the end of the previous response, sent again, does not end the next", async () => {
		let tail;
		const remember = (events) => {
			tail = events.slice(-2);
			return [...events, events.at(-1)];
		};
		await at.play(streamed([say("first")], remember));
		// Each SSE response has its own stream, so there the repeat can only follow the end.
		if (transport !== "websocket") tail = [];
		const early = await at.play(streamed([say("second")], (events) => [...tail, ...remember(events)]));
		if (transport !== "websocket") tail = [];
		const late = await at.play(streamed([say("third")], (events) => events.toSpliced(1, 0, ...tail.slice(1))));
		expect([early, late].map(({ reply }) => reply.content.map(({ text }) => text))).toEqual([["second"], ["third"]]);
	});

	if (transport === "websocket")
		test("a call of the previous response, sent again in the next, runs once", async () => {
			let done;
			const remember = (events) => {
				done = events.at(-2);
				return events;
			};
			await at.play(
				streamed([mark("late")], remember),
				streamed([say("end")], (events) => events.toSpliced(1, 0, done)),
			);
			expect(marks().filter((text) => text === "late")).toHaveLength(1);
		});

	test("an image that is refused inside the stream becomes a note, and a refusal of policy still ends the turn", async () => {
		const images = () => JSON.stringify(at.box.last.input).split("input_image").length - 1;
		for (const [code, stopReason] of [
			["image_too_small", "stop"],
			["image_file_too_large", "stop"],
			["unsupported_image_media_type", "stop"],
			["image_content_policy_violation", "error"],
		]) {
			const { reply, requests } = await at.play(call("mark", { image: PNG }), failInStream(code));
			expect([code, reply.stopReason, requests.length]).toEqual([code, stopReason, stopReason === "stop" ? 3 : 2]);
			expect([(await at.play()).reply.stopReason, images()]).toEqual(["stop", 0]);
		}
		expect(at.told()).toEqual(Array(4).fill(expect.stringContaining("refused an image")));
	});

	if (!isOurs)
		test("another model's answer is told and priced too", async () => {
			const answer = async (model) => (await at.play({ items: [say("ok")], headers: { "openai-model": model } })).reply;
			const own = await answer("gpt-5.4-nano-2026-03-17");
			const other = await answer("gpt-5.5");
			await answer("gpt-5.5");
			expect([own.responseModel, other.responseModel]).toEqual([undefined, "gpt-5.5"]);
			expect(other.usage.cost.total).toBeGreaterThan(own.usage.cost.total * 10);
			expect(at.told()).toEqual([expect.stringContaining("answered with gpt-5.5 instead of gpt-5.4-nano")]);
		});

	if (isOurs)
		test("another model's answer is told once, and priced as that model's", async () => {
			const answer = async (model) => (await at.play({ items: [say("ok")], headers: { "openai-model": model } })).reply;
			const own = await answer("GPT-6-sol-2026-09-01");
			expect([own.responseModel, at.told()]).toEqual([undefined, []]);
			await answer("gpt-6-luna");
			const other = await answer("gpt-6-luna");
			expect(other.responseModel).toBe("gpt-6-luna");
			expect(other.usage.cost.total).toBeCloseTo(own.usage.cost.total / 20, 10);
			expect(at.told()).toEqual([expect.stringContaining("answered with gpt-6-luna instead of gpt-6-sol")]);

			const events = [
				{ type: "codex.response.metadata", headers: { "OpenAI-Model": "unlisted", "x-codex-turn-state": "t" } },
			];
			const { requests } = await at.play({ items: [mark("x")], events });
			expect(at.told()[1]).toContain("no prices for it");
			expect(JSON.stringify([requests[1].headers, requests[1].body.client_metadata])).toContain(
				'"x-codex-turn-state":"t"',
			);
		});
});

test.each([
	["our transport", "openai-codex/gpt-6-sol"],
	["Pi's transport", "openai/gpt-5.4-nano"],
])("on %s, what the server would refuse on replay is mended, the same way after a resume", async (_name, model) => {
	await using box = await sandbox({
		model,
		extensions: withProbe,
		settings: { openai: { verbosity: "high" } },
		providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key" } }),
		piSettings: { compaction: { enabled: false } },
	});
	const pi = await box.rpc();
	const longIds = ["a", "b"].map((end) => ({ ...mark(end), call_id: `call_${"x".repeat(63)}${end}` }));
	const huge = call("mark", { text: "big", unused: "é".repeat(2 ** 20) });
	const bare = { ...think("bare"), encrypted_content: undefined };
	await play(
		box,
		pi,
		longIds,
		call("functions.exec_command", { cmd: "true" }),
		huge,
		[bare, mark("c")],
		[think("kept"), think("too"), say("ok")],
	);
	await play(box, pi, [say("said"), think("alone")]);
	const { reply } = await play(box, pi);
	const { input, body } = box.last;
	expect([reply.stopReason, box.read("marks.txt").split("\n").sort().join(""), body.text.verbosity]).toEqual([
		"stop",
		"abbigc",
		"high",
	]);
	expect(toolOutputs(box.last).slice(0, 2).map(textOf)).toEqual(["a", "b"]);
	expect(input.filter(({ type }) => type === "reasoning").map(({ summary }) => summary[0].text)).toEqual([
		"kept",
		"too",
	]);
	await pi.close();

	await play(box, await box.rpc(["--continue"]));
	expect(box.last.input.slice(0, input.length)).toEqual(input);
});

test.each([
	["our transport", {}],
	["Pi's transport", ON_PI_TRANSPORT],
])("on %s, an image that is too large becomes a note that says so", async (_name, route) => {
	await using box = await sandbox({ ...route, extensions: withProbe, piSettings: { images: { autoResize: false } } });
	const giant = Buffer.from(PNG, "base64");
	for (const offset of [16, 20]) giant.writeUInt32BE(8000, offset);
	const pi = await box.rpc();
	const { reply } = await play(
		box,
		pi,
		call("mark", { image: PNG }),
		call("mark", { image: giant.toString("base64") }),
	);
	expect(box.backend.refused.splice(0)).toEqual([expect.stringContaining("requires 62500 patches")]);
	expect([reply.stopReason, toolOutputs(box.last).map(textOf)]).toEqual([
		"stop",
		["", expect.stringContaining("too large")],
	]);
	await pi.close();
	await play(box, await box.rpc(["--continue"]));
	expect([messages(box.last, "user").length, textOf(toolOutputs(box.last)[1])]).toEqual([
		2,
		expect.stringContaining("too large"),
	]);
});
