/** Banked reset credits: listing them, and spending one exactly once. */
import * as v from "valibot";
import { accountHash, type CodexLogin } from "../common/codex-login.ts";
import { errorMessage, UserError } from "../common/errors.ts";
import { inert, plural } from "../common/text.ts";
import { type Account, changeAccount, readAccount } from "./accounts.ts";
import { callEndpoint, maybe, RequestRejected } from "./backend.ts";
import { timeText } from "./calendar.ts";
import { ledgerPath, withLedger } from "./store.ts";

const Text = maybe(v.string());
const Credit = v.object({
	id: v.string(),
	status: Text,
	title: Text,
	description: Text,
	expires_at: Text,
	is_supported_by_plan: maybe(v.boolean()),
});
const CreditList = v.object({
	available_count: v.number(),
	credits: maybe(v.array(Credit)),
});
const Outcome = v.object({
	code: v.picklist(["reset", "already_redeemed", "nothing_to_reset", "no_credit"]),
	windows_reset: maybe(v.number()),
});

export interface Credits {
	/** How many can be spent. */
	available: number;
	/** How many more are banked, but cannot be spent on the account's plan. */
	unsupported: number;
	/** Those that can be spent. The first to expire comes first. */
	credits: { id: string; title?: string; description?: string; expiresAt?: string }[];
}

export interface Redemption {
	code: v.InferOutput<typeof Outcome>["code"];
	windowsReset?: number;
	/** Whether the limits are now reset. */
	done: boolean;
	message: string;
}

const MESSAGES = {
	reset: "Your Codex limits are reset. One credit was spent.",
	already_redeemed: "That reset had already gone through. No further credit was spent.",
	nothing_to_reset: "There is nothing to reset. No credit was spent.",
	no_credit: "This account has no reset credit.",
};

export async function listCredits(login: CodexLogin): Promise<Credits> {
	const { available_count, credits = [] } = await callEndpoint(login, "rate-limit-reset-credits", CreditList);
	const expiry = ({ expiresAt = "" }) => Date.parse(expiresAt) || Number.MAX_SAFE_INTEGER;
	const banked = credits.filter(({ status = "available" }) => status === "available");
	const usable = banked.filter((credit) => credit.is_supported_by_plan !== false);
	const unsupported = banked.length - usable.length;
	return {
		// The backend's count may include the unsupported ones.
		available: unsupported > 0 ? Math.min(available_count, usable.length) : available_count,
		unsupported,
		credits: usable
			.map(({ id, title, description, expires_at }) => ({ id, title, description, expiresAt: expires_at }))
			.sort((a, b) => expiry(a) - expiry(b)),
	};
}

export function describeCredits({ available, unsupported, credits }: Credits): string {
	const lines = credits.map(({ id, title = "Reset credit", expiresAt = "" }) => {
		const expiry = Date.parse(expiresAt);
		return `  ${id}  ${title}${expiry ? `, expires ${timeText(expiry)}` : ""}`.replaceAll("\n", " ");
	});
	if (unsupported > 0) lines.push(unsupportedText(unsupported));
	return inert([`${plural(available, "reset credit")} available.`, ...lines].join("\n"));
}

const unsupportedText = (count: number) => `${plural(count, "banked credit")} cannot be spent on your plan.`;

/** Spends `creditId`, or the credit that expires first. Resolves to undefined when `confirm` declines. */
export async function redeemCredit(
	agentDir: string,
	login: CodexLogin,
	creditId: string | undefined,
	confirm: (question: string) => Promise<boolean>,
): Promise<Redemption | undefined> {
	const [path, key] = [ledgerPath(agentDir), accountHash(login.accountId)];
	const change = (edit: (account: Account) => void) =>
		withLedger(path, (ledger) => ledger.write(() => changeAccount(ledger, key, Date.now(), edit)));

	const before = await withLedger(path, (ledger) => readAccount(ledger, key));
	let attempt = before.redeeming;
	let question = "An earlier reset got no answer. Send it again? It cannot spend a second credit.";
	if (!attempt) {
		const { available, unsupported, credits } = await listCredits(login);
		if (available < 1) {
			const message = unsupported > 0 ? unsupportedText(unsupported) : MESSAGES.no_credit;
			return { code: "no_credit", done: false, message };
		}
		if (creditId && !credits.some(({ id }) => id === creditId)) {
			throw new UserError(`There is no available reset credit ${creditId}.`, "List the credits to see their ids.");
		}
		attempt = { requestId: crypto.randomUUID(), creditId: creditId ?? credits[0]?.id };
		question = `Spend 1 of ${plural(available, "reset credit")} to reset your Codex limits now? This cannot be undone.`;
	}
	if (!(await confirm(question))) return undefined;

	// The request id is stored before it is sent. A second process that got this far at the same time sends the same id.
	const { redeeming = attempt, redeemedAt } = await change((account) => {
		if (account.redeemedAt === before.redeemedAt) account.redeeming ??= attempt;
	});
	if (redeemedAt !== before.redeemedAt)
		return { code: "already_redeemed", done: true, message: MESSAGES.already_redeemed };
	const body = { redeem_request_id: redeeming.requestId, credit_id: redeeming.creditId };
	const sentAt = Date.now();
	const { code, windows_reset } = await callEndpoint(login, "rate-limit-reset-credits/consume", Outcome, {
		body,
	}).catch(async (error) => {
		if (error instanceof RequestRejected) {
			await change((account) => delete account.redeeming);
			throw error;
		}
		throw new UserError(errorMessage(error), "Redeem again: the same request is repeated, so at most one credit goes.");
	});
	const done = code === "reset" || code === "already_redeemed";
	await change((account) => {
		delete account.redeeming;
		if (!done) return;
		// Readings of the limits from before the reset no longer hold.
		Object.assign(account, { redeemedAt: sentAt, limits: [] });
		delete account.plan?.resetCredits;
	});
	return { code, windowsReset: windows_reset, done, message: MESSAGES[code] };
}
