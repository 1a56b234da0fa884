/** Follows the model's calls and the user's messages, to decide how long a poll of a session or a cell may wait. */
import { growWait } from "../../src/shell/growing-wait.ts";
import type { Host } from "../host/host.ts";

export interface Polls {
	/**
	 * How long the tool call `callId` waits for `job`, such as `cell 3`. The first poll gets the time that it asked for,
	 * and each further one more, until the model makes a call that is no poll or the user sends a message.
	 */
	waitMs(callId: string, job: string, askedMs: number): number;
	/** Counts a call that started or typed into `job`, and whose `waitedMs` then ran out, as the job's first poll. */
	countAsPoll(callId: string, job: string, waitedMs: number): void;
	/** Whether the cell of this call is a repeated poll of a session. It must not yield, or the longer wait is lost. */
	isRepeatedPoll(callId: string): boolean;
	/** Runs `listener` once a message from the user waits for the model, which may be at once. Returns an unsubscribe. */
	onUserMessage(listener: () => void): () => void;
}

/** A tool call that has started and not yet ended. */
interface OpenCall {
	args: unknown;
	/** The call of the script that made this one. */
	parent: OpenCall | undefined;
	nestedCalls: number;
	/** Set when the call is itself a poll. */
	isPoll?: boolean;
	/** Set when the call is a script whose first step was a poll. */
	scriptPoll?: "first" | "repeated";
}

const didOnlyPoll = ({ isPoll, scriptPoll, nestedCalls }: OpenCall) => isPoll || (scriptPoll && nestedCalls === 1);

export function trackPolls(host: Host): Polls {
	const { pi } = host;
	const openCalls = new Map<string, OpenCall>();
	/** The last poll of each job. `source` is that of the cell that made it, if one did. */
	const lastPolls = new Map<string, { waitMs: number; source?: string }>();
	const messageListeners = new Set<() => void>();
	let undeliveredMessages = 0;

	pi.on("tool_execution_start", ({ toolCallId, args, parentToolCallId }) => {
		const parent = openCalls.get(parentToolCallId ?? "");
		if (parent) parent.nestedCalls++;
		// A cell that has yielded goes on making calls after its own has ended. They are not the model's.
		if (parent || !parentToolCallId) openCalls.set(toolCallId, { args, parent, nestedCalls: 0 });
	});
	pi.on("tool_execution_end", ({ toolCallId }) => {
		const call = openCalls.get(toolCallId);
		openCalls.delete(toolCallId);
		if (call && !call.parent && !didOnlyPoll(call)) lastPolls.clear();
	});
	pi.on("input", ({ streamingBehavior }) => {
		// A follow-up is held back until the run ends, so a shorter wait would not deliver it.
		if (streamingBehavior === "followUp") return;
		lastPolls.clear();
		if (streamingBehavior !== "steer") return;
		undeliveredMessages++;
		for (const listener of [...messageListeners]) listener();
	});
	// Pi hands the model at least one queued message with each turn.
	pi.on("turn_start", () => {
		undeliveredMessages = Math.max(0, undeliveredMessages - 1);
	});

	function waitMs(callId: string, job: string, askedMs: number): number {
		const call = openCalls.get(callId);
		if (!call) return askedMs;
		if (call.parent) return scriptWaitMs(call.parent, job, askedMs);
		call.isPoll = true;
		const granted = growWait(askedMs, lastPolls.get(job)?.waitMs);
		lastPolls.set(job, { waitMs: granted });
		return granted;
	}

	/** A script keeps its times. But a cell that does nothing but poll, sent again word for word, is the model polling. */
	function scriptWaitMs(script: OpenCall, job: string, askedMs: number): number {
		if (script.nestedCalls > 1 || script.isPoll) return askedMs;
		const source = JSON.stringify(script.args);
		const last = lastPolls.get(job);
		const repeated = last?.source === source;
		const granted = repeated ? growWait(askedMs, last.waitMs) : askedMs;
		script.scriptPoll = repeated ? "repeated" : "first";
		lastPolls.set(job, { waitMs: granted, source });
		return granted;
	}

	return {
		waitMs,
		countAsPoll(callId, job, waitedMs) {
			const call = openCalls.get(callId);
			if (!call || call.parent) return;
			call.isPoll = true;
			lastPolls.clear();
			lastPolls.set(job, { waitMs: waitedMs });
		},
		isRepeatedPoll: (callId) => openCalls.get(callId)?.scriptPoll === "repeated",
		onUserMessage(listener) {
			if (undeliveredMessages > 0 && host.context()?.hasPendingMessages()) listener();
			else messageListeners.add(listener);
			return () => void messageListeners.delete(listener);
		},
	};
}
