/** One action reaches a guard under several names. If the guard asks the user each time, the first answer is reused. */
import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";

type Dialog = "confirm" | "select" | "custom";
type AdaptUi = (ui: ExtensionUIContext) => ExtensionUIContext;

/** The answers that the user gave one guard about one call. */
export function createAnswerMemory(): { asking: AdaptUi; reusing: AdaptUi } {
	const answers = new Map<Dialog, unknown>();

	function adapt(ui: ExtensionUIContext, reusable: Map<Dialog, unknown>): ExtensionUIContext {
		const dialogs = (["confirm", "select", "custom"] as const).map((dialog) => {
			async function value(...args: unknown[]): Promise<unknown> {
				const earlier = reusable.get(dialog);
				const fits = dialog !== "select" || (args[1] as unknown[]).includes(earlier);
				if (earlier !== undefined && fits) return earlier;
				answers.set(dialog, await Reflect.apply(ui[dialog], ui, args));
				return answers.get(dialog);
			}
			return [dialog, { value }];
		});
		return Object.create(ui, Object.fromEntries(dialogs));
	}

	return {
		asking: (ui) => adapt(ui, new Map()),
		// A copy, so that a hook with two different questions of its own gets to ask both.
		reusing: (ui) => adapt(ui, new Map(answers)),
	};
}
