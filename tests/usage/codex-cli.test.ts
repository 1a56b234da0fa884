import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { OPENAI_MODELS } from "@earendil-works/pi-ai/providers/openai.models";
import { OPENAI_CODEX_MODELS } from "@earendil-works/pi-ai/providers/openai-codex.models";
import * as fc from "fast-check";
import { accountHash } from "../../src/common/codex-login.ts";
import { KNOWN_PRICES } from "../../src/usage/import/codex-prices.ts";
import { importSessions } from "../../src/usage/import/import.ts";
import { FOREVER } from "../../src/usage/ledger.ts";
import { withLedger } from "../../src/usage/store.ts";
import { totalsOf } from "../../src/usage/totals.ts";
import { startCodex } from "../support/codex.ts";
import { call, release, sandbox, say, until } from "../support/index.ts";
import { CodexSession } from "./codex-sessions.ts";
import { DAY, Session } from "./sessions.ts";
import {
	analyse,
	ccusageExecutable,
	codexSessionsOf,
	expectTotals,
	ledgerOf,
	ledgerRows,
	ONLINE,
	rowsBy,
	serveUsage,
	sessionsOf,
	usageJson,
} from "./support.ts";

const [OLD, NEW] = ["0.125.0", "0.177.4"];

async function ccusage(box, report = "daily") {
	return JSON.parse((await box.run([await ccusageExecutable(), "codex", report, "--json", "--offline"])).stdout);
}

/** The real Codex CLI. Whatever it might send elsewhere goes to the backend as a proxy, which passes nothing on. */
async function realCodex(box, extraConfig = "") {
	await startCodex(box);
	const home = dirname(codexSessionsOf(box));
	box.write({ "config.toml": extraConfig + readFileSync(join(home, "config.toml"), "utf8") }, home);
	const { origin } = box.backend;
	const env = { CODEX_HOME: home, SHELL: "/bin/sh", HTTPS_PROXY: origin, HTTP_PROXY: origin, NO_PROXY: "127.0.0.1" };
	async function executable(version) {
		const scope = join(await release("@openai/codex", version), "..");
		return [...new Bun.Glob("codex-*/vendor/**/codex{,.exe}").scanSync({ cwd: scope, absolute: true })][0];
	}
	return {
		/** Resolves to the thread's id. */
		async exec(version, ...args) {
			const argv = [await executable(version), "exec", "--skip-git-repo-check", "--json", ...args];
			const { stdout, stderr, code } = await box.run(argv, { env });
			expect(code, stderr).toBe(0);
			return JSON.parse(stdout.split("\n")[0]).thread_id;
		},
		/** The old release forks only in its terminal interface and its app server. */
		async fork(version, threadId) {
			const server = box.spawn([await executable(version), "app-server"], { env, stdin: "pipe" });
			const send = (id, method, params) => server.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
			send(1, "initialize", { clientInfo: { name: "test", version: "1" } });
			send(2, "thread/fork", { threadId });
			for await (const line of createInterface({ input: Readable.fromWeb(server.stdout) })) {
				const { id, result, method } = JSON.parse(line);
				if (id === 2) send(3, "turn/start", { threadId: result.thread.id, input: [{ type: "text", text: "on" }] });
				if (method === "turn/completed") break;
			}
			const finished = () =>
				[...new Bun.Glob("**/*.jsonl").scanSync({ cwd: codexSessionsOf(box), absolute: true })].every((path) =>
					/task_complete.*\n$/.test(readFileSync(path, "utf8")),
				);
			await until(finished);
		},
	};
}

