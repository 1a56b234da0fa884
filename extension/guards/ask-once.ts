/**
 * One action reaches a guard under several names: `cat a.txt` is a `bash`, a `read` and an `exec_command`. A guard that
 * asks the user about each would ask three times, so an earlier answer is reused where it covers the later question.
 */
import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";

const DIALOGS = ["confirm", "select", "custom"] as const;

export interface GivenAnswer {
	dialog: (typeof DIALOGS)[number];
	/** The text that the dialog showed. A custom dialog's is not known. */
	question: string;
	value: unknown;
}

/** Dialogs that answer from `reusable` where one of those fits, and else ask the user and tell `record` the answer. */
export function withReusedAnswers(
	ui: ExtensionUIContext,
	reusable: GivenAnswer[],
	record: (answer: GivenAnswer) => void,
): ExtensionUIContext {
	const dialogs = DIALOGS.map((dialog) => {
		async function show(...args: unknown[]): Promise<unknown> {
			const isOffered = ({ value }: GivenAnswer) => dialog !== "select" || (args[1] as unknown[]).includes(value);
			const earlier = reusable.findLast((answer) => answer.dialog === dialog && isOffered(answer));
			if (earlier?.value !== undefined) return earlier.value;
			const value = await Reflect.apply(ui[dialog], ui, args);
			record({ dialog, question: args.filter((arg) => typeof arg === "string").join("\n"), value });
			return value;
		}
		return [dialog, { value: show }];
	});
	return Object.create(ui, Object.fromEntries(dialogs));
}
