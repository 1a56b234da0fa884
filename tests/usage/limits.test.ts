import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loopbackAuth, loopbackToken } from "../../src/selftest/account.ts";
import { windowSummary } from "../../src/usage/summary.ts";
import { sandbox } from "../support/index.ts";
import { DAY, HOUR, Session } from "./sessions.ts";
import { analyse, ONLINE, serveUsage, sessionsOf, usageJson, wireWindow } from "./support.ts";

const spend = (box, ago, usd, model = "gpt-6-sol") =>
	new Session({ at: Date.now() - ago }).model(model).turn({ usd }).save(sessionsOf(box));

describe("pi-codex usage", () => {
	test("shows limits, this window's spend, quota shares, the pace and when the allowance runs out", async () => {
		await using box = await sandbox();
		const { seen, reply } = serveUsage(box);
		const now = new Date();
		const [lastMonth, thisMonth] = [-1, 0].map((shift) => Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + shift));
		spend(box, Date.now() - lastMonth - HOUR, 100);
		spend(box, 5 * DAY, 7);
		spend(box, DAY, 4.5);
		spend(box, HOUR, 1.5, "gpt-6-luna");
		const usage = await usageJson(box, ["--timezone", "UTC"], ONLINE);
		expect(seen).toMatchObject([
			{ authorization: `Bearer ${loopbackToken()}`, "chatgpt-account-id": "loopback-account" },
		]);
		expect(seen[0]).not.toHaveProperty("x-openai-codex-luna-reserve");
		expect(usage).toMatchObject({
			plan: "pro",
			resetCredits: 2,
			limits: [
				{ name: "5-hour", usedPercent: 12 },
				{ name: "weekly", usedPercent: 60 },
			],
			window: { partial: true, quotaPercent: 60 },
			totals: { usd: 6, requests: 2 },
			models: [
				{ key: "gpt-6-sol", quotaPercent: 45 },
				{ key: "gpt-6-luna", quotaPercent: 15 },
			],
			pace: {
				usdPerDay: expect.closeTo(2, 1),
				previousWindow: { usdPerDay: 1, changePercent: expect.closeTo(100, 0) },
			},
		});
		const monthUsd = (await analyse(box, "--all", "--by", "month", "--timezone", "UTC")).rows[0].usd;
		expect(usage.pace.previousMonth.usdPerDay).toBeCloseTo((monthUsd * DAY) / (thisMonth - lastMonth));
		// 60% in three days leaves two more.
		expect((Date.parse(usage.limits[1].runsOutAt) - Date.now()) / DAY).toBeCloseTo(2, 1);
		expect(usage.limits[0].runsOutAt).toBeUndefined();

		const reset = new Date(reply.rate_limit.secondary_window.reset_at * 1000 + 9 * HOUR).toISOString();
		const { stdout, stderr } = await box.cli(["usage", "--timezone", "Asia/Tokyo"], ONLINE);
		expect(stdout).toMatch(new RegExp(`weekly .* 60% used +resets ${reset.slice(0, 16).replace("T", " ")}`));
		for (const part of ["$6.00", "100% above the previous window", "partial", "API-equivalent"])
			expect(stdout).toContain(part);
		expect(stderr).toBe("");
		expect(await windowSummary(box.agentDir)).toStartWith("$6.00 in this window, 60% used, resets 2");
		expect((await analyse(box, "--all", "--by", "window")).rows).toMatchObject([
			{ key: "outside known windows", usd: 100 },
			{ source: "session-history", usd: 7 },
			{ source: "inferred", usd: 6, quotaPercent: 60 },
		]);
	});

	test("names windows by their length, wherever they stand and whichever are absent", async () => {
		await using box = await sandbox();
		const { reply } = serveUsage(box);
		const show = async (primary_window, secondary_window = null) => {
			reply.rate_limit = { primary_window, secondary_window };
			const { limits, window } = await usageJson(box, [], ONLINE);
			return [limits.map(({ name }) => name), window && (Date.parse(window.end) - Date.parse(window.start)) / DAY];
		};
		expect(await show(null)).toEqual([[], undefined]);
		expect(await show(wireWindow(30 * 86_400, 5, Date.now() + DAY))).toEqual([["30-day"], 30]);
		const weekly = wireWindow(604_800, 5, Date.now() + DAY);
		expect((await show(weekly))[0]).toEqual(["weekly"]);
		reply.additional_rate_limits = [{ limit_name: "gpt-reserve", rate_limit: { primary_window: weekly } }];
		const short = { used_percent: 1, limit_window_seconds: 18_000, reset_after_seconds: 600 };
		expect((await show(weekly, short))[0]).toEqual(["5-hour", "weekly", "gpt-reserve weekly"]);
	});

	test("local history attaches once, to the first account that is viewed", async () => {
		await using box = await sandbox();
		serveUsage(box);
		spend(box, HOUR, 3);
		const usdAs = async (account) => {
			box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth(account) } });
			return (await usageJson(box, [], ONLINE)).totals.usd;
		};
		expect([await usdAs("first"), await usdAs("second"), await usdAs("first")]).toEqual([3, 0, 3]);
	});

	test("says why it has only the local figures, and never renews a login", async () => {
		await using box = await sandbox();
		const service = serveUsage(box);
		spend(box, HOUR, 3);
		await usageJson(box, [], ONLINE);
		async function expectLocal(cause, options = ONLINE) {
			const { stdout, stderr, code } = await box.cli(["usage"], options);
			expect([code, stderr]).toEqual([0, expect.stringContaining(cause)]);
			expect(stdout).toMatch(/60% used[\s\S]*\$3\.00/);
		}
		for (const [reply, cause] of [
			[new Response("", { status: 404 }), "does not support"],
			[new Response("<html>"), "does not support"],
			[new Response("", { status: 302, headers: { location: "/elsewhere" } }), "HTTP 302"],
			[new Response("", { status: 401 }), "/login"],
			[new Response("", { status: 503 }), "HTTP 503"],
		]) {
			service.reply = reply;
			await expectLocal(cause);
		}
		service.seen.length = 0;
		await expectLocal("PI_OFFLINE", {});
		const expired = JSON.stringify({ "openai-codex": { ...loopbackAuth(), expires: 1 } });
		box.writeAgent({ "auth.json": expired });
		await expectLocal("has expired");
		expect(readFileSync(join(box.agentDir, "auth.json"), "utf8")).toBe(expired);
		box.writeAgent({ "auth.json": {} });
		await expectLocal("no Codex login");
		expect(service.seen).toEqual([]);
	});

	test("goes through Pi's httpProxy", async () => {
		const proxied = [];
		using proxy = Bun.serve({
			port: 0,
			hostname: "127.0.0.1",
			fetch: ({ url }) => {
				proxied.push(url);
				return Response.json({ plan_type: "team" });
			},
		});
		await using box = await sandbox({ piSettings: { httpProxy: proxy.url.origin } });
		expect((await usageJson(box, [], ONLINE)).plan).toBe("team");
		expect(proxied).toEqual([`${box.backend.origin}/backend-api/wham/usage`]);
	});

	test("shows limits and spend although the ledger cannot be used", async () => {
		await using box = await sandbox({ agentFiles: { "pi-codex/usage.db/in-the-way": "" } });
		serveUsage(box);
		spend(box, HOUR, 3);
		const { limits, totals, warnings } = await usageJson(box, [], ONLINE);
		expect([limits.length, totals.usd]).toEqual([2, 3]);
		expect(warnings.join()).toContain("from the session files alone");
	});

	test("a model without a price has no quota share, rather than one of zero", async () => {
		await using box = await sandbox();
		serveUsage(box);
		spend(box, HOUR, 3);
		spend(box, HOUR, 0, "gpt-new");
		const { models } = await usageJson(box, [], ONLINE);
		expect(models.map(({ quotaPercent }) => quotaPercent)).toEqual([60, undefined]);
	});

	test("fast mode takes 2.5 times the allowance at twice the price, and Luna Reserve takes none", async () => {
		await using box = await sandbox();
		serveUsage(box);
		spend(box, HOUR, 1);
		spend(box, HOUR, 5, "gpt-reserve");
		const fast = { usd: 4, serviceTier: "priority", costMultiplier: 2 };
		new Session().model("gpt-6-astra").turn(fast).save(sessionsOf(box));
		const { models, costs, fastModeQuotaPercent } = await usageJson(box, [], ONLINE);
		expect(models.map(({ quotaPercent }) => quotaPercent)).toEqual([undefined, 50, 10]);
		expect([costs.fastMode, fastModeQuotaPercent]).toEqual([2, 30]);
		expect((await box.cli(["usage"])).stdout).toContain("Fast mode took an extra ~30% of the allowance");
	});

	test("Sign in with ChatGPT on the openai provider is named as the cause, and nothing is asked", async () => {
		await using box = await sandbox({
			model: "openai/gpt-6.1-sol",
			agentFiles: { "auth.json": { openai: loopbackAuth() } },
			providers: (origin) => ({ openai: { baseUrl: `${origin}/v1` } }),
		});
		const { seen } = serveUsage(box);
		const cause = "Sign in with ChatGPT on the openai provider cannot read limits";
		expect((await usageJson(box, [], ONLINE)).problem).toContain(cause);
		expect(await (await box.rpc()).command("/codex usage credits")).toContain(cause);
		expect(seen).toEqual([]);
	});

	test("follows a renamed provider's endpoint and headers, with the accuracy warning", async () => {
		const headers = { "x-team": "${TEAM}-$$" };
		await using box = await sandbox({
			providers: (origin) => ({
				work: { baseUrl: `${origin}/proxy/codex`, api: "openai-codex-responses", apiKey: "$KEY", headers },
			}),
			piSettings: { defaultProvider: "work" },
			env: { KEY: loopbackToken("work-account"), TEAM: "blue" },
		});
		const { seen } = serveUsage(box, "/proxy");
		expect((await usageJson(box, [], ONLINE)).warnings).toEqual([expect.stringContaining("Accuracy warning")]);
		expect(seen).toMatchObject([{ "x-team": "blue-$", "chatgpt-account-id": "work-account" }]);
		expect((await usageJson(box, ["--provider", "openai-codex"], ONLINE)).problem).toContain("/backend-api/wham/usage");
	});
});

