/** The `/fast` command. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { explainError, UserError } from "../../src/common/errors.ts";
import { loadSettings } from "../../src/config/load.ts";
import { describeFastCost, familyOf, fastChoiceFor, withFastChoice } from "../../src/profiles/fast.ts";
import { VIRTUAL_API } from "../../src/profiles/route.ts";
import type { Host } from "../host/host.ts";

const ACTIONS = ["on", "off", "status"];

export function registerFastCommand(host: Host): void {
	const choiceFor = ({ model }: ExtensionContext) => fastChoiceFor(model?.id ?? "", host.settings().openai.fast);
	const isOn = (ctx: ExtensionContext) => choiceFor(ctx) !== false;
	/** A change that waits for the run to settle, so that a second `/fast` undoes it. */
	let pending: boolean | undefined;

	host.onChange((ctx) => {
		pending = undefined;
		const choice = choiceFor(ctx);
		const { fast } = host.profile();
		if (typeof choice === "string" && fast && choice !== fast.serviceTier)
			host.warnOnce(`The price of the ${choice} tier is not known, so fast mode uses the ${fast.serviceTier} tier.`);
	});

	function describe(ctx: ExtensionContext): string {
		const { fast, wire } = host.profile();
		const modelId = ctx.model?.id ?? "";
		const scope = typeof host.settings().openai.fast === "boolean" ? "" : ` for ${familyOf(modelId)} models`;
		if (!isOn(ctx)) return `Fast mode is off${scope}.`;
		if (ctx.model?.api === VIRTUAL_API) return "Fast mode is on for the Codex models that this model routes to.";
		if (!fast) return `Fast mode is on${scope}, but this model has no fast tier.`;
		const cost = describeFastCost(modelId, fast.costMultiplier, wire?.endpoint === "codex");
		return `Fast mode is on${scope}: the ${fast.serviceTier} tier, at ${cost}.`;
	}

	async function run(action: string, ctx: ExtensionContext): Promise<string> {
		if (action === "status") return describe(ctx);
		if (action && !ACTIONS.includes(action)) throw new UserError(`/fast takes on, off or status, not "${action}".`);
		const wanted = action ? action === "on" : !(pending ?? isOn(ctx));
		// The variable hides the saved value, which may be a choice by family that must survive.
		const { openai } = process.env.PI_CODEX_FAST
			? loadSettings({ agentDir: host.agentDir }, {}).settings
			: host.settings();
		await host.saveSettings({ "openai.fast": withFastChoice(ctx.model?.id ?? "", openai.fast, wanted) }, ctx);
		if (!ctx.isIdle()) {
			pending = wanted;
			return `Fast mode turns ${wanted ? "on" : "off"} when this run ends.`;
		}
		const overridden = isOn(ctx) === wanted ? "" : "Saved, but PI_CODEX_FAST decides for this process. ";
		return overridden + describe(ctx);
	}

	host.pi.registerCommand("fast", {
		description: "Switch the faster, dearer priority tier: on, off or status",
		getArgumentCompletions: (typed) =>
			ACTIONS.filter((action) => action.startsWith(typed)).map((value) => ({ value, label: value })),
		handler: (words, ctx) =>
			run(words.trim().toLowerCase(), ctx).then(host.tell, (error) => host.tell(explainError(error), "error")),
	});
}
