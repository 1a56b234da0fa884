/** Long random runs through real Pi, each compared with a run that has nothing to get wrong. */
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { call, sandbox, say, textOf, think, toolOutputs } from "../support/index.ts";
import { cut, endEarly, failInStream, how, profiles, refusal, stall, withProbe } from "./support.ts";

const seeded = async (arbitrary, seed) => (await fc.sample(arbitrary, { seed, numRuns: 1 }))[0];
/** Scratch paths and the date differ between runs. */
const conversation = (input) => input.filter(({ role }) => role !== "developer");

test("200 turns with random faults end like a clean run, with every tool run once", async () => {
	const TURNS = 200;
	const script = Array.from({ length: TURNS }, (_, turn) => [think(`plan ${turn}`), call("mark", { text: `${turn}` })]);
	const wait = { "retry-after-ms": "1" };
	const faults = {
		cut: (items) => cut(items),
		close: (items, request) => (request.transport === "sse" ? endEarly(items) : cut(items, 1011)),
		stall,
		failed: (items) => failInStream("server_error", "Failed", items),
		429: () => refusal(429, "rate_limit_exceeded", "Wait", wait),
		500: () => refusal(500, "server_error"),
		expired: () => refusal(400, "websocket_connection_limit_reached"),
		lostId: () => refusal(400, "previous_response_not_found"),
	};
	const quick = fc.constantFrom(...Object.keys(faults).filter((name) => name !== "stall"));
	const plan = await seeded(
		fc.array(
			fc.oneof(
				{ weight: 55, arbitrary: fc.constant([]) },
				{ weight: 38, arbitrary: fc.tuple(quick) },
				{ weight: 5, arbitrary: fc.tuple(quick, quick) },
				{ weight: 2, arbitrary: fc.constant(["stall"]) },
			),
			{ minLength: TURNS, maxLength: TURNS },
		),
		7,
	);
	expect(new Set(plan.flat())).toEqual(new Set(Object.keys(faults)));
	const last = say("finished");

	async function run(pending, piSettings) {
		await using box = await sandbox({ extensions: withProbe, piSettings });
		// Answers by the conversation, not by count, since a slow machine may time out and ask again.
		box.backend.fallback = (request) => {
			const turn = toolOutputs(request).length;
			const fault = pending[turn]?.shift();
			return fault ? faults[fault](script[turn], request) : (script[turn] ?? last);
		};
		const pi = await box.rpc();
		await pi.prompt("go");
		const { messages } = await pi.send("get_messages");
		const transcript = messages.filter(({ role }) => role !== "system").map(({ role, content }) => ({ role, content }));
		return { transcript, input: conversation(box.last.input), marks: box.read("marks.txt") };
	}

	const clean = await run([], {});
	const faulty = await run(plan, { httpIdleTimeoutMs: 500, retry: { enabled: false, provider: { maxRetries: 50 } } });
	expect(plan.flat()).toEqual([]);
	expect(clean.marks).toBe(script.map((_, turn) => `${turn}\n`).join(""));
	expect(faulty).toEqual(clean);
}, 180_000);

test.each([
	["standard", 1],
	["lite", 2],
])(
	"%s: deltas rebuild the full request, and input only grows across efforts and resumes",
	async (mode, seed) => {
		const agentFiles = profiles({ id: "openai-codex/gpt-6-sol", responses: { mode } });
		const text = fc.string({ unit: "grapheme", minLength: 1, maxLength: 12 });
		const toolReply = fc
			.array(text, { minLength: 1, maxLength: 3 })
			.map((texts) => [think("hm"), ...texts.map((text) => call("mark", { text }))]);
		const turn = fc.record({ calls: fc.array(toolReply, { maxLength: 2 }), answer: text.map(say) });
		const effort = fc.constantFrom("low", "medium", "high").map((level) => ({ level }));
		const stretch = fc.array(fc.oneof({ weight: 2, arbitrary: turn }, effort), { minLength: 15, maxLength: 15 });
		const stretches = await seeded(fc.tuple(stretch, stretch), seed);

		async function run(transport) {
			await using box = await sandbox({ agentFiles, extensions: withProbe, piSettings: { transport } });
			for (const [index, steps] of stretches.entries()) {
				const pi = await box.rpc(index > 0 ? ["--continue"] : []);
				for (const { level, calls, answer } of steps) {
					if (level) await pi.send("set_thinking_level", { level });
					else {
						box.backend.reply(...calls, answer);
						await pi.prompt(`say ${textOf(answer)}`);
					}
				}
				await pi.close();
			}
			return box.backend.requests;
		}

		const [deltas, full] = [await run("auto"), await run("sse")];
		expect(deltas.filter((request) => how(request) !== "delta").length).toBeLessThanOrEqual(stretches.length);
		expect(deltas.map(({ input }) => conversation(input))).toEqual(full.map(({ input }) => conversation(input)));
		expect(full.at(-1).input.map(({ type }) => type)).toContain("configuration_update");
		for (const [index, { body }] of full.slice(1).entries()) {
			const before = full[index].body;
			expect(JSON.stringify(body.input.slice(0, before.input.length))).toBe(JSON.stringify(before.input));
			expect(body.reasoning).toEqual(before.reasoning);
		}
	},
	180_000,
);
