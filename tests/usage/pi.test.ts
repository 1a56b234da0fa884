import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { accountHash } from "../../src/common/codex-login.ts";
import { call, KEYS, messages, piRelease, RUNTIMES, sandbox, say, until } from "../support/index.ts";
import { withProbe } from "../transport/support.ts";
import { DAY, HOUR, Session } from "./sessions.ts";
import { analyse, ledgerOf, ledgerRows, rowsBy, serveUsage, sessionsOf, usageJson } from "./support.ts";

const answer = (usage, more = {}) => ({ items: [say("a secret answer")], usage, ...more });
const account = accountHash("loopback-account");

describe.each(
	[...RUNTIMES.map((runtime) => [runtime, runtime]), ["0.99.1", RUNTIMES[0], "0.99.1"]].map((each) => [each[0], each]),
)("recording on %s", (_, [, runtime, release]) => {
	test("each response is one row, whether it is seen live, imported, forked or rebuilt", async () => {
		await using box = await sandbox({ runtime, piCli: release && (await piRelease(release)) });
		const pi = await box.rpc(["--thinking", "high"]);
		box.backend.reply(answer({ input: 50_000, cached: 10_000, output: 70 }), answer({ input: 60_000 }));
		await pi.prompt("a secret prompt");
		await pi.prompt("again");
		const { sessionId } = await pi.send("get_state");
		await pi.send("compact");
		await pi.send("clone");
		await pi.prompt("in the clone");
		await pi.close();
		expect(pi.stderr).toBe("");

		const rows = ledgerRows(box);
		expect(rows).toHaveLength(box.backend.requests.length);
		expect(rows[0]).toMatchObject({
			...{ account, model: "gpt-6-sol", reasoning: "high", tier: "default", kind: "turn", source: "live" },
			...{ uuid: sessionId, project: box.cwd, input: 40_000, cacheRead: 10_000, output: 70 },
		});
		expect(readFileSync(ledgerOf(box), "latin1")).not.toMatch(/secret|loopback|unsigned/);
		const live = await analyse(box);
		expect(live.totals.requests).toBe(rows.length);
		expect(live.totals.usd).toBeCloseTo(
			rows.reduce((usd, row) => usd + row.usd, 0),
			8,
		);
		expect(live.costs.cacheMisses).toBeCloseTo(0.09);
		expect(await rowsBy(box, "kind")).toEqual({ turn: 3, compaction: rows.length - 3 });

		rmSync(ledgerOf(box));
		const rebuilt = await analyse(box);
		expect({ ...rebuilt.totals, requests: 0 }).toEqual({ ...live.totals, requests: 0 });
		expect(rebuilt.costs).toEqual(live.costs);
	});
});

test("the ledger is open before a slow first answer arrives", async () => {
	await using box = await sandbox();
	box.backend.reply(async () => {
		await until(() => existsSync(ledgerOf(box)));
		return say("done");
	});
	expect(await box.print("hi")).toMatchObject({ stdout: "done\n", stderr: "" });
	expect(ledgerRows(box)).toHaveLength(1);
});

test("a fast request keeps its tier and price although the reply says default", async () => {
	await using box = await sandbox({ model: "openai-codex/gpt-6.1-sol", settings: { openai: { fast: true } } });
	box.backend.reply(answer({ input: 100_000, output: 0 }, { response: { service_tier: "default" } }));
	await box.print("hi");
	expect(ledgerRows(box)).toMatchObject([{ tier: "priority", usd: expect.closeTo(0.4, 8) }]);
	rmSync(ledgerOf(box));
	expect(await analyse(box, "--by", "tier")).toMatchObject({
		rows: [{ key: "priority", usd: 0.4 }],
		costs: { fastMode: 0.2 },
	});
});

