/** Moves a session to Luna Reserve and back, each only on the backend's word. It never sends a prompt or spends a credit. */

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { accountKey, CODEX_PROVIDER } from "../../src/common/codex-login.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import { reserveStatus } from "../../src/usage/reserve.ts";
import { lastEntry } from "../host/entries.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";

const RETURN_ENTRY = "codex-reserve-return";
/** Reserve is this model under another name. */
const LUNA = "gpt-5.6-luna";

/** What to go back to. An entry that holds null cancels it. */
interface Return {
	accountKey: string;
	provider: string;
	modelId: string;
	thinkingLevel: ReturnType<ExtensionAPI["getThinkingLevel"]>;
}

export async function enter(host: Host, ctx: ExtensionContext, model: Model<Api>): Promise<void> {
	const { pi } = host;
	const status = await ask(host, ctx, model);
	if (!status?.offered || !isSelected(host, model)) return;
	const back = { provider: model.provider, modelId: model.id, thinkingLevel: pi.getThinkingLevel() };
	if (!(await select(host, ctx, model))) return;
	pi.appendEntry<Return>(RETURN_ENTRY, { accountKey: status.account, ...back });
	host.tell(
		`Your Codex quota has run out, so this session now uses Luna Reserve, a limited allowance. Send "continue" to go on. ${model.id} returns once your quota does.`,
		"warning",
	);
}

export async function leave(host: Host, ctx: ExtensionContext): Promise<void> {
	const { pi } = host;
	const [back, current] = [pendingReturn(ctx), ctx.model];
	if (!back || !current || !(await ask(host, ctx, current))?.recovered || !isSelected(host, current)) return;
	const model = ctx.modelRegistry.find(back.provider, back.modelId);
	if (!model || !(await pi.setModel(model))) {
		return host.tell(`Your Codex quota is back, but ${back.modelId} is not available. Choose a model.`, "warning");
	}
	pi.setThinkingLevel(back.thinkingLevel);
	host.tell(`Your Codex quota is back, so this session uses ${model.id} again.`);
}

export async function resume(host: Host, ctx: ExtensionContext): Promise<void> {
	const back = pendingReturn(ctx);
	const model = back && ctx.modelRegistry.find(back.provider, back.modelId);
	if (!model) return;
	// `--model` chooses another model, unless it names the one whose quota ran out, as a script does on each run.
	const named = process.argv.some((word) => /^--model(=|$)/.test(word));
	if (!named || isSelected(host, model)) await select(host, ctx, model);
}

export function forgetReturn({ pi }: Host): void {
	pi.appendEntry(RETURN_ENTRY, null);
}

async function ask(host: Host, ctx: ExtensionContext, model: Model<Api>) {
	try {
		const login = await codexLogin(ctx, model);
		return { ...(await reserveStatus(login, model.id)), account: accountKey(login.accountId) };
	} catch (error) {
		host.tell(`Luna Reserve could not be checked, so the model stays: ${errorMessage(error)}`, "warning");
		return undefined;
	}
}

/** The user may have chosen another model, or left the session, while the backend was asked. */
function isSelected(host: Host, { provider, id }: Model<Api>): boolean {
	const model = host.context()?.model;
	return model?.provider === provider && model.id === id;
}

/** Selects Reserve on the route of an ordinary model. */
async function select(host: Host, { modelRegistry }: ExtensionContext, ordinary: Model<Api>): Promise<boolean> {
	const { provider, baseUrl, headers } = ordinary;
	const luna = modelRegistry.find(provider, LUNA) ?? modelRegistry.find(CODEX_PROVIDER, LUNA) ?? ordinary;
	return host.pi.setModel({ ...luna, provider, baseUrl, headers, id: RESERVE_MODEL, name: "Luna Reserve" });
}

/** Moving through the tree keeps the selected model, so the session's last entry counts before the branch's own. */
function pendingReturn({ sessionManager }: ExtensionContext): Return | undefined {
	return lastReturn(sessionManager.getEntries()) ?? lastReturn(sessionManager.getBranch());
}

function lastReturn(entries: SessionEntry[]): Return | undefined {
	return (lastEntry(entries, RETURN_ENTRY)?.data as Return | null | undefined) || undefined;
}
