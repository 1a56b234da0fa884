import { describe, expect, test } from "bun:test";
import { call, KEYS, messages, piRelease, sandbox, say, until } from "../support/index.ts";
import { DAY, HOUR } from "./sessions.ts";
import { serveUsage, wireWindow } from "./support.ts";

/** `/sleep <ms>` moves Pi's wall clock on while its timers stand still, as a sleeping laptop does. */
const SLEEP = `export default (pi) => pi.registerCommand("sleep", { handler: async (ms) => {
	const now = Date.now;
	Date.now = () => now() + Number(ms);
} });`;

const limitHit = (resetIn) => ({
	status: 429,
	error: {
		type: "usage_limit_reached",
		message: "The usage limit has been reached",
		resets_at: Math.round((Date.now() + resetIn) / 1000),
	},
});

async function setUp(resumeAfterLimit, options = {}) {
	const box = await sandbox({
		settings: { usage: { resumeAfterLimit } },
		files: { "sleep.ts": SLEEP },
		extensions: (ours) => [ours, "sleep.ts"],
		...options,
	});
	const service = serveUsage(box);
	const open = service.reply;
	return Object.assign(box, {
		service,
		/** The next request is refused, and the usage endpoint agrees. */
		exhaust(resetIn, more = {}) {
			const primary_window = wireWindow(18_000, 100, Date.now() + resetIn);
			service.reply = { ...open, rate_limit: { allowed: false, primary_window }, ...more };
			box.backend.reply(limitHit(resetIn));
		},
		recover() {
			service.reply = open;
		},
	});
}

const countdown = (pi, from) => pi.event((event) => event.widgetLines?.[0]?.startsWith("Waiting for the usage"), from);
/** Picks the choice that begins with `label` in the first question from `from` on. Resolves to all its choices. */
async function answer(pi, from, label) {
	const { id, options } = await pi.event((event) => event.method === "select", from);
	const answeredAt = pi.events.length;
	pi.write({ type: "extension_ui_response", id, value: options.find((option) => option.startsWith(label)) });
	return { options, answeredAt };
}
const ALT_ENTER = "\x1b[13;3u";
const RESERVE = { rate_limit_upsell: { banner_type: "luna_reserve" } };