test.each(["v2", "both"])("keepalives and a %s compaction count once, each request at its own tier", async (method) => {
	await using box = await sandbox({
		extensions: withProbe,
		model: "openai-codex/gpt-6-luna",
		settings: { compaction: { method }, openai: { fast: true, lunaCacheKeepaliveMinutes: 5 } },
	});
	const checkpoint = { type: "compaction", id: "cmp_1", encrypted_content: "sealed" };
	box.backend.fallback = ({ input }) => ({
		items: [input.at(-1).type === "compaction_trigger" ? checkpoint : say("done")],
		usage: { input: 150, cached: 50 },
	});
	const pi = await box.rpc();
	for (const line of ["/hold-timers", "one", "/ring", "/ring", "two"]) await pi.prompt(line);
	await pi.send("compact");
	await pi.close();
	const { requests } = box.backend;
	expect(requests.map(({ input }) => input.at(-1).type)).toContain("compaction_trigger");
	const kinds = { turn: 200, keepalive: 200, compaction: (requests.length - 4) * 100 };
	expect(await rowsBy(box, "kind", "input")).toEqual(kinds);
	expect(await rowsBy(box, "kind", "input", "--sessions", sessionsOf(box))).toEqual(kinds);
	expect(ledgerRows(box)).toHaveLength(requests.length);
	expect((await rowsBy(box, "tier")).priority).toBe(requests.filter(({ body }) => body.service_tier).length);
});

test("a subagent that its parent reports too counts once", async () => {
	const subagent = `import { execFileSync } from "node:child_process";
		export default (pi) => pi.registerCommand("delegate", { handler: async (argv) => {
			const [program, ...args] = JSON.parse(argv);
			const lines = execFileSync(program, args, { encoding: "utf8" }).trim().split("\\n").map((line) => JSON.parse(line));
			const { provider, model, usage } = lines.findLast(({ type }) => type === "message_end").message;
			pi.appendUsage({ kind: "subagent", provider, model, usage });
		} });`;
	await using box = await sandbox({ files: { "subagent.ts": subagent }, extensions: (ours) => [ours, "subagent.ts"] });
	box.backend.reply(answer({ input: 1000 }), answer({ input: 70 }));
	const pi = await box.rpc();
	await pi.prompt("hi");
	await pi.prompt(`/delegate ${JSON.stringify(box.piArgv(["--mode", "json", "--no-session", "-p", "work"]))}`);
	await pi.close();
	expect((await analyse(box, "--sessions", sessionsOf(box))).totals).toMatchObject({ requests: 2, input: 1070 });
	expect((await analyse(box)).totals).toMatchObject({ requests: 2, input: 1070 });
});

test.each(["normal", "code"])(
	"in %s mode, polls are told from other requests, live and from the session",
	async (mode) => {
		await using box = await sandbox({ settings: { executionMode: mode } });
		const direct = (input) => call("write_stdin", { session_id: 1, ...input });
		const script = (input) =>
			call("exec", `text(await tools.write_stdin(${JSON.stringify({ session_id: 1, ...input })}))`);
		const write = mode === "code" ? script : direct;
		const poll = (...items) => ({ items, usage: { input: 50_000, output: 0 } });
		box.backend.reply(poll(write({})), write({ chars: "y\n" }), poll(write({ chars: "" }), write({})));
		box.backend.reply([write({ terminate: true }), write({})]);
		await box.print("hi");
		const expected = { totals: { requests: 5 }, polling: { requests: 2, input: 100_000 }, costs: { polling: 0.2 } };
		expect(await analyse(box, "--sessions", sessionsOf(box))).toMatchObject(expected);
		rmSync(sessionsOf(box), { recursive: true });
		expect(await analyse(box)).toMatchObject(expected);
		expect((await box.cli(["usage", "analyse"])).stdout).toContain(
			"2 requests (40%) only polled a shell session or a cell, for $0.20.",
		);
	},
);

test("the model that really answered is recorded, live and from the session", async () => {
	await using box = await sandbox();
	box.backend.reply(answer({ input: 100_000, output: 0 }, { headers: { "openai-model": "gpt-6-luna" } }));
	await box.print("hi");
	expect(ledgerRows(box)).toMatchObject([{ model: "gpt-6-luna", usd: expect.closeTo(0.01, 8) }]);
	expect(await rowsBy(box, "model", "usd", "--sessions", sessionsOf(box))).toEqual({ "gpt-6-luna": 0.01 });
});

