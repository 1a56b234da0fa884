/**
 * Foresees how the next request will begin. Before a turn Pi shows neither the prompt that extensions will make nor
 * the grammars and hiding of their tools, and a prewarm that differs in one byte cannot be continued.
 */

import { existsSync } from "node:fs";
import { join } from "node:path";
import {
	type Api,
	getCurrentTools,
	getToolStateChanges,
	type Message,
	type Model,
	type SystemMessage,
} from "@earendil-works/pi-ai";
import type { Wire } from "../../src/profiles/profile.ts";
import type { RequestBody } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { declareTools, ownToolNames } from "./declarations.ts";
import type { ToolForecast } from "./service.ts";

export interface OpeningForecast {
	/** Enough of the conversation to give the request's fields and its first items. */
	messages: Message[];
	/** Whether the next request is sure to have these very tools, and this very prompt. */
	knowsTools: boolean;
	knowsPrompt: boolean;
}

export function forecastOpening(host: Host, model: Model<Api>, features: ToolForecast[]): OpeningForecast {
	const definitions = features.flatMap((feature) => feature.definitions);
	const history = liveContext(host).sessionManager.buildSessionProjection().messages;
	const system = history.filter((message) => message.role === "system");
	const sent = getCurrentTools(system);
	const next: SystemMessage = {
		role: "system",
		content: "",
		...getToolStateChanges(sent, declareTools(host, host.pi.getActiveTools(), [...definitions, ...sent])),
		timestamp: 0,
	};
	// Pi keeps the top-level reasoning effort at that of the model's first reply.
	const firstReply = history
		.filter((message) => message.role === "assistant")
		.find((reply) => reply.model === model.id && reply.stopReason !== "error" && reply.stopReason !== "aborted");
	const knowsTools = onlyOurTools(host);
	return {
		messages: [
			...[...system, next].map(withoutTools(features.flatMap(({ hidden }) => hidden))),
			...(firstReply ? [firstReply] : []),
		],
		knowsTools,
		// If the model takes changes to its prompt as later items, the first prompt stays as it was sent.
		knowsPrompt: knowsTools && system.length > 0 && Object(model.compat).supportsMidConvoSystemMessages === true,
	};
}

/** The request with only the items that are certain. Undefined when the next request could not continue it. */
export function toPrewarm(body: RequestBody, wire: Wire, known: OpeningForecast): RequestBody | undefined {
	const promptIsField = !wire.lite && wire.systemPromptPlacement === "instructions";
	if (promptIsField && !known.knowsPrompt) return undefined;
	const toolItems = known.knowsTools && body.input[0]?.type === "additional_tools" ? 1 : 0;
	const promptItems = known.knowsPrompt && !promptIsField ? 1 : 0;
	return { ...body, input: body.input.slice(0, toolItems + promptItems) };
}

function withoutTools(hidden: string[]): (message: SystemMessage) => SystemMessage {
	const shown = ({ name }: { name: string }) => !hidden.includes(name);
	return (message) => ({
		...message,
		toolsAdded: message.toolsAdded?.filter(shown),
		toolsRemoved: message.toolsRemoved?.filter(shown),
	});
}

/** Whether the next request will declare only tools that we know. An MCP server that is still connecting may add more. */
function onlyOurTools(host: Host): boolean {
	const { pi, agentDir } = host;
	const ours = ownToolNames(host);
	const mcp = [agentDir, join(liveContext(host).cwd, ".pi")].some((dir) => existsSync(join(dir, "mcp.json")));
	return !mcp && !pi.getMcpServers?.().length && pi.getActiveTools().every((name) => ours.includes(name));
}
