/** A profile in words, for `/codex status` and `/fast`. */
import type { Settings } from "../config/schema.ts";
import { planMultiplier } from "./fast.ts";
import type { Profile, Wire } from "./profile.ts";

/** The active profile and its reason, a line for each fact. */
export function describeProfile(profile: Profile, settings: Settings, modelId = ""): string[] {
	const adapter = { full: "Codex tools", extras: "Pi's tools", off: "off" }[profile.adapter];
	const lines = [`Adapter: ${adapter}. ${profile.reason}`];
	if (profile.adapter === "off") return lines;

	const { tools, wire, fast } = profile;
	const facts = {
		Profile: profile.sources.join(" < ") || "from Pi's catalog",
		Mode: profile.mode === "normal" ? "structured" : profile.mode,
		Transport: wire ? describeWire(wire) : "Pi's own",
		apply_patch: tools.applyPatch === "custom" ? "freeform" : tools.applyPatch,
		view_image: tools.viewImage === "describe" ? "descriptions" : tools.viewImage && "images",
		"Web search": tools.webSearch && `${tools.webSearch.implementation}, ${settings.tools.webSearchMode}`,
		"Image generation": tools.imageGeneration && `${tools.imageGeneration}, ${settings.tools.imageGenerationMode}`,
		Verbosity: profile.verbosity && settings.openai.verbosity,
		"Native compaction": profile.compaction !== "pi" && profile.compaction,
		"Fast mode":
			fast &&
			`${fast.wanted ? "on" : "off"}, at ${describeFastCost(modelId, fast.costMultiplier, wire?.endpoint === "codex")}`,
	};
	return [...lines, ...Object.entries(facts).map(([name, value]) => `${name}: ${value || "not available"}`)];
}

function describeWire({ lite, transport, prewarm, parallelCalls, codexExtensions }: Wire): string {
	return [
		lite ? "Responses Lite" : "standard Responses",
		transport === "auto" ? "WebSocket with SSE fallback" : transport,
		prewarm && "prewarm",
		parallelCalls ? "parallel calls" : "one call at a time",
		!codexExtensions && "no Codex metadata",
	]
		.filter(Boolean)
		.join(", ");
}

/** What fast mode costs, such as "2 times the price". */
export function describeFastCost(modelId: string, costMultiplier: number, onPlan: boolean): string {
	const price = `${costMultiplier} times the price`;
	return onPlan ? `${planMultiplier(modelId, costMultiplier)} times the use of your plan (${price} on the API)` : price;
}
