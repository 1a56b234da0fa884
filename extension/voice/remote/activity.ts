/** Follows Pi's events for what its session does not hold: whether it is busy, and the work that is still in progress. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { CellDetails } from "../../../src/code-mode/entries.ts";
import { RUN_ON_HOLD } from "../../../src/voice/names.ts";
import type { View } from "../../../src/voice/phone.ts";
import type { LiveWork } from "./conversation.ts";

/** How many of the latest cells keep the output that the session does not store. */
const MOST_CELLS_WITH_OUTPUT = 100;

/** Calls `onChange` after every event that may change what a phone shows, until `stop`. */
export function watchActivity(pi: ExtensionAPI, onChange: () => void) {
	const live: LiveWork = { toolCalls: new Map(), cellCalls: new Map() };
	let run = 0;
	let compacting = false;
	/** The title of the dialog that is open in Pi. */
	let dialog: string | undefined;
	let holdReason: string | undefined;

	const setCompacting = (now: boolean) => () => {
		compacting = now;
		onChange();
	};

	function keepCellOutput(toolCallId: string, details: Partial<CellDetails> | undefined): void {
		if (!details?.unstoredCalls) return;
		live.cellCalls.set(toolCallId, details.unstoredCalls);
		for (const oldest of [...live.cellCalls.keys()].slice(0, -MOST_CELLS_WITH_OUTPUT)) live.cellCalls.delete(oldest);
	}

	const subscriptions = [
		pi.on("turn_start", setCompacting(false)),
		pi.on("session_compact", setCompacting(false)),
		pi.on("session_compact_failed", setCompacting(false)),
		pi.on("session_tree", onChange),
		pi.on("message_end", onChange),
		pi.on("message_update", ({ message }) => {
			if (message.role === "assistant") live.reply = message;
			onChange();
		}),
		pi.on("tool_execution_start", ({ toolCallId }) => {
			live.toolCalls.set(toolCallId, {});
			onChange();
		}),
		pi.on("tool_execution_update", ({ toolCallId, partialResult }) => {
			live.toolCalls.set(toolCallId, { result: partialResult });
			keepCellOutput(toolCallId, partialResult?.details);
			onChange();
		}),
		pi.on("tool_execution_end", ({ toolCallId, result, isError }) => {
			live.toolCalls.set(toolCallId, { result, isError });
			onChange();
		}),
		pi.on("ui_prompt_start", ({ title = "a dialog is open" }) => {
			dialog = title;
			onChange();
		}),
		pi.on("ui_prompt_end", () => {
			dialog = undefined;
			onChange();
		}),
		pi.events.on(RUN_ON_HOLD, (reason) => {
			holdReason = typeof reason === "string" ? reason : undefined;
			onChange();
		}),
		pi.on("agent_settled", () => {
			live.reply = undefined;
			live.toolCalls.clear();
			compacting = false;
			run++;
			onChange();
		}),
	];

	return {
		live,
		currentRun: () => run,
		compactionBegan: setCompacting(true),
		activity(ctx: ExtensionContext): View["activity"] {
			if (ctx.isIdle()) return { state: "idle", text: "Ready", run };
			if (dialog !== undefined) return { state: "waiting", text: `Answer in Pi: ${dialog.split("\n")[0]}`, run };
			if (holdReason) return { state: "waiting", text: holdReason, run };
			return { state: "working", text: compacting ? "Compacting the context" : "Working", run };
		},
		stop(): void {
			for (const unsubscribe of subscriptions) unsubscribe();
		},
	};
}
