/** How long a call of `exec_command` or `write_stdin` may wait, and how a message from the user cuts that short. */
import { clamp } from "../../src/common/values.ts";
import type { ReadRequest } from "../../src/shell/engine.ts";
import { INTERRUPT } from "../../src/shell/spawn.ts";
import type { ExecArgs, WriteArgs } from "./parameters.ts";
import type { Polls } from "./polls.ts";

/** The bounds of `yield_time_ms`, for starting a command, typing into it, and polling it. */
export const WAITS = {
	exec: { usual: 10_000, least: 250, most: 30_000 },
	write: { usual: 250, least: 250, most: 30_000 },
	poll: { usual: 5_000, least: 5_000, most: 300_000 },
};
/** How long a call may wait for a command that is visibly working, when the model has named no time. */
const WHILE_WORKING_MS = 60_000;
/** A message from the user ends a wait, but a quick command may still finish in the call that started it. */
export const QUICK_COMMAND_MS = 1_000;

/** What a call asks of the engine: how long to wait, and in which form to return the output. */
export function readRequest(
	args: ExecArgs | WriteArgs,
	kind: keyof typeof WAITS,
	{ nested }: { nested: boolean },
): ReadRequest {
	const { usual, least, most } = WAITS[kind];
	// A model writes 0 for a field that it was made to fill in. A script means it.
	const asked = nested ? args.yield_time_ms : args.yield_time_ms || undefined;
	// An interrupted program may carry on as before, which is no work to wait for.
	const waitsForWork =
		asked === undefined && !nested && kind !== "poll" && !("chars" in args && args.chars === INTERRUPT);
	const whileWorkingMs = waitsForWork ? WHILE_WORKING_MS : undefined;
	return { waitMs: clamp(asked ?? usual, least, most), whileWorkingMs, maxTokens: args.max_output_tokens, raw: nested };
}

/** A signal that fires once a message from the user is due and `leastMs` have passed. Without `leastMs`, it never does. */
export function watchForUserMessage(polls: Polls, leastMs: number | undefined): { signal?: AbortSignal; stop(): void } {
	if (leastMs === undefined) return { stop() {} };
	const earliest = performance.now() + leastMs;
	const due = new AbortController();
	let timer: NodeJS.Timeout | undefined;
	const unsubscribe = polls.onUserMessage(() => {
		timer ??= setTimeout(() => due.abort(), Math.max(0, earliest - performance.now()));
	});
	return {
		signal: due.signal,
		stop() {
			unsubscribe();
			clearTimeout(timer);
		},
	};
}
