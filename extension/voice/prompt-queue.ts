import { explainError } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";

const POLL_MS = 50;
/** Another extension may swallow a prompt, and then no run starts. */
const START_MS = 5000;

export type Deliver = (text: string, before?: () => void) => void;

/** Gives prompts to Pi in order: as a new turn when it is idle, else as steering. They wait out a compaction. */
export function createInbox(host: Host): Deliver {
	const queue: { text: string; before?: () => void }[] = [];
	let startingSince = -Infinity;
	let timer: NodeJS.Timeout | undefined;

	function deliverNext(): void {
		clearTimeout(timer);
		const ctx = host.context();
		if (!ctx) return void queue.splice(0);
		const idle = ctx.isIdle();
		// Busy without a signal means compacting or between retries, when Pi refuses prompts.
		const ready = idle ? performance.now() - startingSince > START_MS : ctx.signal !== undefined;
		const prompt = ready ? queue.shift() : undefined;
		if (queue.length > 0) timer = setTimeout(deliverNext, POLL_MS).unref();
		if (!prompt) return;
		if (idle) startingSince = performance.now();
		try {
			prompt.before?.();
			host.pi.sendUserMessage(prompt.text, { deliverAs: "steer" });
		} catch (error) {
			host.tell(`Pi did not take "${prompt.text}": ${explainError(error)}`, "error");
		}
	}

	host.pi.on("agent_start", () => {
		startingSince = -Infinity;
	});
	return (text, before) => {
		queue.push({ text, before });
		deliverNext();
	};
}
