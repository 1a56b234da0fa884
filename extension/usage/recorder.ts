/** Writes what was seen on the wire to the ledger. */

import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { accountKey } from "../../src/common/codex-login.ts";
import { isRecord } from "../../src/common/values.ts";
import { changeAccount, observeLimits } from "../../src/usage/accounts.ts";
import type { Ledger } from "../../src/usage/ledger.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import {
	isCustomRoute,
	pricing,
	promptTokens,
	type Route,
	type Session,
	toRow,
	wasBilled,
} from "../../src/usage/rows.ts";
import { ledgerPath, ledgerStore } from "../../src/usage/store.ts";
import type { Limit } from "../../src/usage/windows.ts";
import type { RequestKind } from "../transport/index.ts";
import { ancestors } from "./branch.ts";

/** A finished response, a `codex.rate_limits` event, or headers that give the limits. */
export interface Sighting {
	model: Model<Api>;
	accountId: string | undefined;
	at: number;
	response?: Response;
	event?: Record<string, unknown>;
	headers?: Record<string, string>;
}

interface Response {
	message: AssistantMessage;
	kind: RequestKind;
	tier: string | undefined;
	reasoning: string;
	session: Session;
	sessionManager: ExtensionContext["sessionManager"];
	/** The entry that it follows. */
	leafId: string | null;
}

export function createRecorder(agentDir: string) {
	const { use, close } = ledgerStore(ledgerPath(agentDir));
	return {
		write: (sightings: Sighting[]) =>
			use((ledger) =>
				ledger.write(() => {
					for (const sighting of sightings) record(ledger, sighting);
				}),
			),
		close,
	};
}

function record(ledger: Ledger, sighting: Sighting): void {
	const { accountId, at, model, response } = sighting;
	const account = accountId ? accountKey(accountId) : "";
	if (account) changeAccount(ledger, account, at, (state) => observeLimits(state, limitsIn(sighting)));
	if (!response || !wasBilled(response.message.usage)) return;

	const { message, kind, tier = "default", session } = response;
	// Without its id, a turn could not be told from its session entry, which the import will bring.
	const id = message.responseId ?? (kind === "turn" ? undefined : crypto.randomUUID());
	if (!id) return;
	const route: Route = {
		account,
		provider: model.provider,
		model: message.model,
		reasoning: message.thinkingLevel ?? response.reasoning,
		...pricing(message.usage),
		tier,
		kind: kind === "prewarm" ? "other" : kind,
		source: "live",
		custom: isCustomRoute(model) ? 1 : 0,
	};
	const row = toRow(message.timestamp, id, route, message.usage, kind === "turn" ? previousPrompt(response) : 0);
	// An import may have been quicker, but it knows no account.
	ledger.remove(row);
	ledger.add(session, [row]);
}

/** The size of the turn request before this one, unless the context was replaced in between. */
function previousPrompt({ sessionManager, leafId }: Response): number {
	for (const entry of ancestors(sessionManager, leafId)) {
		if (entry.type === "compaction" || entry.type === "branch_summary") return 0;
		const size = entry.type === "message" && entry.message.role === "assistant" && promptTokens(entry.message.usage);
		if (size) return size;
	}
	return 0;
}

/** The ordinary limits only. Reserve and metered models have their own. */
function limitsIn({ model, event, headers, at }: Sighting): Limit[] {
	const name = event?.metered_limit_name ?? event?.limit_name ?? "codex";
	if (model.id === RESERVE_MODEL || name !== "codex") return [];
	return ["primary", "secondary"].flatMap((place) => {
		const window = isRecord(event?.rate_limits) ? event.rate_limits[place] : undefined;
		const field = (key: string) =>
			Number.parseFloat(
				String(isRecord(window) ? window[key] : headers?.[`x-codex-${place}-${key.replace("_", "-")}`]),
			);
		const [usedPercent, seconds, resetAt] = [
			field("used_percent"),
			field("window_minutes") * 60,
			field("reset_at") * 1000,
		];
		const sane = usedPercent >= 0 && seconds > 0 && seconds < 1e9 && resetAt > 0 && resetAt < 1e13;
		return sane ? { usedPercent, seconds, resetAt, observedAt: at } : [];
	});
}