describe("files of the real Codex CLI", () => {
	const rate_limits = { primary: { used_percent: 12, window_minutes: 300, reset_at: 4_000_000_000 } };
	const reply = (item, input, cached, output) => ({
		items: [item],
		usage: { input, cached, output },
		events: [{ type: "codex.rate_limits", rate_limits }],
	});

	test.each([[OLD], [NEW]])("%s: a run, a resume and a fork count once each, as in ccusage", async (version) => {
		await using box = await sandbox();
		const codex = await realCodex(box, 'model_reasoning_effort = "high"\n');
		box.backend.reply(
			reply(call("exec_command", { cmd: "true" }), 1000, 0, 10),
			reply(call("write_stdin", { session_id: 1, chars: "" }), 2000, 900, 20),
			reply(say("a secret answer"), 3000, 1900, 30),
			reply(say("again"), 4000, 0, 40),
			reply(say("forked"), 5000, 0, 50),
		);
		const thread = await codex.exec(version, "a secret prompt");
		expect((await analyse(box, "--app", "codex")).totals.requests).toBe(3);
		await codex.exec(version, "resume", thread, "again");
		await codex.fork(version, thread);

		const { totals, polling, warnings } = await analyse(box, "--app", "codex");
		expect(totals).toMatchObject({ requests: 5, input: 12_200, cacheRead: 2800, output: 150, unpriced: 0 });
		expect([polling.requests, polling.input, warnings]).toEqual([1, 1100, []]);
		expect((await ccusage(box)).totals).toMatchObject({
			inputTokens: totals.input,
			cacheReadTokens: totals.cacheRead,
			outputTokens: totals.output,
			costUSD: expect.closeTo(totals.usd, 8),
		});
		const by = (grouping) => rowsBy(box, grouping, "requests", "--app", "codex");
		expect((await by("session"))[thread]).toBe(4);
		expect([await by("model"), await by("reasoning"), await by("project")]).toEqual([
			{ "gpt-5.5": 5 },
			{ high: 5 },
			{ [box.cwd]: 5 },
		]);
		expect(readFileSync(join(dirname(ledgerOf(box)), "usage-codex-cli.db"), "latin1")).not.toMatch(/secret|loopback/);
	});

	test("a session counts once, whether it is read before or after Codex CLI compresses it", async () => {
		await using box = await sandbox();
		const codex = await realCodex(box);
		const files = (ending) => [
			...new Bun.Glob(`**/*${ending}`).scanSync({ cwd: codexSessionsOf(box), absolute: true }),
		];
		const requests = () => rowsBy(box, "session", "requests", "--app", "codex");
		const old = await codex.exec(NEW, "old");
		expect(await requests()).toEqual({ [old]: 1 });

		const longAgo = new Date(Date.now() - 30 * DAY);
		for (const path of files(".jsonl")) utimesSync(path, longAgo, longAgo);
		box.backend.reply(() => until(() => files(".zst").length > 0).then(() => say("done")));
		const recent = await codex.exec(NEW, "--enable", "local_thread_store_compression", "recent");
		expect(await requests()).toEqual({ [old]: 1, [recent]: 1 });
		rmSync(dirname(ledgerOf(box)), { recursive: true });
		expect(await (await box.rpc()).command("/codex usage")).toMatch(/\(Codex CLI\) +\S+ +2 /);

		await codex.exec(NEW, "resume", old, "again");
		expect(await requests()).toEqual({ [old]: 2, [recent]: 1 });
	});

	test("an old session that the new release resumes, compacts and runs fast", async () => {
		await using box = await sandbox();
		const codex = await realCodex(box, 'service_tier = "fast"\nmodel_auto_compact_token_limit = 50000\n');
		const checkpoint = { type: "compaction", id: "cmp_1", encrypted_content: "sealed" };
		box.backend.reply(reply(say("old"), 60_000, 0, 0), reply(checkpoint, 7000, 0, 0), reply(say("new"), 4000, 0, 0));
		await codex.exec(NEW, "resume", await codex.exec(OLD, "one"), "two");
		await codex.exec(NEW, "three");
		const by = (grouping, field) => rowsBy(box, grouping, field, "--app", "codex");
		expect(await by("kind", "input")).toEqual({ turn: 64_100, compaction: 7000 });
		// The old release does not record the tier.
		expect(await by("tier", "input")).toEqual({ unknown: 60_000, priority: 11_100 });
		expect((await by("kind", "usd")).compaction).toBeCloseTo(0.035 * 2.5);
		expect(await by("account", "input")).toEqual({
			unknown: 71_000,
			[accountHash("loopback-account").slice(0, 8)]: 100,
		});
	});
});

