import { Database } from "bun:sqlite";
import { expect } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { release } from "../support/index.ts";
import { DAY, HOUR } from "./sessions.ts";

export const ONLINE = { env: { PI_OFFLINE: "" } };

export const sessionsOf = (box) => join(box.agentDir, "sessions");
export const codexSessionsOf = (box) => join(box.home, ".codex", "sessions");
export const ledgerOf = (box) => join(box.agentDir, "pi-codex", "usage.db");

/** ccusage's native executable, without the Node program that starts it. */
export async function ccusageExecutable() {
	const scope = join(await release("ccusage", "20.0.24"), "..", "@ccusage");
	const [path] = new Bun.Glob("*/bin/ccusage{,.exe}").scanSync({ cwd: scope, absolute: true });
	chmodSync(path, 0o755);
	return path;
}

/** The JSON that a `pi-codex usage` command prints. */
export async function usageJson(box, args = [], options = {}) {
	const { stdout, stderr, code } = await box.cli(["usage", ...args, "--json"], options);
	expect(code, stderr).toBe(0);
	return JSON.parse(stdout);
}

export const analyse = (box, ...args) => usageJson(box, ["analyse", ...args]);

/** One figure of each row, by key. */
export async function rowsBy(box, by, field = "requests", ...args) {
	const { rows } = await analyse(box, "--all", "--by", by, ...args);
	return Object.fromEntries(rows.map((row) => [row.key, row[field]]));
}

export function expectTotals(totals, truth) {
	expect(totals).toMatchObject({ ...truth, usd: expect.closeTo(truth.usd, 6) });
}

/** The ledger's responses with their routes, without importing anything. */
export function ledgerRows(box) {
	using db = new Database(ledgerOf(box));
	db.exec("PRAGMA busy_timeout = 10000");
	return db
		.query(
			"SELECT * FROM responses JOIN routes ON routes.id = route JOIN sessions ON sessions.id = session ORDER BY at",
		)
		.all();
}

export const wireWindow = (seconds, used_percent, resetAt) => ({
	used_percent,
	limit_window_seconds: seconds,
	reset_at: Math.round(resetAt / 1000),
});

/** Serves the subscription endpoints. Change `reply` and `credits`; read `seen` and `consumed`. */
export function serveUsage(box, base = "/backend-api") {
	const service = {
		reply: {
			account_id: "loopback-account",
			user_id: "loopback-user",
			plan_type: "pro",
			rate_limit: {
				allowed: true,
				primary_window: wireWindow(18_000, 12, Date.now() + HOUR),
				secondary_window: wireWindow(604_800, 60, Date.now() + 4 * DAY),
			},
			rate_limit_reset_credits: { available_count: 2 },
		},
		credits: [
			{ id: "late", status: "available", title: "Full reset", expires_at: "2031-05-01T10:00:00Z" },
			{ id: "spent", status: "redeemed", title: "Full reset", expires_at: "2030-01-01T10:00:00Z" },
			{ id: "soon", status: "available", title: "Full reset", expires_at: "2030-05-01T10:00:00Z" },
		],
		seen: [],
		consumed: [],
		/** Answers to use instead of the next replies of `consume`, which still takes effect. */
		mishaps: [],
	};
	const { routes } = box.backend;
	routes.set(`GET ${base}/wham/usage`, (request) => {
		service.seen.push(Object.fromEntries(request.headers));
		return service.reply instanceof Response ? service.reply.clone() : Response.json(service.reply);
	});
	routes.set(`GET ${base}/wham/rate-limit-reset-credits`, () => {
		const { credits } = service;
		return Response.json({ available_count: credits.filter(({ status }) => status === "available").length, credits });
	});
	routes.set(`POST ${base}/wham/rate-limit-reset-credits/consume`, async (request) => {
		const body = await request.json();
		const repeated = service.consumed.some((earlier) => earlier.redeem_request_id === body.redeem_request_id);
		service.consumed.push(body);
		if (!repeated) service.credits.find(({ id }) => id === body.credit_id).status = "redeemed";
		return (
			service.mishaps.shift() ?? Response.json({ code: repeated ? "already_redeemed" : "reset", windows_reset: 2 })
		);
	});
	return service;
}
