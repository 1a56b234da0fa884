/** Registers `/fast`, and warns of a tier that cannot be priced. */
import { explainError } from "../../src/common/errors.ts";
import { fastChoiceFor } from "../../src/profiles/fast.ts";
import type { Host } from "../host/host.ts";
import type { FastState } from "./fast-command.ts";

export function registerFastCommand(host: Host): void {
	const state: FastState = {};

	host.onChange(({ model }) => {
		state.pending = undefined;
		const choice = fastChoiceFor(model?.id ?? "", host.settings().openai.fast);
		const { fast } = host.profile();
		if (typeof choice === "string" && fast && choice !== fast.serviceTier)
			host.warnOnce(`The price of the ${choice} tier is not known, so fast mode uses the ${fast.serviceTier} tier.`);
	});

	host.pi.registerCommand("fast", {
		description: "Switch the faster, more expensive priority tier: on, off or status",
		getArgumentCompletions: (typed) =>
			["on", "off", "status"].filter((action) => action.startsWith(typed)).map((value) => ({ value, label: value })),
		handler: (words, ctx) =>
			import("./fast-command.ts")
				.then(({ runFast }) => runFast(host, state, words.trim().toLowerCase(), ctx))
				.then(host.tell, (error) => host.tell(explainError(error), "error")),
	});
}
