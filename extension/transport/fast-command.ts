/** What `/fast` does and says. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import { loadSettings } from "../../src/config/load.ts";
import { describeFastCost } from "../../src/profiles/describe.ts";
import { familyOf, fastChoiceFor, withFastChoice } from "../../src/profiles/fast.ts";
import { VIRTUAL_API } from "../../src/profiles/route.ts";
import type { Host } from "../host/host.ts";

export interface FastState {
	/** A change that waits for the run to settle, so that a second `/fast` undoes it. */
	pending?: boolean;
}

const isOn = (host: Host, { model }: ExtensionContext) =>
	fastChoiceFor(model?.id ?? "", host.settings().openai.fast) !== false;

function describe(host: Host, ctx: ExtensionContext): string {
	const { fast, wire } = host.profile();
	const modelId = ctx.model?.id ?? "";
	const scope = typeof host.settings().openai.fast === "boolean" ? "" : ` for ${familyOf(modelId)} models`;
	if (!isOn(host, ctx)) return `Fast mode is off${scope}.`;
	if (ctx.model?.api === VIRTUAL_API) return "Fast mode is on for the Codex models that this model routes to.";
	if (!fast) return `Fast mode is on${scope}, but this model has no fast tier.`;
	const cost = describeFastCost(modelId, fast.costMultiplier, wire?.endpoint === "codex");
	return `Fast mode is on${scope}: the ${fast.serviceTier} tier, at ${cost}.`;
}

/** Resolves to what the user is told. An empty `action` switches the mode over. */
export async function runFast(host: Host, state: FastState, action: string, ctx: ExtensionContext): Promise<string> {
	if (action === "status") return describe(host, ctx);
	if (action && action !== "on" && action !== "off")
		throw new UserError(`/fast takes on, off or status, not "${action}".`);
	const wanted = action ? action === "on" : !(state.pending ?? isOn(host, ctx));
	// `PI_CODEX_FAST` hides the saved value, which may be a choice by family that must survive.
	const { openai } = process.env.PI_CODEX_FAST
		? loadSettings({ agentDir: host.agentDir }, {}).settings
		: host.settings();
	await host.saveSettings({ "openai.fast": withFastChoice(ctx.model?.id ?? "", openai.fast, wanted) }, ctx);
	if (!ctx.isIdle()) {
		state.pending = wanted;
		return `Fast mode turns ${wanted ? "on" : "off"} when this run ends.`;
	}
	const overridden = isOn(host, ctx) === wanted ? "" : "Saved, but PI_CODEX_FAST decides for this process. ";
	return overridden + describe(host, ctx);
}
