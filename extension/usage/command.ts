/** `/codex usage` and its actions. */

import { dirname, join } from "node:path";
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import { CODEX_PROVIDER, type CodexLogin } from "../../src/common/codex-login.ts";
import { UserError } from "../../src/common/errors.ts";
import { singleQuoted } from "../../src/common/quote.ts";
import { signInWithChatGptError } from "../../src/usage/backend.ts";
import { describeCredits, listCredits, redeemCredit } from "../../src/usage/credits.ts";
import type { Canvas } from "../../src/usage/format.ts";
import type { ImportOptions } from "../../src/usage/import/import.ts";
import { codexSources, piSources } from "../../src/usage/import/sources.ts";
import { usualPlaces } from "../../src/usage/ledgers.ts";
import { GROUPINGS } from "../../src/usage/names.ts";
import { type CurrentUsage, refreshUsage } from "../../src/usage/refresh.ts";
import { overviewLines, problemText } from "../../src/usage/text.ts";
import type { Host } from "../host/host.ts";
import { codexLogin, codexModel } from "../host/login.ts";
import { confirmSpending } from "./credit-question.ts";
import type { LimitDisplay } from "./limit-display.ts";

/** What one use of the command or the tab works with. */
export interface UsageRequest {
	host: Host;
	ctx: ExtensionCommandContext;
	/** Writes the responses that are not in the ledger yet. */
	flush(): Promise<void>;
	display: LimitDisplay;
	/** Aborted when the session ends. */
	signal: AbortSignal;
}

const DEFAULT_QUESTION =
	"How has my usage developed, which models, reasoning levels and projects drive it, and what would make my allowance last longer?";

export async function runUsageCommand(request: UsageRequest, [action, ...words]: string[]): Promise<void> {
	const { host, ctx } = request;
	switch (action?.toLowerCase()) {
		case undefined: {
			const usage = await loadUsage(request);
			const lines = overviewLines(plainCanvas(host, 100), usage);
			return host.tell([...(usage.problem ? [problemText(usage.problem), ""] : []), ...lines].join("\n"));
		}
		case "analyse":
		case "analyze":
			return askAgent(request, words.join(" "));
		case "credits":
			return host.tell(describeCredits(await listCredits(await usageLogin(ctx))));
		case "redeem":
			return redeem(request, words[0]);
		default:
			throw new UserError(`/codex usage has no "${action}".`, "Use it alone, or with analyse, credits or redeem.");
	}
}

async function usageLogin(ctx: ExtensionCommandContext): Promise<CodexLogin> {
	const { modelRegistry } = ctx;
	const openai = modelRegistry.getAvailable().find(({ provider }) => provider === "openai");
	if (!codexModel(ctx) && openai && modelRegistry.isUsingOAuth(openai)) throw signInWithChatGptError();
	return codexLogin(ctx);
}

export function plainCanvas(host: Host, width: number): Canvas {
	return { width, ascii: host.settings().ui.glyphStyle === "ascii", paint: (_, text) => text, measure: visibleWidth };
}

export async function loadUsage(
	request: UsageRequest,
	onProgress?: ImportOptions["onProgress"],
): Promise<CurrentUsage> {
	const { host, ctx, signal } = request;
	const { agentDir } = host;
	await request.flush();
	const catalog = ctx.modelRegistry
		.getAll()
		.filter(({ provider, cost }) => provider === CODEX_PROVIDER && cost.input > 0);
	const codex = codexSources(Object.fromEntries(catalog.map(({ id, cost }) => [id, cost])));
	return refreshUsage({
		places: usualPlaces(agentDir, await piSources(agentDir, ctx.sessionManager.getSessionDir()), codex),
		signal,
		onProgress,
		login: () => usageLogin(ctx),
		onLimits: ({ provider, accountId }, limits) => request.display.update(provider, accountId, limits),
	});
}

export async function redeem({ host, ctx, display }: UsageRequest, creditId?: string): Promise<void> {
	if (!ctx.hasUI)
		throw new UserError("A reset credit is spent only after you confirm.", "Run `pi-codex usage redeem`.");
	// An RPC client gets a `confirm` request, and draws it in its own way.
	const confirm = (question: string) =>
		ctx.mode === "tui" ? confirmSpending(host, question) : ctx.ui.confirm("Reset credit", question);
	const login = await usageLogin(ctx);
	const result = await redeemCredit(host.agentDir, login, creditId, confirm);
	if (result?.done) display.forget(login.provider);
	host.tell(result?.message ?? "No credit was spent.", result?.done === false ? "warning" : "info");
}

export async function askAgent({ host, ctx, flush }: UsageRequest, question = ""): Promise<void> {
	const prompt = [
		question || DEFAULT_QUESTION,
		"",
		"Answer from my recorded Codex usage. This command reports it offline and changes none of my files:",
		"",
		`${cliCommand(host)} usage analyse --json`,
		"",
		`Run it for each view that you need: --by ${GROUPINGS.join("|")}, with --since and --until YYYY-MM-DD or --all (default: 30 days). Totals are Pi's; --app codex or --app all covers Codex CLI, which shares the allowance.`,
		"`usd` is the API-equivalent price, not a subscription charge, and `input` leaves out cached tokens. `costs` are the parts of `usd` with a cause; `current` has the limits and the pace. Mention any `warnings`, partial windows and unpriced requests.",
	].join("\n");
	await flush();
	host.pi.sendUserMessage(prompt, ctx.isIdle() ? undefined : { deliverAs: "followUp" });
}

/** The binary need not be on the agent's PATH. Without one, Bun runs the source, whose command line is beside the helper. */
function cliCommand(host: Host): string {
	const [program, ...args] = host.helperCommand();
	const source = args.pop();
	const words = source ? [program, ...args, join(dirname(source), "..", "scripts", "main.ts")] : [program];
	return words.map((word) => (/^[\w/.=@+-]+$/.test(word) ? word : singleQuoted(word))).join(" ");
}