describe("reset credits", () => {
	test("are listed, and spent only on a yes", async () => {
		await using box = await sandbox();
		const { consumed } = serveUsage(box);
		expect((await box.cli(["usage", "credits", "--timezone", "UTC"], ONLINE)).stdout).toBe(
			"2 reset credits available.\n  soon  Full reset, expires 2030-05-01 10:00\n  late  Full reset, expires 2031-05-01 10:00\n",
		);
		expect(await box.cli(["usage", "redeem"], ONLINE)).toMatchObject({
			code: 2,
			stderr: expect.stringContaining("--yes"),
		});
		expect((await box.cli(["usage", "redeem", "spent", "--yes"], ONLINE)).code).toBe(1);
		for (const [key, code, spent] of [
			["\r", 1, 0],
			["y", 0, 1],
		]) {
			const screen = await box.cliScreen(["usage", "redeem"], ONLINE);
			await screen.shows("Spend 1 of 2 reset credits");
			screen.type(key);
			expect([await screen.process.exited, consumed.length]).toEqual([code, spent]);
		}
		expect(await usageJson(box, ["redeem", "--yes"], ONLINE)).toMatchObject({ code: "reset", windowsReset: 2 });
		expect(consumed.map(({ credit_id }) => credit_id)).toEqual(["soon", "late"]);
		expect(consumed[0].redeem_request_id).not.toBe(consumed[1].redeem_request_id);
		expect(await box.cli(["usage", "redeem", "--yes"], ONLINE)).toMatchObject({
			code: 1,
			stderr: "This account has no reset credit.\n",
		});
	});

	test("one that the plan does not support is never spent", async () => {
		await using box = await sandbox();
		const { consumed, credits } = serveUsage(box);
		credits.find(({ id }) => id === "soon").is_supported_by_plan = false;
		expect(await usageJson(box, ["credits"], ONLINE)).toMatchObject({
			available: 1,
			unsupported: 1,
			credits: [{ id: "late" }],
		});
		expect((await box.cli(["usage", "redeem", "soon", "--yes"], ONLINE)).code).toBe(1);
		await usageJson(box, ["redeem", "--yes"], ONLINE);
		expect(await box.cli(["usage", "redeem", "--yes"], ONLINE)).toMatchObject({
			code: 1,
			stderr: "1 banked credit cannot be spent on your plan.\n",
		});
		expect(consumed).toMatchObject([{ credit_id: "late" }]);
	});

	test("the limits from before a reset are not shown after it", async () => {
		await using box = await sandbox();
		serveUsage(box);
		await usageJson(box, [], ONLINE);
		await usageJson(box, ["redeem", "--yes"], ONLINE);
		const { limits, resetCredits } = (await analyse(box)).current;
		expect([limits, resetCredits]).toEqual([[], undefined]);
	});

	test("a redemption whose answer was lost is repeated under its id, and starts a window", async () => {
		await using box = await sandbox();
		const { consumed, mishaps, reply } = serveUsage(box);
		await usageJson(box, [], ONLINE);
		mishaps.push(new Response("", { status: 502 }));
		expect(await box.cli(["usage", "redeem", "-y"], ONLINE)).toMatchObject({
			code: 1,
			stderr: expect.stringContaining("Redeem again"),
		});
		expect(await usageJson(box, ["redeem", "-y"], ONLINE)).toMatchObject({ code: "already_redeemed" });
		expect(consumed).toEqual([consumed[0], consumed[0]]);
		reply.rate_limit.secondary_window = wireWindow(604_800, 0, Date.now() + 7 * DAY);
		expect((await usageJson(box, [], ONLINE)).window).toMatchObject({ source: "manual", partial: false });
	});
});
