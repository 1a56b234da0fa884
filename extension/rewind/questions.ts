/**
 * Pauses the recording while another extension's tool, or a guard in front of it, waits for the user's answer. What the
 * user saves meanwhile is then not taken for the call's doing. For our own tools, `host.callDialogs` knows exactly.
 */
import type { Recorder } from "../../src/rewind/recorder.ts";
import type { Host } from "../host/host.ts";

/** Pi does not say who opened a dialog. One that opens later than this after the call began may be the user's own. */
const ASKS_WITHIN_MS = 1_000;

/** Its handlers must run after the one that starts recording a call, and before the one that ends it. */
export function pauseForQuestions({ pi, offeredTools }: Host, recorder: () => Recorder | undefined): void {
	const openCalls = new Set<string>();
	let mayAskUntil = 0;
	let isPaused = false;

	function resume(): void {
		if (!isPaused) return;
		[isPaused, mayAskUntil] = [false, Date.now() + ASKS_WITHIN_MS];
		recorder()?.resumeCallsAtOnce();
	}

	pi.on("tool_execution_start", ({ toolName, toolCallId }) => {
		const isAlone = openCalls.add(toolCallId).size === 1;
		mayAskUntil = isAlone && !offeredTools().some(({ name }) => name === toolName) ? Date.now() + ASKS_WITHIN_MS : 0;
	});
	pi.on("ui_prompt_start", () => {
		isPaused = openCalls.size === 1 && Date.now() < mayAskUntil;
		return isPaused ? recorder()?.pauseCalls() : undefined;
	});
	pi.on("ui_prompt_end", resume);
	pi.on("tool_execution_end", ({ toolCallId }) => {
		resume();
		openCalls.delete(toolCallId);
	});
	pi.on("agent_settled", () => openCalls.clear());
}