describe("always", () => {
	test.each([["current"], ["0.99.1"]])(
		"on %s Pi, print mode waits and finishes the task, running nothing twice",
		async (release) => {
			await using box = await setUp("always", { piCli: release === "current" ? undefined : await piRelease(release) });
			box.backend.reply(call("exec_command", { cmd: "echo ran >> log" }), () => limitHit(1000), say("finished"));
			const { stdout, code } = await box.print("work");
			expect([code, stdout, box.read("log")]).toEqual([0, "finished\n", "ran\n"]);
			const [, refused, resumed, ...more] = box.backend.requests;
			const items = ({ input }) => input.map(({ status, ...item }) => item);
			expect([items(resumed).slice(0, -1), more]).toEqual([items(refused), []]);
			expect(resumed.input.at(-1)).toMatchObject({ role: "developer" });
			expect([box.service.seen.length, box.service.consumed]).toEqual([2, []]);
		},
	);

	test("it follows the wall clock and the endpoint, keeps follow-ups for later, and can be cancelled", async () => {
		await using box = await setUp("always");
		const { requests } = box.backend;
		const pi = await box.rpc();
		async function startWaiting(message, resetIn, more = {}) {
			const from = pi.events.length;
			box.exhaust(resetIn, more);
			await pi.send("prompt", { message });
			await countdown(pi, from);
			return from;
		}

		await startWaiting("stopped", HOUR);
		await pi.send("abort");
		expect(requests).toHaveLength(1);

		for (const fields of [{}, { streamingBehavior: "steer" }]) {
			const sent = requests.length;
			await startWaiting("replaced", HOUR);
			await pi.send("prompt", { message: "something else", ...fields });
			await until(async () => requests.length === sent + 2 && !(await pi.send("get_state")).isStreaming);
			expect(messages(box.last, "user").at(-1)).toBe("something else");
		}

		// At the first reset, the endpoint names a later one. Reserve is on offer throughout, and is not taken.
		const sent = requests.length;
		const from = await startWaiting("the task", HOUR, RESERVE);
		await pi.send("follow_up", { message: "afterwards" });
		box.service.reply.rate_limit.primary_window = wireWindow(18_000, 100, Date.now() + 5 * HOUR);
		await pi.prompt(`/sleep ${2 * HOUR}`);
		await pi.event((event) => /in (3h 0m|2h 5\dm)/.test(event.widgetLines?.[0]), from);
		expect(requests).toHaveLength(sent + 1);
		box.recover();
		await pi.prompt(`/sleep ${4 * HOUR}`);
		await pi.event("agent_settled", from);
		expect(requests.slice(sent).map((request) => [request.body.model, messages(request, "user").at(-1)])).toEqual([
			["gpt-6-sol", "the task"],
			["gpt-6-sol", "the task"],
			["gpt-6-sol", "afterwards"],
		]);
		expect([box.service.consumed, pi.stderr]).toEqual([[], ""]);

		// A credit is spent elsewhere. The clock is six hours ahead by now.
		const lifted = await startWaiting("lifted early", 11 * HOUR);
		box.recover();
		await pi.prompt(`/sleep ${HOUR}`);
		await pi.event("agent_settled", lifted);
		expect(messages(box.last, "developer").at(-1)).toContain("A usage limit interrupted");

		// The laptop sleeps past the longest wait, and wakes before its network does.
		const slept = await startWaiting("over the weekend", 12 * HOUR);
		const [checks, before] = [box.service.seen.length, requests.length];
		box.service.reply = new Response("", { status: 401 });
		await pi.prompt(`/sleep ${3 * DAY}`);
		await until(() => box.service.seen.length > checks);
		box.recover();
		await pi.event("agent_settled", slept);
		expect([requests.length, box.service.seen.length > checks + 1]).toEqual([before + 1, true]);

		await startWaiting("left behind", 3 * DAY + 12 * HOUR);
		expect(await pi.close()).toBe(0);
	});

	test("it never polls the model, and does not wait for a reset that is far off or unknown", async () => {
		await using box = await setUp("always");
		box.service.reply = new Response("", { status: 404 });
		const pi = await box.rpc();
		for (const [refusal, sent, notice] of [
			[() => limitHit(0), 2, "is not known"],
			[() => limitHit(3 * DAY), 1, "more than 24 hours away"],
			[{ status: 429, error: { code: "insufficient_quota", message: "No credit" } }, 1, "is not known"],
		]) {
			box.backend.requests.length = 0;
			box.backend.fallback = refusal;
			expect(await pi.command("work")).toContain(notice);
			expect(box.backend.requests).toHaveLength(sent);
		}
	});

	test("on the openai provider it waits without asking a usage endpoint", async () => {
		await using box = await setUp("always", {
			model: "openai/gpt-6.1-sol",
			providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "key" } }),
		});
		const error = { code: "subscription_sharing_usage_limit_exceeded", message: "Used up", resets_in_seconds: 1 };
		box.backend.reply({ status: 429, error });
		expect(await box.print("work")).toMatchObject({ stdout: "done\n", stderr: expect.stringContaining("Waiting for") });
		expect(box.service.seen).toEqual([]);
	});
});

