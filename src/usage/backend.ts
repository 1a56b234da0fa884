/** The subscription endpoints: limits and reset credits. */
import * as v from "valibot";
import { type BackendRequest, fetchBackend } from "../common/backend-fetch.ts";
import { type CodexLogin, LOGIN_REMEDY } from "../common/codex-login.ts";
import { UserError } from "../common/errors.ts";
import type { Plan } from "./accounts.ts";
import type { Limit } from "./limits.ts";

const TIMEOUT_MS = 15_000;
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

/** The request arrived and was turned down, so it had no effect. */
export class RequestRejected extends UserError {}

/** The endpoint could not be reached, or failed in a way that may pass. */
export class EndpointUnavailable extends UserError {}

/** Calls `<base>/wham/<path>` and validates the reply. Throws a `UserError` that names the cause. */
export async function callEndpoint<Schema extends v.GenericSchema>(
	login: CodexLogin,
	path: string,
	schema: Schema,
	options: Omit<BackendRequest, "timeoutMs"> = {},
): Promise<v.InferOutput<Schema>> {
	const answer = await fetchBackend(login, `wham/${path}`, { ...options, timeoutMs: TIMEOUT_MS }).catch((error) => {
		throw error instanceof UserError ? new EndpointUnavailable(error.message, error.remedy) : error;
	});
	const { ok, status, where } = answer;
	if (status === 401) throw new UserError("The Codex login has expired or was refused (HTTP 401).", LOGIN_REMEDY);
	if (status === 429 || (status >= 500 && status !== 501))
		throw new EndpointUnavailable(`${where} failed with HTTP ${status}.`, "Try again later.");
	if (answer.text.includes("subscription_sharing_route_not_supported")) throw signInWithChatGptError();
	const parsed = v.safeParse(schema, answer.json);
	if (ok && parsed.success) return parsed.output;
	const how = ok ? "its reply is something else" : `HTTP ${status}`;
	const Failure = [400, 404, 409, 410, 422].includes(status) ? RequestRejected : UserError;
	throw new Failure(`${where} does not support this Codex usage request (${how}).`, PROXY_REMEDY);
}

/** For a user whose only ChatGPT login is the one on Pi's `openai` provider, which may call the model and nothing else. */
export function signInWithChatGptError(): UserError {
	return new UserError(
		"Sign in with ChatGPT on the openai provider cannot read limits or reset credits.",
		LOGIN_REMEDY,
	);
}

export function fetchUsage(
	login: CodexLogin,
	options?: Pick<BackendRequest, "headers" | "signal">,
): Promise<UsageReply> {
	return callEndpoint(login, "usage", UsageReply, options);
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
