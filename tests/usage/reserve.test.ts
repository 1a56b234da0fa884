import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { accountHash, toCodexLogin } from "../../src/common/codex-login.ts";
import { loopbackToken } from "../../src/selftest/account.ts";
import { fetchQuotaStatus } from "../../src/usage/quota.ts";
import { piRelease, sandbox } from "../support/index.ts";
import { RpcPi } from "../support/rpc.ts";
import { serveUsage } from "./support.ts";

const QUOTA = { status: 429, error: { type: "usage_limit_reached", message: "The usage limit has been reached" } };
const IDENTITY = { account_id: "loopback-account", user_id: "loopback-user", plan_type: "pro" };
const OFFER = {
	...IDENTITY,
	rate_limit: { allowed: false },
	rate_limit_upsell: { banner_type: "luna_reserve", blocked_model_slug: null },
};
const RECOVERED = {
	...IDENTITY,
	rate_limit: { allowed: true },
	rate_limit_upsell: null,
	rate_limit_reached_type: null,
};

async function selection(pi) {
	const { model, thinkingLevel } = await pi.send("get_state");
	return `${model.id} ${thinkingLevel}`;
}

async function exhaust(box, pi, service) {
	service.reply = OFFER;
	box.backend.reply(QUOTA);
	await pi.prompt("work");
}

test.each([["current"], ["0.99.1"]])(
	"on %s Pi, Reserve begins and ends on the backend's word alone",
	async (release) => {
		const piCli = release === "current" ? undefined : await piRelease(release);
		await using box = await sandbox({ piCli, piSettings: { retry: { enabled: true, baseDelayMs: 1 } } });
		const service = serveUsage(box);
		const pi = await box.rpc(["--thinking", "high"]);
		await pi.prompt("all is well");
		expect(service.seen).toEqual([]);

		await exhaust(box, pi, service);
		expect(await selection(pi)).toStartWith("gpt-reserve");
		expect(pi.notices).toEqual([expect.stringContaining('Send "continue"')]);
		expect([box.backend.requests.length, service.consumed]).toEqual([2, []]);
		expect(service.seen).toMatchObject([{ "x-openai-codex-luna-reserve": "1" }]);
		expect(JSON.stringify(await pi.send("get_available_models"))).not.toContain("gpt-reserve");
		expect(readFileSync(join(box.agentDir, "settings.json"), "utf8")).not.toContain("gpt-reserve");

		await pi.send("set_thinking_level", { level: "low" });
		for (const reply of [OFFER, new Response("", { status: 500 })]) {
			service.reply = reply;
			await pi.prompt("continue");
			expect(box.last.body.model).toBe("gpt-reserve");
		}
		service.reply = RECOVERED;
		await pi.prompt("next");
		expect([box.last.body.model, await selection(pi)]).toEqual(["gpt-6-sol", "gpt-6-sol high"]);
		await pi.prompt("and on");
		expect(service.seen).toHaveLength(4);
	},
);

test("without an offer nothing changes, and choosing another model cancels the return", async () => {
	await using box = await sandbox();
	const service = serveUsage(box);
	const pi = await box.rpc();
	service.reply = { ...OFFER, rate_limit_upsell: null, additional_rate_limits: [{ limit_name: "gpt-reserve" }] };
	box.backend.reply(QUOTA, { status: 400, error: { message: "usage limit" } });
	await pi.prompt("work");
	await pi.prompt("work");
	expect([await selection(pi), service.seen.length]).toEqual(["gpt-6-sol medium", 1]);

	await exhaust(box, pi, service);
	await pi.send("set_model", { provider: "openai-codex", modelId: "gpt-6-luna" });
	service.reply = RECOVERED;
	await pi.prompt("next");
	expect(box.last.body.model).toBe("gpt-6-luna");
	const lines = readFileSync((await pi.send("get_state")).sessionFile, "utf8").match(/.*codex-reserve-return.*/g);
	expect(lines.map((line) => JSON.parse(line).data)).toEqual([
		{
			accountKey: accountHash("loopback-account"),
			provider: "openai-codex",
			modelId: "gpt-6-sol",
			thinkingLevel: "medium",
		},
		null,
	]);
});