describe("ask", () => {
	test("offers what applies, and goes on in the way that the user picks", async () => {
		await using box = await setUp("ask");
		const { requests } = box.backend;
		const pi = await box.rpc();
		/** Hits the limit, picks a choice, and resolves to all the choices. */
		async function pick(label, resetIn, more = {}) {
			const from = pi.events.length;
			box.exhaust(resetIn, more);
			await pi.prompt("work");
			const { options, answeredAt } = await answer(pi, from, label);
			return { options, answeredAt, settled: () => pi.event("agent_settled", answeredAt) };
		}

		// A stray Enter takes the first choice.
		expect((await pick("Stop", 3 * DAY)).options).toEqual(["Stop here", expect.stringContaining("Spend 1 of 2")]);
		box.service.credits[0].is_supported_by_plan = false;
		const credit = await pick("Spend", HOUR, RESERVE);
		await credit.settled();
		expect(credit.options).toEqual([
			expect.stringMatching(/^Wait for the reset at .*\d\d:\d\d \(in (1h 0|59)m\)/),
			"Go on now with Luna Reserve",
			expect.stringContaining("Spend 1 of 1 reset credit "),
			"Stop here",
		]);
		expect([requests.length, box.last.body.model, box.service.consumed.length]).toEqual([3, "gpt-6-sol", 1]);

		const cancelled = await pick("Wait", HOUR);
		expect(cancelled.options).toHaveLength(2);
		await countdown(pi, cancelled.answeredAt);
		await pi.send("abort");
		expect(requests).toHaveLength(4);

		// Another model ends the wait, and gets no request until it is prompted.
		const replaced = await pick("Wait", HOUR);
		await countdown(pi, replaced.answeredAt);
		await pi.send("set_model", { provider: "other", modelId: "plain" });
		await replaced.settled();
		expect([requests.length, pi.notices.at(-1)]).toEqual([5, expect.stringContaining("the model changed")]);
		await pi.prompt("something else", { streamingBehavior: "steer" });
		expect([requests.length, box.last.body.model, messages(box.last, "user").at(-1)]).toEqual([
			6,
			"plain",
			"something else",
		]);
		await pi.send("set_model", { provider: "openai-codex", modelId: "gpt-6-sol" });

		await (await pick("Go on now", HOUR, RESERVE)).settled();
		expect([requests.length, box.last.body.model]).toEqual([8, "gpt-reserve"]);

		// Reserve runs out too.
		const waited = await pick("Wait", HOUR, RESERVE);
		await countdown(pi, waited.answeredAt);
		box.recover();
		await pi.prompt(`/sleep ${2 * HOUR}`);
		await waited.settled();
		expect([requests.length, box.last.body.model, box.service.consumed.length]).toEqual([10, "gpt-6-sol", 1]);
		expect(pi.events.filter(({ type }) => type === "extension_error")).toEqual([]);
	});

	test("follow-ups are not spent on refusals, and go out after the wait", async () => {
		await using box = await setUp("ask");
		const pi = await box.rpc();
		const queued = Promise.withResolvers();
		box.backend.reply(() => queued.promise.then(() => call("exec_command", { cmd: "true" })));
		box.exhaust(HOUR);
		await pi.send("prompt", { message: "work" });
		for (const message of ["commit", "push"]) await pi.send("follow_up", { message });
		queued.resolve();
		const { answeredAt } = await answer(pi, 0, "Wait");
		await countdown(pi, answeredAt);
		// The refusal had no headers, so this figure is the usage endpoint's.
		await pi.send("prompt", { message: "/codex status" });
		expect(pi.notices.at(-1)).toContain("5-hour limit: 0% left");
		box.recover();
		await pi.prompt(`/sleep ${2 * HOUR}`);
		await pi.event("agent_settled", answeredAt);
		const prompts = box.backend.requests.map((request) => messages(request, "user").at(-1));
		expect(prompts).toEqual(["work", "work", "work", "commit", "push"]);
	});

	test("two Pis that hit the same limit spend one credit, and an answer after the reset spends none", async () => {
		await using box = await setUp("ask");
		const [first, second] = await Promise.all([box.rpc(), box.rpc()]);
		/** Hits the limit, and resolves to the function that picks the credit. */
		async function hitLimit(pi) {
			const from = pi.events.length;
			box.exhaust(HOUR);
			await pi.prompt("work");
			await pi.event((event) => event.method === "select", from);
			return async () => {
				const { answeredAt } = await answer(pi, from, "Spend");
				await pi.event("agent_settled", answeredAt);
				return pi.events.slice(answeredAt).find(({ method }) => method === "notify").message;
			};
		}

		const [spendInFirst, spendInSecond] = [await hitLimit(first), await hitLimit(second)];
		expect(await spendInFirst()).toContain("One credit was spent");
		box.service.reply.rate_limit_reset_credits = { available_count: 1 };
		expect(await spendInSecond()).toContain("no credit was spent");

		const spendNextMorning = await hitLimit(first);
		box.recover();
		expect(await spendNextMorning()).toContain("no credit was spent");
		expect([box.service.consumed.length, box.backend.requests.length]).toEqual([1, 6]);
	});

	test("in the terminal, the footer warns, the countdown runs, and Escape cancels it", async () => {
		await using box = await setUp(undefined);
		const tui = await box.tui([], { cols: 80 });
		const report = (used_percent, weekly = 60) => {
			const reset_at = Math.round((Date.now() + HOUR) / 1000);
			const primary = { used_percent, window_minutes: 300, reset_at };
			const secondary = { used_percent: weekly, window_minutes: 10_080, reset_at: reset_at + 86_400 };
			return { items: [say("done")], events: [{ type: "codex.rate_limits", rate_limits: { primary, secondary } }] };
		};
		box.backend.reply(report(12), report(97), report(97, 80));
		await tui.submit("one");
		await tui.shows("5h 88% left, week 40% left");
		await tui.submit("two");
		await tui.shows(/5h 3% left \(resets .*\d\d:\d\d\), week 40% left/);
		await tui.shows("Codex 5-hour limit: 3% left, resets");
		await tui.submit("both low");
		await tui.shows(/5h 3% left \(resets .*\d\d:\d\d\), week 20% \(\w+ \d\d:\d\d\)/);

		// At 80 columns, other items give way, so that the limits are not cut.
		await tui.submit("/codex set executionMode code");
		await tui.submit("/fast");
		await tui.shows(/code mode • fast • 5h 3% left .*, week 20% \(\w+ \d\d:\d\d\)$/m);

		const queued = Promise.withResolvers();
		box.backend.reply(() => queued.promise.then(() => limitHit(HOUR)));
		box.service.reply.rate_limit = { allowed: false, primary_window: wireWindow(18_000, 100, Date.now() + HOUR) };
		await tui.submit("three");
		await until(() => box.backend.requests.length === 4);
		tui.type(`later${ALT_ENTER}`);
		await tui.shows("Follow-up: later");
		queued.resolve();
		await tui.shows("→ Wait for the reset");
		tui.type(KEYS.down);
		await tui.shows("→ Spend");
		tui.type(KEYS.enter);
		await tui.shows("→ No, keep the credit");
		tui.type(KEYS.enter);
		await tui.shows("→ Wait for the reset");
		expect(box.service.consumed).toEqual([]);
		tui.type(KEYS.enter);
		const first = (await tui.shows(/in \d:\d\d:\d\d/)).match(/in \d:\d\d:\d\d/)[0];
		await tui.hides(first);
		expect(tui.text).toMatch(/Follow-up: later.*5h 0% left/s);
		tui.type(KEYS.escape);
		await tui.hides("Waiting for the usage limit");
		await tui.shows(/^ ?later$/m);
		tui.type(KEYS.ctrlC);
		await tui.submit("/sleep 7200000");
		await tui.submit("four");
		await until(() => messages(box.last, "user").at(-1) === "four");
		expect(box.backend.requests).toHaveLength(5);

		await tui.submit("/new");
		await tui.shows("New session started");
		await tui.shows(/week 20% left \(resets/);

		box.exhaust(HOUR);
		await tui.submit("five");
		for (const preselected of ["→ Wait for the reset", "→ No, keep the credit"]) {
			await tui.shows(preselected);
			tui.type(KEYS.down + KEYS.enter);
		}
		await until(() => box.backend.requests.length === 7);
		expect(box.service.consumed).toHaveLength(1);
	});
});

test("never, ask without a UI, and always without our transport let the run end", async () => {
	await using box = await setUp("ask");
	box.exhaust(1000);
	expect(await box.print("work")).toMatchObject({ code: 1, stderr: expect.stringContaining("usage limit") });

	const withoutTransport = { scope: { allProviders: "extras" }, tools: { applyPatchOnly: true } };
	box.writeAgent({ "pi-codex-conversion.json": { usage: { resumeAfterLimit: "always" }, ...withoutTransport } });
	box.exhaust(1000);
	expect(await box.print("work")).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot wait for the") });

	box.writeAgent({ "pi-codex-conversion.json": { usage: { resumeAfterLimit: "never" } } });
	const pi = await box.rpc();
	box.exhaust(1000);
	await pi.prompt("work");
	await pi.prompt("/codex usage credits");
	expect([box.backend.requests.length, pi.events.filter(({ method }) => method === "select")]).toEqual([3, []]);
});
