/** Moves a session to Luna Reserve and back. The model to go back to is kept in a session entry. */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { accountHash, CODEX_PROVIDER } from "../../src/common/codex-login.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import { fetchQuotaStatus } from "../../src/usage/quota.ts";
import { lastEntry } from "../host/entries.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";
import { startedWithModelFlag } from "../pi-compat/model-flag.ts";

const RETURN_ENTRY = "codex-reserve-return";
/** Reserve is this model under another name. */
const LUNA = "gpt-5.6-luna";

/** The selection from before Reserve, in pi-codex-conversion's format. An entry that holds null cancels the return. */
interface OrdinaryModel {
	/** SHA-256 of the account id. Only pi-codex-conversion reads it. */
	accountKey: string;
	provider: string;
	modelId: string;
	thinkingLevel: ReturnType<ExtensionAPI["getThinkingLevel"]>;
}

/** Call it only when the backend has offered Reserve in place of `model`. Resolves to whether the session switched. */
export async function enterReserve(host: Host, ctx: ExtensionContext, model: Model<Api>): Promise<boolean> {
	const { pi } = host;
	if (!isSelected(host, model)) return false;
	const { accountId } = await codexLogin(ctx, model);
	const ordinary = { provider: model.provider, modelId: model.id, thinkingLevel: pi.getThinkingLevel() };
	if (!(await selectReserve(host, ctx, model))) return false;
	pi.appendEntry<OrdinaryModel>(RETURN_ENTRY, { accountKey: accountHash(accountId), ...ordinary });
	host.tell(
		`Your Codex quota has run out, so this session now uses Luna Reserve, a limited allowance. Send "continue" to go on. ${model.id} returns once your quota does.`,
		"warning",
	);
	return true;
}

export async function leaveReserveIfQuotaIsBack(host: Host, ctx: ExtensionContext): Promise<void> {
	const { model } = ctx;
	if (!model || !findOrdinaryModel(ctx)) return;
	try {
		if (!(await fetchQuotaStatus(await codexLogin(ctx, model), model.id)).canLeaveReserve) return;
	} catch (error) {
		return host.tell(`Luna Reserve could not be checked, so the model stays: ${errorMessage(error)}`, "warning");
	}
	if (isSelected(host, model)) await leaveReserve(host, ctx, "Your Codex quota is back. ");
}

/** Restores the model and reasoning level from before Reserve. It does nothing in a session that is not on Reserve. */
export async function leaveReserve(host: Host, ctx: ExtensionContext, reason = ""): Promise<void> {
	const ordinary = host.context()?.model?.id === RESERVE_MODEL && findOrdinaryModel(ctx);
	if (!ordinary) return;
	const model = ctx.modelRegistry.find(ordinary.provider, ordinary.modelId);
	if (!model || !(await host.pi.setModel(model))) {
		return host.tell(`${reason}${ordinary.modelId} is not available. Choose a model.`, "warning");
	}
	host.pi.setThinkingLevel(ordinary.thinkingLevel);
	host.tell(`${reason}This session uses ${model.id} again.`);
}

/** Selects Reserve again in a resumed or cloned session that was on it. */
export async function resumeReserve(host: Host, ctx: ExtensionContext): Promise<void> {
	const ordinary = findOrdinaryModel(ctx);
	const model = ordinary && ctx.modelRegistry.find(ordinary.provider, ordinary.modelId);
	if (!model) return;
	// `--model` chooses another model, unless it names the one whose quota ran out, as a script does on each run.
	if (!startedWithModelFlag() || isSelected(host, model)) await selectReserve(host, ctx, model);
}

export function forgetOrdinaryModel({ pi }: Host): void {
	pi.appendEntry(RETURN_ENTRY, null);
}

/** The user may have chosen another model, or left the session, while the backend was asked. */
export function isSelected(host: Host, { provider, id }: Model<Api>): boolean {
	const model = host.context()?.model;
	return model?.provider === provider && model.id === id;
}

/** Selects Reserve with the provider, address and headers of an ordinary model. */
async function selectReserve(host: Host, { modelRegistry }: ExtensionContext, ordinary: Model<Api>): Promise<boolean> {
	const { provider, baseUrl, headers } = ordinary;
	const luna = modelRegistry.find(provider, LUNA) ?? modelRegistry.find(CODEX_PROVIDER, LUNA) ?? ordinary;
	return host.pi.setModel({ ...luna, provider, baseUrl, headers, id: RESERVE_MODEL, name: "Luna Reserve" });
}

/** Moving through the tree keeps the selected model, so the session's last entry counts before the branch's own. */
function findOrdinaryModel({ sessionManager }: ExtensionContext): OrdinaryModel | undefined {
	const lastIn = (entries: SessionEntry[]) =>
		lastEntry(entries, RETURN_ENTRY)?.data as OrdinaryModel | null | undefined;
	return lastIn(sessionManager.getEntries()) || lastIn(sessionManager.getBranch()) || undefined;
}
