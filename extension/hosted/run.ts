/** Runs the standalone forms of web search and image generation. */

import type { Api, Model } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai";
import type { AgentToolResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API } from "../../src/common/codex-login.ts";
import { UserError } from "../../src/common/errors.ts";
import { standaloneActivity } from "../../src/hosted/activity.ts";
import { withoutFiller } from "../../src/hosted/arguments.ts";
import { type Endpoint, generate, search } from "../../src/hosted/endpoint.ts";
import { ORIGINAL_DETAIL } from "../../src/image/fit.ts";
import { dataUrl, loadImage } from "../../src/image/load.ts";
import type { Host } from "../host/host.ts";
import { imageSource, modelLimits } from "../host/images.ts";
import { codexLogin, providerLogin } from "../host/login.ts";
import { saveGeneratedImage } from "./record.ts";
import type { ImageParameters } from "./tools.ts";

export { ToolUnavailable } from "../../src/hosted/endpoint.ts";

export interface ToolRun {
	host: Host;
	ctx: ExtensionContext;
	signal: AbortSignal | undefined;
}

async function endpointOf(model: Model<Api> | undefined, { host, ctx, signal }: ToolRun): Promise<Endpoint> {
	const wire = host.profileFor(model).wire;
	if (wire ? wire.endpoint === "codex" : model?.api === CODEX_API) {
		const { baseUrl, headers } = await codexLogin(ctx, model);
		return { baseUrl: `${baseUrl}/codex`, headers, signal };
	}
	const login = model && ctx.modelRegistry.hasConfiguredAuth(model) && (await providerLogin(ctx, model));
	if (!login) throw new Error(`Pi has no API key for ${model?.provider ?? "openai"}. Running /login in Pi adds one.`);
	return { baseUrl: login.baseUrl, headers: login.headers, signal };
}

function lastQuestion({ sessionManager }: ExtensionContext): string {
	for (const entry of sessionManager.getBranch().toReversed()) {
		if (entry.type !== "message" || entry.message.role !== "user") continue;
		return contentText(entry.message.content, "").slice(0, 4_000).toWellFormed();
	}
	return "";
}

export async function runSearch(params: unknown, run: ToolRun): Promise<AgentToolResult<unknown>> {
	const commands = withoutFiller(params) as object;
	if (!Object.values(commands).some(Array.isArray)) {
		throw new UserError("The request has no command.", 'Give one, such as {"search_query":[{"q":"..."}]}');
	}
	const { ctx } = run;
	const request = {
		id: ctx.sessionManager.getSessionId(),
		model: ctx.model?.id ?? "",
		question: lastQuestion(ctx),
		commands,
	};
	const output = await search(await endpointOf(ctx.model, run), request);
	return { content: [{ type: "text", text: output }], details: standaloneActivity(commands, output) };
}

export async function runImage(given: unknown, folder: string, run: ToolRun): Promise<AgentToolResult<unknown>> {
	const { host, ctx, signal } = run;
	const { imageModel } = host.settings().tools;
	const params = withoutFiller(given) as ImageParameters;
	if (!params.prompt) throw new Error("The request has no prompt.");
	const sources: string[] = [];
	for (const path of params.referenced_image_paths ?? [])
		sources.push(dataUrl(await loadImage(path, ORIGINAL_DETAIL, imageSource(host, ctx, signal))));

	const route = host.profile().tools.imageGeneration
		? ctx.model
		: ctx.modelRegistry.getAll().find(({ provider }) => provider === "openai");
	const request = { prompt: params.prompt, model: imageModel, background: params.background ?? "auto", sources };
	const path = saveGeneratedImage(host, await generate(await endpointOf(route, run), request), ctx.cwd, folder);

	const anywhere = { cwd: ctx.cwd, workspaceOnly: false, helperCommand: host.helperCommand, signal };
	const { data, mimeType } = await loadImage(path, modelLimits(ctx), anywhere);
	const text = `The image is saved as ${path}`;
	return {
		content: [
			{ type: "text", text },
			{ type: "image", data, mimeType },
		],
		details: { path },
		structuredContent: { path, image_url: dataUrl({ data, mimeType }), output_hint: text },
	};
}
