/** Turns finished responses and limit readings into ledger rows and account state. */
import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { accountHash } from "../../src/common/codex-login.ts";
import { changeAccount, observeLimits } from "../../src/usage/accounts.ts";
import type { Ledger } from "../../src/usage/ledger.ts";
import type { Limit } from "../../src/usage/limits.ts";
import { onlyPolls } from "../../src/usage/polling.ts";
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
import type { RequestKind } from "../transport/index.ts";
import { ancestors } from "./branch.ts";

/** A finished response, or readings of the limits that came with one. */
export interface Observation {
	model: Model<Api>;
	accountId: string | undefined;
	at: number;
	response?: FinishedResponse;
	limits?: Limit[];
}

interface FinishedResponse {
	message: AssistantMessage;
	kind: RequestKind;
	tier: string | undefined;
	reasoning: string;
	session: Session;
	sessionManager: ExtensionContext["sessionManager"];
	/** The session entry that the response follows. */
	leafId: string | null;
}

export function createRecorder(agentDir: string) {
	const { use, close } = ledgerStore(ledgerPath(agentDir));
	return {
		write: (observations: Observation[]) =>
			use((ledger) =>
				ledger.write(() => {
					for (const observation of observations) record(ledger, observation);
				}),
			),
		close,
	};
}

function record(ledger: Ledger, observation: Observation): void {
	const { accountId, at, model, response, limits = [] } = observation;
	const account = accountId ? accountHash(accountId) : "";
	if (account) changeAccount(ledger, account, at, (state) => observeLimits(state, limits));
	if (!response || !wasBilled(response.message.usage)) return;

	const { message, kind, tier = "default", session } = response;
	// Without its id, a turn could not be told from its session entry, which the import will bring.
	const id = message.responseId ?? (kind === "turn" ? undefined : crypto.randomUUID());
	if (!id) return;
	const route: Route = {
		account,
		provider: model.provider,
		model: message.responseModel || message.model,
		reasoning: message.thinkingLevel ?? response.reasoning,
		...pricing(message.usage),
		tier,
		kind: kind === "prewarm" ? "other" : kind,
		source: "live",
		custom: isCustomRoute(model) ? 1 : 0,
	};
	const row = toRow(message.timestamp, id, route, message.usage, kind === "turn" ? previousPrompt(response) : 0);
	row.onlyPolled = kind === "turn" && onlyPolls(message.content);
	// An import may have added the response first. Its row knows no account, so this one replaces it.
	ledger.remove(row);
	ledger.add(session, [row]);
}

/** The size of the turn request before this one, unless the context was replaced in between. */
function previousPrompt({ sessionManager, leafId }: FinishedResponse): number {
	for (const entry of ancestors(sessionManager, leafId)) {
		if (entry.type === "compaction" || entry.type === "branch_summary") return 0;
		const size = entry.type === "message" && entry.message.role === "assistant" && promptTokens(entry.message.usage);
		if (size) return size;
	}
	return 0;
}