test("our prices are those of Pi's catalog, and for retired models those of ccusage", async () => {
	const catalog = { ...OPENAI_MODELS, ...OPENAI_CODEX_MODELS };
	const rounded = (cost) =>
		JSON.parse(JSON.stringify(cost), (_, value) => (typeof value === "number" ? +value.toFixed(6) : value));
	expect(Object.keys(KNOWN_PRICES)).toContainValues(Object.keys(OPENAI_CODEX_MODELS));
	await using box = await sandbox();
	for (const [model, price] of Object.entries(KNOWN_PRICES)) {
		if (catalog[model]) expect(rounded(price), model).toEqual(catalog[model].cost);
		else new CodexSession({ old: true }).prompt(model).response({ cacheRead: 7000 }).save(codexSessionsOf(box));
	}
	const { totals } = await analyse(box, "--app", "codex");
	expect([totals.requests > 0, totals.usd]).toEqual([true, expect.closeTo((await ccusage(box)).totals.costUSD, 8)]);
});

test("the default totals stay Pi's, while quota shares and --by app include Codex CLI", async () => {
	await using box = await sandbox();
	serveUsage(box);
	new Session().turn({ usd: 1 }).save(sessionsOf(box));
	await analyse(box);
	expect(readdirSync(dirname(ledgerOf(box))).join()).not.toContain("codex-cli");
	const twoDollars = (header) => new CodexSession({ header }).prompt().response({ input: 200_000, output: 160_000 });
	const path = twoDollars({ account_scoped: true, creator_account_id: "loopback-account" }).save(codexSessionsOf(box));
	// Neither another account nor an API key draws on this allowance.
	twoDollars({ account_scoped: true, creator_account_id: "another" }).save(codexSessionsOf(box));
	twoDollars({ account_scoped: true }).save(codexSessionsOf(box));

	expect(await usageJson(box, [], ONLINE)).toMatchObject({
		totals: { usd: 1 },
		models: [{ quotaPercent: 20 }],
		codexCli: { usd: 2, quotaPercent: expect.closeTo(40) },
	});
	expect(await analyse(box)).toMatchObject({ app: "pi", totals: { usd: 1 }, codexCli: { usd: 6 } });
	expect(ledgerRows(box)).toHaveLength(1);
	for (const [app, share] of Object.entries({ pi: 20, codex: 40, all: 60 }))
		expect((await analyse(box, "--by", "window", "--app", app)).rows.at(-1).quotaPercent).toBeCloseTo(share);
	expect(await rowsBy(box, "app", "usd")).toEqual({ codex: 6, pi: 1 });
	expect(await rowsBy(box, "app", "usd", "--account", "no-plan")).toEqual({ codex: 2 });
	expect((await analyse(box, "--sessions", codexSessionsOf(box), "--app", "codex")).totals.usd).toBe(6);
	const dashboard = await (await box.cliScreen(["usage", "analyse"], { cols: 80 })).shows("Quota shares");
	expect(dashboard).toContain("Not included: $6.00 in 3 requests of Codex CLI");
	expect(await (await box.rpc()).command("/codex usage")).toContain(
		"Codex CLI used another $2.00, ~40% of the allowance",
	);

	// Archiving moves a file.
	const archive = join(box.home, ".codex", "archived_sessions");
	mkdirSync(archive);
	renameSync(path, join(archive, basename(path)));
	expect(await rowsBy(box, "app", "usd")).toEqual({ codex: 6, pi: 1 });
});

