import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
	CODEX_API,
	CODEX_PROVIDER,
	type CodexLogin,
	LOGIN_REMEDY,
	toCodexLogin,
} from "../../src/common/codex-login.ts";
import { UserError } from "../../src/common/errors.ts";

/** A model on the Codex backend: the selected one if it is, else one that Pi has a login for. */
export function codexModel(ctx: ExtensionContext): Model<Api> | undefined {
	if (ctx.model?.api === CODEX_API) return ctx.model;
	const models = ctx.modelRegistry.getAvailable().filter((model) => model.api === CODEX_API);
	return models.find((model) => model.provider === CODEX_PROVIDER) ?? models[0];
}

/** Fresh credentials, whichever model is selected. Pi refreshes the token; we never do. Throws a `UserError`. */
export async function codexLogin(ctx: ExtensionContext, model = codexModel(ctx)): Promise<CodexLogin> {
	const auth = model && (await ctx.modelRegistry.getApiKeyAndHeaders(model));
	if (auth?.ok === false) throw new UserError(`The Codex login cannot be used: ${auth.error}`, LOGIN_REMEDY);
	if (!model || !auth?.apiKey) throw new UserError("Pi has no Codex login.", LOGIN_REMEDY);
	return toCodexLogin(model.provider, auth.baseUrl ?? model.baseUrl, auth.apiKey, {
		...model.headers,
		...auth.headers,
	});
}