test("each limit warns once at 25, 10 and 5% left, and /codex status has the latest readings", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	const reset_at = Math.round((Date.now() + HOUR) / 1000);
	for (const used_percent of [74, 75, 74, 80, 97, 96, 99, 3, 91]) {
		const rate_limits = { primary: { used_percent, window_minutes: 300, reset_at } };
		box.backend.reply(answer({}, { events: [{ type: "codex.rate_limits", rate_limits }] }));
		await pi.prompt("hi");
	}
	expect(pi.notices.map((notice) => notice.match(/^Codex 5-hour limit: (\d+)% left, resets/)?.[1])).toEqual([
		"25",
		"3",
		"9",
	]);
	expect(await pi.command("/codex status")).toContain("5-hour limit: 9% left, resets");

	// A new session knows which warnings were given.
	await pi.send("new_session");
	const told = pi.notices.length;
	for (const used_percent of [92, 96]) {
		const rate_limits = { primary: { used_percent, window_minutes: 300, reset_at } };
		box.backend.reply(answer({}, { events: [{ type: "codex.rate_limits", rate_limits }] }));
		await pi.prompt("hi");
	}
	await pi.event((event) => event.message?.includes?.("4% left"));
	expect(pi.notices.slice(told)).toHaveLength(1);
});

test("a request without reasoning is at Pi's level off, whatever its kind", async () => {
	await using box = await sandbox();
	const pi = await box.rpc(["--thinking", "off"]);
	for (const line of ["one", "two"]) await pi.prompt(line);
	await pi.send("compact");
	await pi.close();
	expect(await rowsBy(box, "reasoning")).toEqual({ off: box.backend.requests.length });
});

test("Pi's own transport is recorded too, and other routes are not", async () => {
	await using box = await sandbox({ settings: { voiceFeaturesOnly: true }, piSettings: { transport: "sse" } });
	await box.print("hi");
	const pi = await box.rpc(["--model", "other/plain"]);
	box.backend.reply(async () => {
		await pi.send("set_model", { provider: "openai-codex", modelId: "gpt-6-sol" });
		return say("from the other route");
	});
	await pi.prompt("hi");
	await pi.close();
	expect(ledgerRows(box)).toMatchObject([{ account, source: "live" }]);
	expect((await analyse(box)).totals.requests).toBe(1);
});

test("parallel Pis and reports lose nothing under kill -9", async () => {
	await using box = await sandbox();
	const pis = await Promise.all([box.rpc(), box.rpc(), box.rpc(["--no-session"])]);
	const work = async (pi) => {
		for (let turn = 0; turn < 8; turn++) await Promise.all([pi.prompt("hi"), analyse(box)]);
	};
	await Promise.all(pis.map(work));
	// Without a session file, the ledger is the only record.
	await until(() => ledgerRows(box).filter(({ source }) => source === "live").length === 24);
	await pis[0].prompt("last");
	for (const pi of pis) pi.process.kill("SIGKILL");
	expect((await analyse(box)).totals).toMatchObject({ requests: 25, input: 2500 });
});

test("a locked or damaged ledger holds no turn up and loses no response", async () => {
	await using box = await sandbox({ agentFiles: { "pi-codex/usage.db": "garbage ".repeat(100) } });
	const pi = await box.rpc(["--no-session"]);
	await pi.prompt("one");
	await until(() => new Bun.Glob("usage.db.damaged-*").scanSync(dirname(ledgerOf(box))).next().value);
	await until(async () => (await analyse(box)).totals.requests === 1);
	{
		using db = new Database(ledgerOf(box));
		db.exec("PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE");
		await pi.prompt("two");
		await pi.prompt("three");
		db.exec("COMMIT");
	}
	await pi.close();
	expect([ledgerRows(box).length, pi.notices]).toEqual([3, []]);
});

