/** The subscription endpoints: limits and reset credits. */
import * as v from "valibot";
import { type CodexLogin, LOGIN_REMEDY } from "../common/codex-login.ts";
import { errorMessage, UserError } from "../common/errors.ts";
import type { Plan } from "./accounts.ts";
import type { Limit } from "./windows.ts";

const TIMEOUT = 15_000;
const PROXY_REMEDY = "A proxy has to pass on the Codex subscription usage API.";

/** The backend adds and drops fields, and one that we cannot read must not hide the rest. */
export const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.optional(schema), undefined);
const Seconds = v.pipe(v.number(), v.minValue(0), v.maxValue(1e10));
const WireWindow = maybe(
	v.object({
		used_percent: v.pipe(v.number(), v.minValue(0)),
		limit_window_seconds: v.pipe(Seconds, v.minValue(1)),
		reset_at: maybe(Seconds),
		reset_after_seconds: maybe(Seconds),
	}),
);
const RateLimit = maybe(
	v.object({ allowed: maybe(v.boolean()), primary_window: WireWindow, secondary_window: WireWindow }),
);
const UsageReply = v.pipe(
	v.object({
		account_id: maybe(v.string()),
		user_id: maybe(v.string()),
		plan_type: maybe(v.string()),
		rate_limit: RateLimit,
		additional_rate_limits: maybe(v.array(v.object({ limit_name: maybe(v.string()), rate_limit: RateLimit }))),
		credits: maybe(
			v.object({
				has_credits: maybe(v.boolean()),
				unlimited: maybe(v.boolean()),
				balance: maybe(v.union([v.string(), v.number()])),
			}),
		),
		rate_limit_reset_credits: maybe(v.object({ available_count: v.number() })),
		rate_limit_upsell: v.optional(v.unknown()),
		rate_limit_reached_type: v.optional(v.unknown()),
		spend_control: maybe(v.object({ reached: maybe(v.boolean()) })),
	}),
	v.check((reply) => Boolean(reply.rate_limit ?? reply.plan_type ?? reply.rate_limit_upsell)),
);

export type UsageReply = v.InferOutput<typeof UsageReply>;

/** The request arrived and was turned down for good. */
export class Refusal extends UserError {}

/** A GET, or a POST of `body`. Throws a `UserError` that names the cause. */
export async function request<Schema extends v.GenericSchema>(
	login: CodexLogin,
	path: string,
	schema: Schema,
	{ headers = {}, body }: { headers?: Record<string, string>; body?: object } = {},
): Promise<v.InferOutput<Schema>> {
	const url = new URL(`${login.baseUrl}/wham/${path}`);
	// The address may hold a password.
	const where = url.origin + url.pathname;
	let response: Response;
	let text: string;
	try {
		response = await fetch(url, {
			method: body ? "POST" : "GET",
			headers: { ...login.headers, ...headers, ...(body && { "content-type": "application/json" }) },
			body: body && JSON.stringify(body),
			redirect: "manual",
			signal: AbortSignal.timeout(TIMEOUT),
		});
		text = await response.text();
	} catch (error) {
		const cause = errorMessage((error as Error).cause ?? error);
		throw new UserError(`${where} could not be reached: ${cause}`, "Check the connection and try again.");
	}
	const { status } = response;
	if (status === 401) throw new UserError("The Codex login has expired or was refused (HTTP 401).", LOGIN_REMEDY);
	if (status === 429 || (status >= 500 && status !== 501))
		throw new UserError(`${where} failed with HTTP ${status}.`, "Try again later.");
	const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), schema as v.GenericSchema), text);
	if (response.ok && parsed.success) return parsed.output;
	const how = response.ok ? "its reply is something else" : `HTTP ${status}`;
	const Failure = [400, 404, 409, 410, 422].includes(status) ? Refusal : UserError;
	throw new Failure(`${where} does not support this Codex usage request (${how}).`, PROXY_REMEDY);
}

export function fetchUsage(login: CodexLogin, headers?: Record<string, string>): Promise<UsageReply> {
	return request(login, "usage", UsageReply, { headers });
}

export function limitsOf(rateLimit: UsageReply["rate_limit"], observedAt: number): Limit[] {
	return [rateLimit?.primary_window, rateLimit?.secondary_window].flatMap((window) => {
		if (!window) return [];
		const { limit_window_seconds: seconds, used_percent: usedPercent, reset_at, reset_after_seconds } = window;
		const resetAt = reset_at ? reset_at * 1000 : observedAt + (reset_after_seconds ?? seconds) * 1000;
		return { seconds, usedPercent, resetAt, observedAt };
	});
}

export function planOf(reply: UsageReply, observedAt: number): Plan {
	const { credits } = reply;
	return {
		name: reply.plan_type,
		extraLimits: (reply.additional_rate_limits ?? []).flatMap(({ limit_name: name = "other", rate_limit }) =>
			limitsOf(rate_limit, observedAt).map((limit) => ({ ...limit, name })),
		),
		balance: credits?.unlimited ? "unlimited" : credits?.has_credits ? String(credits.balance ?? "some") : undefined,
		resetCredits: reply.rate_limit_reset_credits?.available_count,
	};
}
