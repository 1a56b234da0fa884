/**
 * Tells listeners when a tool call is held up by a dialog, such as a guard's question or an approval. A dialog can stay
 * open for minutes, and what happens to files meanwhile is not the call's doing.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export interface DialogListener {
	opened(): void;
	/** The call goes on once this has resolved. */
	closed(): Promise<void>;
}

export interface CallDialogs {
	/** Runs a step of a call that may open a dialog. Other dialogs, such as the settings, hold up no call. */
	during<T>(step: () => Promise<T>): Promise<T>;
	listen(listener: DialogListener): void;
}

export function createCallDialogs(pi: ExtensionAPI): CallDialogs {
	const listeners: DialogListener[] = [];
	let runningSteps = 0;
	let dialogsSoFar = 0;

	pi.on("ui_prompt_start", () => {
		if (runningSteps === 0) return;
		dialogsSoFar++;
		for (const listener of listeners) listener.opened();
	});

	return {
		async during(step) {
			const dialogsBefore = dialogsSoFar;
			runningSteps++;
			try {
				return await step();
			} finally {
				runningSteps--;
				if (dialogsSoFar > dialogsBefore) await Promise.all(listeners.map((listener) => listener.closed()));
			}
		},
		listen: (listener) => void listeners.push(listener),
	};
}
