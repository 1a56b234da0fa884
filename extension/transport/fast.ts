import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { explainError, UserError } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";

const ACTIONS = ["on", "off", "status"];

function describe(host: Host, on: boolean): string {
	const { fast } = host.profile();
	if (!on) return "Fast mode is off.";
	return fast
		? `Fast mode is on: the ${fast.serviceTier} tier, at ${fast.costMultiplier} times the price.`
		: "Fast mode is on, but this model has no fast tier.";
}

export function registerFastCommand(host: Host): void {
	/** A change that waits for the run to settle, so that a second `/fast` undoes it. */
	let pending: boolean | undefined;
	host.onChange(() => {
		pending = undefined;
	});

	async function run(action: string, ctx: ExtensionContext): Promise<string> {
		const inForce = () => host.settings().openai.fast;
		if (action === "status") return describe(host, inForce());
		if (action && !ACTIONS.includes(action)) throw new UserError(`/fast takes on, off or status, not "${action}".`);
		const wanted = action ? action === "on" : !(pending ?? inForce());
		await host.saveSettings({ "openai.fast": wanted }, ctx);
		if (!ctx.isIdle()) {
			pending = wanted;
			return `Fast mode turns ${wanted ? "on" : "off"} when this run ends.`;
		}
		const overridden = inForce() === wanted ? "" : "Saved, but PI_CODEX_FAST decides for this process. ";
		return overridden + describe(host, inForce());
	}

	host.pi.registerCommand("fast", {
		description: "Switch the faster, dearer priority tier: on, off or status",
		getArgumentCompletions: (typed) =>
			ACTIONS.filter((action) => action.startsWith(typed)).map((value) => ({ value, label: value })),
		handler: (words, ctx) =>
			run(words.trim().toLowerCase(), ctx).then(host.tell, (error) => host.tell(explainError(error), "error")),
	});
}
