import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { appendFileSync, readdirSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { call, KEYS, sandbox, say, until } from "../support/index.ts";
import { cut, play, readLog, refusal, simulateCache, withProbe } from "./support.ts";

test("the footer shows each state", async () => {
	await using box = await sandbox({
		settings: { openai: { cacheDiagnostics: "status" }, compaction: { method: "v2" } },
		piSettings: { retry: { enabled: false, provider: { maxRetries: 1 } } },
	});
	const gate = () => {
		const { promise, resolve } = Promise.withResolvers();
		return Object.assign(() => promise, { open: resolve });
	};
	const hit = (item = say("ok")) => ({ items: [item], usage: { cached: 50 } });
	const prewarm = gate();
	box.backend.prewarmStep = prewarm;
	const tui = await box.tui([], { cols: 140 });
	const shows = (state) => tui.shows(new RegExp(`Codex Cache • ${RegExp.escape(state)} • low verbosity$`, "m"));
	let turn = 0;
	async function after(...steps) {
		box.backend.reply(...steps);
		await tui.hides("Working");
		await tui.submit(`turn ${++turn}`);
	}

	await shows("waiting");
	prewarm.open([]);
	await shows("prewarm ready • WS new");
	await after(hit());
	await shows("HIT • WS delta");

	const [retry, fallback] = [gate(), gate()];
	await after(cut(), retry, fallback);
	await shows("WS retry 2");
	retry.open(cut());
	await shows("WS → SSE");
	fallback.open(hit());
	await shows("HIT • SSE full");

	await after(refusal(401, "invalid_token"), refusal(401, "invalid_token"));
	await shows("WS failed: authentication • invalid_token • 401");
	await after(call("exec_command", { cmd: "true" }), hit());
	await shows("MISS • WS full (new socket)");
	await shows("HIT • WS delta");

	box.backend.reply(hit({ type: "compaction", id: "cmp_1", encrypted_content: "sealed" }));
	await tui.submit("/compact");
	await shows("compaction • HIT • WS delta");
});

describe("the log", () => {
	let box;
	let sessionId;
	const SECRET = "hunter2";

	beforeAll(async () => {
		box = await sandbox({
			model: "openai-codex/gpt-6.1-sol",
			extensions: withProbe,
			env: { PI_CODEX_CACHE_DIAGNOSTICS: "status-and-log", PI_CODEX_CACHE_LOG_NAME: "../my run" },
		});
		const cache = simulateCache(box.backend);
		const pi = await box.rpc();
		await pi.send("set_session_name", { name: "Parser \u001b[31mwork" });
		await play(box, pi, call("mark", { text: SECRET }), say(SECRET));
		await play(box, pi, refusal(500, SECRET, SECRET));
		await pi.command("/fast on");
		await play(box, pi);
		cache.evict();
		await play(box, pi);
		await pi.command(`/append [{"role":"developer","content":"${SECRET}"}]`);
		await play(box, pi);
		await play(box, pi);
		({ sessionId } = await pi.send("get_state"));
		await pi.close();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("is private, and holds no content, credential or response id", () => {
		const { name, path, text } = readLog(box);
		expect(name).toMatch(new RegExp(`^my-run--.*${sessionId}\\.log$`));
		expect(statSync(path).mode & 0o777).toBe(0o600);
		expect(text).not.toMatch(new RegExp(`${SECRET}|resp_|Bearer|eyJ|loopback-account`));
		expect(text).toContain(
			'event="retry" lane="turn" transport="websocket" attempt=2 delay_ms=0 failure="server" code="other" status=500',
		);
	});

	test("--json names the cause and cost of each full request and miss", async () => {
		const [summary] = JSON.parse((await box.cli(["logs", "--json"])).stdout);
		expect(summary).toMatchObject({ id: sessionId, requests: 7, retries: 1, model: "gpt-6.1-sol" });
		const { records } = JSON.parse((await box.cli(["logs", sessionId.slice(-8), "--json"])).stdout);
		const responses = records.filter(({ event }) => event === "usage");
		expect(responses.map(({ cause }) => cause)).toEqual([
			...["first request", undefined, "new socket", "service_tier changed", "cache expired or evicted", undefined],
			expect.stringMatching(/^input\[\d+\] developer message changed$/),
		]);
		expect(responses[6].continuation).toBe("input prefix mismatch");
		expect(responses[4].lost_tokens).toBe(responses[3].input_tokens);
		expect(summary.causes[0].cause).toBe("cache expired or evicted");
	}, 180_000);

	test("a pipe gets plain text, and a wrong name a remedy", async () => {
		const { stdout } = await box.cli(["logs"]);
		expect(stdout).toMatch(new RegExp(`Retries.*\\n${sessionId.slice(-8)} .* 7 +\\d+% +\\d+% +1 `));
		const detail = (await box.cli(["logs", "latest"])).stdout;
		expect(detail).toMatch(/MISS WS delta +0\/[\d,]+ {2}cache expired or evicted \([\d,]+ lost\)/);
		expect(stdout + detail).not.toContain("\u001b");
		expect(await box.cli(["logs", "nothing-like-it"])).toMatchObject({
			code: 1,
			stdout: "",
			stderr: expect.stringContaining("No logged session"),
		});
		const empty = { env: { PI_CODING_AGENT_DIR: box.tmp } };
		expect(await box.cli(["logs"], empty)).toMatchObject({
			code: 0,
			stdout: "",
			stderr: expect.stringContaining("status-and-log"),
		});
	});

	const addFallback = (reason) =>
		appendFileSync(readLog(box).path, `${new Date().toISOString()} event="fallback" lane="turn" reason="${reason}"\n`);

	test("the browser opens a session, filters it and follows it", async () => {
		const screen = await box.cliScreen(["logs", "--follow"], { cols: 80, rows: 24 });
		await screen.shows(sessionId.slice(-8));
		// Ink draws before it takes the keyboard, which shows as the end of echo.
		const ECHO = 8;
		await until(() => !(screen.process.terminal.localFlags & ECHO));
		screen.type(KEYS.enter);
		await screen.shows(/HIT {2}WS delta/);
		screen.type("p");
		await screen.hides(/HIT {2}WS delta/);
		addFallback("timeout");
		await screen.shows("WS → SSE: timeout");
		screen.type("q");
		expect(await screen.process.exited).toBe(0);
	});

	test("--follow --json prints records as they are written", async () => {
		const screen = await box.cliScreen(["logs", "latest", "--follow", "--json"], { cols: 500 });
		await screen.shows('"event":"usage"');
		addFallback("network");
		await screen.shows('"reason":"network"');
	});
});

test("nothing is logged by default", async () => {
	await using box = await sandbox();
	await box.print("hi");
	expect(() => readLog(box)).toThrow("ENOENT");
});

test("a log unused for 30 days is deleted, unless pi-codex-conversion began it", async () => {
	await using box = await sandbox({ settings: { openai: { cacheDiagnostics: "status-and-log" } } });
	const dir = join(box.agentDir, "pi-codex-logs");
	for (const [name, header, days] of [
		["old.log", "format=1", 31],
		["recent.log", "format=1", 29],
		["theirs.log", 'opened="2026-01-01T00:00:00.000Z"', 31],
	]) {
		box.write({ [name]: `# ${header} session_id="s"\n` }, dir);
		utimesSync(join(dir, name), 0, Date.now() / 1000 - days * 86_400);
	}
	await box.print("hi");
	expect(readdirSync(dir).sort().slice(1)).toEqual(["recent.log", "theirs.log"]);
});

test("a log that cannot be written costs one warning and no turn", async () => {
	await using box = await sandbox({
		settings: { openai: { cacheDiagnostics: "status-and-log" } },
		agentFiles: { "pi-codex-logs": "a file" },
	});
	const { stdout, stderr } = await box.print("hi");
	expect([stdout, stderr.match(/cache log is off/g).length]).toEqual(["done\n", 1]);
});
