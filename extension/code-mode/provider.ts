/** Lends the Codex route and login to extensions that call the backend's other endpoints, such as web search. */

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CHANNEL_PREFIX } from "../../src/api/handshake.ts";
import { CODEX_API } from "../../src/common/codex-login.ts";
import type { Host } from "../host/host.ts";
import { codexLogin, codexModel, providerLogin } from "../host/login.ts";

export function offerProvider(host: Host): void {
	function isConfigured(model: Model<Api> | undefined): model is Model<Api> {
		const listed = host.settings().scope.additionalProviders.includes(model?.provider.toLowerCase() ?? "");
		return host.profileFor(model).responses && (listed || host.profileFor(model).family === "configured");
	}

	async function credentials(ctx: ExtensionContext) {
		const { model } = ctx;
		if (model?.api === CODEX_API || !isConfigured(model)) {
			const { baseUrl, token, accountId } = await codexLogin(ctx);
			return { route: "openai-codex", baseUrl: `${baseUrl}/codex`, model: codexModel(ctx)?.id, token, accountId };
		}
		const { token = "", accountId = "", baseUrl: configuredUrl } = await providerLogin(ctx, model);
		const baseUrl = configuredUrl.replace(/(\/responses)?\/*$/, "");
		return { route: "configured-responses", baseUrl, model: model.id, token, accountId };
	}

	async function resolver(ctx: ExtensionContext) {
		const found = await credentials(ctx);
		return { ...found, responsesUrl: `${found.baseUrl}/responses`, searchUrl: `${found.baseUrl}/alpha/search` };
	}

	host.pi.events.on(`${CHANNEL_PREFIX}.configured-provider/v1`, (payload) => {
		const request = payload as { model?: Model<Api>; allow(): void };
		if (isConfigured(request.model)) request.allow();
	});
	host.pi.events.on(`${CHANNEL_PREFIX}.provider-resolver/v1`, (payload) => {
		(payload as { use(resolve: typeof resolver): void }).use(resolver);
	});
}