test("rate-limit events and headers update the limits without a request", async () => {
	await using box = await sandbox();
	const { seen } = serveUsage(box);
	const reset_at = Math.round((Date.now() + DAY) / 1000);
	const event = (used_percent, more) => ({
		type: "codex.rate_limits",
		rate_limits: { primary: { used_percent, window_minutes: 10_080, reset_at }, secondary: null },
		...more,
	});
	const used = async () => (await usageJson(box)).limits.map(({ name, usedPercent }) => [name, usedPercent]);
	box.backend.reply(answer({}, { events: [event(37), event(99, { metered_limit_name: "codex_other" })] }));
	await box.print("hi");
	expect(await used()).toEqual([["weekly", 37]]);

	const header = { "used-percent": "8", "window-minutes": "300", "reset-at": `${reset_at}` };
	const headers = Object.fromEntries(
		Object.entries(header).map(([name, value]) => [`x-codex-secondary-${name}`, value]),
	);
	box.writeAgent({ "pi-codex-conversion.json": { openai: { webSocketEnabled: false } } });
	box.backend.reply(answer({}, { headers }));
	await box.print("hi");
	expect([await used(), seen]).toEqual([
		[
			["5-hour", 8],
			["weekly", 37],
		],
		[],
	]);
});

describe("/codex usage", () => {
	test("answers in text with the command line's figures, under another provider's model too", async () => {
		await using box = await sandbox();
		const service = serveUsage(box);
		new Session({ at: Date.now() - HOUR }).turn({ usd: 3 }).save(sessionsOf(box));
		const pi = await box.rpc();
		await pi.prompt("hi");
		await pi.send("set_model", { provider: "other", modelId: "plain" });
		const text = await pi.command("/codex usage");
		const { stdout } = await box.cli(["usage"]);
		for (const figures of [/60% used +resets \S+ \S+/, /\$3\.00 · 2 requests/, /gpt-6-sol .*/]) {
			expect(text.match(figures)[0]).toBe(stdout.match(figures)[0]);
		}
		expect(text).toContain("Accuracy warning");
		service.reply = new Response("", { status: 404 });
		expect(await pi.command("/codex usage")).toMatch(/does not support[\s\S]*\$3\.00/);
		expect(await pi.command("/codex usage nonsense")).toContain("analyse, credits or redeem");

		expect(await pi.command("/codex usage credits")).toContain("2 reset credits available");
		for (const [confirmed, outcome, spent] of [
			[false, "No credit was spent", 0],
			[true, "limits are reset", 1],
		]) {
			const from = pi.events.length;
			const told = pi.command("/codex usage redeem");
			const { id } = await pi.event((event) => event.method === "confirm", from);
			pi.write({ type: "extension_ui_response", id, confirmed });
			expect([await told, service.consumed.length]).toEqual([expect.stringContaining(outcome), spent]);
		}
	});

	test("analyse hands the agent a question and a command that works", async () => {
		await using box = await sandbox();
		new Session().turn({ usd: 3.25 }).save(sessionsOf(box));
		const pi = await box.rpc();
		box.backend.reply((request) =>
			call("exec_command", {
				cmd: messages(request, "user")[0].match(/.* usage analyse --json/)[0],
				yield_time_ms: 30_000,
			}),
		);
		await pi.prompt("/codex usage analyse why so much?");
		await pi.event("agent_settled");
		expect(messages(box.last, "user")[0]).toStartWith("why so much?");
		expect(JSON.stringify(box.last.input.at(-1))).toContain('\\"usd\\": 3.25');
	});

	test("the Usage tab shows them and refreshes", async () => {
		await using box = await sandbox();
		const { reply } = serveUsage(box);
		new Session().turn({ usd: 3 }).save(sessionsOf(box));
		const tui = await box.tui([], { cols: 80 });
		await tui.submit("/codex usage");
		expect(await tui.shows("60% used")).toMatch(/\[Usage\][\s\S]*\$3\.00[\s\S]*Redeem a reset credit/);
		reply.rate_limit.secondary_window.used_percent = 61;
		tui.type(KEYS.enter);
		await tui.shows("61% used");
	});
});
