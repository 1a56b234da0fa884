/** The one place that asks Pi for credentials. Pi refreshes a token when it is due; we never do. */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
	CODEX_API,
	CODEX_PROVIDER,
	type CodexLogin,
	LOGIN_REMEDY,
	type ProviderLogin,
	toCodexLogin,
	toProviderLogin,
} from "../../src/common/codex-login.ts";
import { UserError } from "../../src/common/errors.ts";

/** A model on the Codex backend: the selected one if it is, else one that Pi has a login for. */
export function codexModel(ctx: ExtensionContext): Model<Api> | undefined {
	if (ctx.model?.api === CODEX_API) return ctx.model;
	const models = ctx.modelRegistry.getAvailable().filter((model) => model.api === CODEX_API);
	return models.find((model) => model.provider === CODEX_PROVIDER) ?? models[0];
}

/** Credentials in the form of a provider call's options. Throws a `UserError` when Pi cannot get them. */
export async function providerAuth(ctx: ExtensionContext, model: Model<Api>) {
	const auth = await ctx.modelRegistry.getApiKeyAndHeaders(model);
	if (auth.ok) return { ...auth, baseUrl: auth.baseUrl ?? model.baseUrl };
	const remedy = model.api === CODEX_API ? LOGIN_REMEDY : "In Pi, run /login.";
	throw new UserError(`The login of ${model.provider} cannot be used: ${auth.error}`, remedy);
}

/** The login of any model's provider, for a request of our own. Throws a `UserError`. */
export async function providerLogin(ctx: ExtensionContext, model: Model<Api>): Promise<ProviderLogin> {
	const { baseUrl, apiKey, headers } = await providerAuth(ctx, model);
	return toProviderLogin(model.provider, baseUrl, apiKey, { ...model.headers, ...headers });
}

/** The ChatGPT login, whichever model is selected. Throws a `UserError`. */
export async function codexLogin(ctx: ExtensionContext, model = codexModel(ctx)): Promise<CodexLogin> {
	const login = model && (await providerLogin(ctx, model));
	if (!login?.token) throw new UserError("Pi has no Codex login.", LOGIN_REMEDY);
	return toCodexLogin(login.provider, login.baseUrl, login.token, login.headers);
}
