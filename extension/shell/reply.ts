/** While a call waits for the engine's reply: passes on aborts, and fetches the latest output for the screen. */
import { errorMessage, UserError } from "../../src/common/errors.ts";
import type { Connection } from "../../src/shell/connect.ts";
import type { Chunk } from "../../src/shell/engine.ts";

const PROGRESS_MS = 100;

/** A call failed after the engine got it, as when the helper dies, so the command may have done anything. */
export class FailedAfterStart extends Error {}

export interface WaitOptions {
	/** The tool call that waits. */
	callId: string;
	signal: AbortSignal | undefined;
	/** Ends the wait as if its time had run out. */
	endWait?: AbortSignal;
	/** Gets the latest output while the call waits. */
	progress?: (recent: string) => void;
}

/** `onAbort` names what the engine does when `signal` fires: stop the command, or cancel only the wait. */
export async function followReply(
	engine: Connection,
	id: number,
	reply: Promise<Chunk>,
	{ signal, endWait, progress }: WaitOptions,
	onAbort: "stop" | "cancel",
): Promise<Chunk> {
	const abort = () => engine.notify(onAbort, id);
	const returnNow = () => engine.notify("endWait", id);
	let shown = "";
	let answered = false;
	async function showProgress(): Promise<void> {
		const recent = String(await engine.call("recent", id));
		if (answered || recent === shown) return;
		shown = recent;
		progress?.(recent);
	}
	const timer = progress && setInterval(() => showProgress().catch(() => {}), PROGRESS_MS);
	signal?.addEventListener("abort", abort);
	endWait?.addEventListener("abort", returnNow);
	if (endWait?.aborted) returnNow();
	try {
		return await reply;
	} catch (error) {
		// What the engine itself refuses arrives as a `UserError`.
		throw error instanceof UserError ? error : new FailedAfterStart(errorMessage(error));
	} finally {
		answered = true;
		clearInterval(timer);
		signal?.removeEventListener("abort", abort);
		endWait?.removeEventListener("abort", returnNow);
	}
}