test.each([["usage.db"], ["usage-codex-cli.db"]])("damage to %s leaves the other ledger alone", async (name) => {
	await using box = await sandbox();
	new Session().turn().save(sessionsOf(box));
	new CodexSession().prompt().response().save(codexSessionsOf(box));
	await analyse(box);
	const state = dirname(ledgerOf(box));
	// Only the report reads this table, by which time both ledgers are open.
	const db = new Database(join(state, name));
	db.exec("DELETE FROM sessions");
	db.close();
	expect(Object.values(await rowsBy(box, "session", "requests", "--app", "all"))).toEqual([1, 1]);
	const setAside = readdirSync(state).filter((file) => /damaged-\d+$/.test(file));
	expect(setAside).toEqual([expect.stringContaining(`${name}.damaged`)]);
});

test("a model that only Pi's catalog knows gets its price once Usage is opened in Pi", async () => {
	const cost = { input: 3, output: 0, cacheRead: 0, cacheWrite: 0 };
	await using box = await sandbox({
		providers: (origin) => ({ "openai-codex": { baseUrl: `${origin}/backend-api`, models: [{ id: "gpt-9", cost }] } }),
	});
	const save = () => new CodexSession().prompt("gpt-9").response().save(codexSessionsOf(box));
	save();
	expect((await analyse(box, "--app", "codex")).warnings).toEqual([expect.stringContaining("No price is known")]);
	await (await box.rpc()).command("/codex usage");
	save();
	expect((await analyse(box, "--app", "codex")).totals).toMatchObject({ usd: 0.006, unpriced: 0 });
});

test("what cannot be read is reported", async () => {
	await using box = await sandbox();
	const session = new CodexSession().prompt().response().response().response();
	const text = session.text
		.replace('"input_tokens":1000', '"input_tokens":"many"')
		.replace(/(_record".{50}).*(?=\n.*\n.*\n$)/, "$1");
	writeFileSync(`${session.save(codexSessionsOf(box), text)}.1.jsonl.zst`, "not compressed");
	expect((await analyse(box, "--app", "codex")).warnings).toEqual([
		expect.stringContaining("2 damaged lines"),
		expect.stringMatching(/^Could not read .*\.zst/),
	]);
});

test("any history of old and new releases, in any layout and read while it grows, gives its true totals", async () => {
	const layouts = [
		(text) => text,
		(text) => text.replace(/^\{/gm, "{ "),
		(text) => `\ufeff${text.replaceAll("\n", "\r")}`,
		(text) => text.replace(/":(\d+)/g, '":"$1"'),
	];
	await using box = await sandbox();
	const steps = fc.array(fc.nat(6), { size: "medium", maxLength: 25 });
	await fc.assert(
		fc.asyncProperty(steps, fc.boolean(), fc.nat(3), fc.nat(999), async (actions, old, layout, cut) => {
			const root = join(box.root, crypto.randomUUID());
			const sessions = [new CodexSession({ old }).prompt()];
			let polls = 0;
			for (const action of actions) {
				const session = sessions.at(-1);
				// Responses of the same size must not be taken for repeats.
				const counts = { input: session.old ? 1000 : 2000, cacheRead: 500 };
				[
					() => session.response(counts),
					() => session.response(counts, { name: "write_stdin", args: { chars: "y" } }),
					() => ++polls && session.response(counts, { name: "write_stdin", args: { chars: "" } }),
					() => session.tokenCount(),
					() => session.prompt("gpt-6-luna"),
					() => Object.assign(session, { old: !session.old }).prompt(),
					() => sessions.push(session.fork().prompt()),
				][action]();
			}
			const read = (share) => {
				for (const session of sessions) {
					const text = layouts[layout](session.text);
					session.save(root, text.slice(0, text.length * share));
				}
				return withLedger(`${root}.db`, async (ledger) => {
					await importSessions(ledger, { app: "codex", folders: [root] });
					return [totalsOf(ledger.sums(0, FOREVER)), totalsOf(ledger.pollSums(0, FOREVER)).requests];
				});
			};
			await read(cut / 1000);
			const [totals, polled] = await read(1);
			expectTotals(totals, sessions[0].truth);
			expect(polled).toBe(polls);
		}),
		{ seed: 3, numRuns: 150 },
	);
});