test("a cloned or resumed session is still on Reserve, and still returns", async () => {
	await using box = await sandbox({ piSettings: { defaultProvider: "other", defaultModel: "plain" } });
	const service = serveUsage(box);
	const first = await box.rpc(["--thinking", "high"]);
	await exhaust(box, first, service);
	// Pi hands a clone the model that it was started with.
	await first.send("clone");
	expect(await selection(first)).toBe("gpt-reserve high");
	await first.close();

	const argv = box.piArgv(["--continue", "--mode", "rpc"]);
	const pi = new RpcPi(argv.toSpliced(argv.indexOf("--model"), 2), { cwd: box.cwd, env: box.env }, box.backend);
	try {
		await pi.prompt("continue");
		expect(box.last.body.model).toBe("gpt-reserve");
		service.reply = RECOVERED;
		await pi.prompt("next");
		expect(await selection(pi)).toBe("gpt-6-sol high");
	} finally {
		await pi.close();
	}
});

test("the return survives a move through the tree to where an earlier one was made", async () => {
	const back = `export default (pi) => pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id) });`;
	await using box = await sandbox({ files: { "back.ts": back }, extensions: (ours) => [ours, "back.ts"] });
	const service = serveUsage(box);
	const pi = await box.rpc();
	await exhaust(box, pi, service);
	service.reply = RECOVERED;
	await pi.prompt("between");
	const { leafId } = await pi.send("get_entries");
	await exhaust(box, pi, service);
	await pi.prompt(`/back ${leafId}`);
	expect(await selection(pi)).toStartWith("gpt-reserve");
	service.reply = RECOVERED;
	await pi.prompt("next");
	expect(box.last.body.model).toBe("gpt-6-sol");
});

test("--model leaves Reserve only for another model", async () => {
	await using box = await sandbox();
	serveUsage(box).reply = OFFER;
	box.backend.reply(QUOTA);
	expect((await box.print("work")).stderr).toContain('Send "continue"');
	await box.print("continue", ["--continue"]);
	await box.print("continue", ["--continue", "--model", "openai-codex/gpt-6-luna"]);
	expect(box.backend.requests.map(({ body }) => body.model)).toEqual(["gpt-6-sol", "gpt-reserve", "gpt-6-luna"]);
});

describe("the backend's word", () => {
	let box;
	let service;
	beforeAll(async () => {
		box = await sandbox();
		service = serveUsage(box);
	});
	afterAll(() => box[Symbol.asyncDispose]());
	const status = (token = loopbackToken()) =>
		fetchQuotaStatus(toCodexLogin("openai-codex", `${box.backend.origin}/backend-api`, token), "gpt-6-sol");
	const blocking = (slug) => ({ rate_limit_upsell: { banner_type: "luna_reserve", blocked_model_slug: slug } });

	test.each([
		[OFFER, {}, "offered"],
		[OFFER, blocking("gpt-6-sol"), "offered"],
		[OFFER, blocking("gpt-6-astra"), ""],
		[OFFER, { rate_limit_upsell: { banner_type: "upgrade" } }, ""],
		[OFFER, { account_id: "another" }, ""],
		[OFFER, { user_id: undefined }, ""],
		[RECOVERED, {}, "recovered"],
		[RECOVERED, { rate_limit: { allowed: false }, credits: { has_credits: true } }, "recovered"],
		[RECOVERED, { rate_limit: { allowed: false }, credits: { unlimited: true } }, "recovered"],
		[RECOVERED, { rate_limit: { allowed: false } }, ""],
		[RECOVERED, { rate_limit: {}, credits: { unlimited: true } }, ""],
		[RECOVERED, { rate_limit_reached_type: { type: "rate_limit_reached" } }, ""],
		[RECOVERED, { spend_control: { reached: true } }, ""],
		[RECOVERED, { user_id: "another" }, ""],
	])("case %#", async (base, change, expected) => {
		service.reply = { ...base, ...change };
		expect(await status()).toMatchObject({
			reserveOffered: expected === "offered",
			canLeaveReserve: expected === "recovered",
		});
	});

	test("is never asked for on behalf of a FedRAMP account", async () => {
		const claims = {
			chatgpt_account_id: "loopback-account",
			chatgpt_user_id: "loopback-user",
			chatgpt_account_is_fedramp: true,
		};
		Object.assign(service, { reply: OFFER, seen: [] });
		const token = `x.${btoa(JSON.stringify({ "https://api.openai.com/auth": claims }))}.x`;
		expect((await status(token)).reserveOffered).toBe(false);
		expect(service.seen[0]).not.toHaveProperty("x-openai-codex-luna-reserve");
	});
});
