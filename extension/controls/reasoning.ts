/** `change_reasoning`: the model raises its effort for a run, and the user's level returns when the run settles. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { isRecord } from "../../src/common/values.ts";
import type { Host } from "../host/host.ts";

const OFFERED = ["low", "medium", "high"] as const;
const LEVELS = ["off", "minimal", ...OFFERED, "xhigh", "max"] as const;
type Level = (typeof LEVELS)[number];

export function registerAutoReasoning(host: Host): void {
	const { pi } = host;
	/** Set while the level is the model's choice. A level other than `chosen` means that the user has chosen since. */
	let raised: { floor: Level; chosen: Level } | undefined;

	pi.registerTool({
		name: "change_reasoning",
		label: "Reasoning",
		description: "Set your reasoning effort for the rest of this run: higher for hard steps, lower for routine ones.",
		parameters: Type.Object({ level: Type.Unsafe<Level>({ type: "string", enum: OFFERED }) }),
		defaultActive: false,
		async execute(_id, { level: asked }) {
			const now = pi.getThinkingLevel();
			const floor = raised?.chosen === now ? raised.floor : now;
			pi.setThinkingLevel(LEVELS.indexOf(asked) < LEVELS.indexOf(floor) ? floor : asked);
			raised = { floor, chosen: pi.getThinkingLevel() };
			const result = { level: raised.chosen, floor };
			return { content: [{ type: "text", text: JSON.stringify(result) }], details: result };
		},
	});
	host.offerTool({ name: "change_reasoning", when: (profile) => profile.tools.changeReasoning });

	function restore(): void {
		if (raised?.chosen === pi.getThinkingLevel()) pi.setThinkingLevel(raised.floor);
		raised = undefined;
	}
	pi.on("agent_settled", restore);
	pi.on("session_start", (_event, ctx) => {
		raised = leftRaised(ctx);
		restore();
	});
}

/** The model's choice, if Pi ended before it could be undone: it is then the branch's last change of level. */
function leftRaised(ctx: ExtensionContext): { floor: Level; chosen: Level } | undefined {
	const branch = ctx.sessionManager.getBranch();
	const since = branch.slice(branch.findLastIndex((entry) => entry.type === "thinking_level_change") + 1);
	for (const entry of since) {
		if (entry.type !== "message" || entry.message.role !== "toolResult") continue;
		const { toolName, details } = entry.message;
		if (toolName === "change_reasoning" && isRecord(details))
			return { floor: details.floor as Level, chosen: details.level as Level };
	}
	return undefined;
}
