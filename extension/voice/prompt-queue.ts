/**
 * Gives Pi the prompts that come from a call or a phone, and follows each until the agent has read it.
 * `pi.sendUserMessage` reports neither success nor failure, so what became of a prompt is read from Pi's events.
 */
import { explainError } from "../../src/common/errors.ts";
import { withoutParagraph } from "../../src/voice/text-edits.ts";
import type { Host } from "../host/host.ts";
import { textOf } from "./message-text.ts";

const POLL_MS = 50;
/** A prompt that has started no run after this long is taken back: Pi refused it, or another extension consumed it. */
const START_TIMEOUT_MS = 8000;

const AFTER_STOP = "The user stopped the work in progress. Their next message says how to go on.";

export interface Prompt {
	text: string;
	/** Runs just before Pi gets the prompt. */
	beforeDelivery?(): void;
	/** Takes back a prompt that the agent will never read. Without it, a stop leaves the prompt in Pi's editor. */
	takeBack?(reason: string): void;
	/** Runs if the agent reads the prompt after it was taken back, so that the user does not send it a second time. */
	undoTakeBack?(): void;
}

export type PromptQueue = ReturnType<typeof createPromptQueue>;

export function createPromptQueue(host: Host, onChange: () => void) {
	const { pi } = host;
	/** Prompts that Pi cannot take yet, because it is compacting or starting on an earlier one. */
	const waiting: Prompt[] = [];
	/** Prompts that Pi has taken and the agent has not read. */
	let unread: Prompt[] = [];
	/** Prompts that were taken back because no run started. A slow extension may only be holding them up. */
	let overdue: Prompt[] = [];
	/** When Pi was last busy or was given a prompt. */
	let lastActive = 0;
	let stopRequested = false;
	let timer: NodeJS.Timeout | undefined;

	function giveUp(prompts: Prompt[], reason: string): void {
		unread = unread.filter((prompt) => !prompts.includes(prompt));
		// Each goes to the start of the draft, so the last goes first.
		for (const prompt of prompts.toReversed()) prompt.takeBack?.(reason);
		onChange();
	}

	function deliver(prompt: Prompt): void {
		unread.push(prompt);
		lastActive = performance.now();
		try {
			prompt.beforeDelivery?.();
			pi.sendUserMessage(prompt.text, { deliverAs: "steer" });
		} catch (error) {
			host.tell(`Pi did not take "${prompt.text}": ${explainError(error)}`, "error");
			giveUp([prompt], `Pi did not take your message: ${explainError(error)}`);
		}
	}

	/** Delivers the next prompt if Pi can take it, and calls itself again until all have been read or given up. */
	function advance(): void {
		clearTimeout(timer);
		const ctx = host.context();
		if (!ctx) return;
		const idle = ctx.isIdle();
		const aboutToStart = idle && unread.length > 0 && !ctx.hasPendingMessages();
		if (!idle) lastActive = performance.now();
		if (aboutToStart && performance.now() - lastActive > START_TIMEOUT_MS) {
			overdue.push(...unread);
			giveUp(unread, "Pi did not start on your message. Its terminal may say why.");
		}
		// Busy without a signal means compacting or between retries, when Pi refuses prompts.
		const ready = idle ? !aboutToStart : ctx.signal !== undefined;
		const next = ready && waiting.shift();
		if (next) deliver(next);
		if (waiting.length + unread.length > 0) timer = setTimeout(advance, POLL_MS).unref();
	}

	pi.on("message_start", ({ message }, ctx) => {
		if (message.role !== "user" || unread.length + overdue.length === 0) return;
		const hasSameText = ({ text }: Prompt) => text === textOf(message);
		const [exact, late] = [unread.find(hasSameText), overdue.find(hasSameText)];
		overdue = overdue.filter((prompt) => prompt !== late);
		if (late && !exact) return late.undoTakeBack?.();
		// Another extension may have rewritten the text. If Pi has nothing else queued, this message is our oldest.
		const read = exact ?? (ctx.hasPendingMessages() ? undefined : unread[0]);
		unread = unread.filter((prompt) => prompt !== read);
		onChange();
	});

	pi.on("agent_settled", ({ aborted }, ctx) => {
		const stoppedByUs = stopRequested;
		stopRequested = false;
		if (!aborted || unread.length === 0) return;
		if (ctx.hasPendingMessages()) {
			// Outside the terminal, a stop leaves the prompts in Pi's queue, which only a new run reads.
			const message = { customType: "codex-voice-stopped", content: AFTER_STOP, display: false };
			if (stoppedByUs) pi.sendMessage(message, { triggerTurn: true });
			return;
		}
		// In the terminal, a stop moves Pi's queue to the editor, where the sender of these prompts cannot see them.
		let editor = ctx.ui.getEditorText();
		const moved = unread.filter(({ text }) => withoutParagraph(editor, asInEditor(text)) !== undefined);
		for (const { text, takeBack } of moved) if (takeBack) editor = withoutParagraph(editor, asInEditor(text)) ?? editor;
		if (moved.some(({ takeBack }) => takeBack)) ctx.ui.setEditorText(editor);
		giveUp(moved, "Pi was stopped before it read your message.");
	});

	return {
		add(prompt: Prompt): void {
			waiting.push(prompt);
			advance();
			onChange();
		},
		/** The texts that the agent has yet to read, oldest first. */
		texts: () => [...unread, ...waiting].map(({ text }) => text),
		/** Stops the run. Each unread prompt is then taken back, or else delivered in a new run. */
		stopRun(): void {
			stopRequested = true;
			host.context()?.abort();
		},
		giveUpAll: (reason: string) => giveUp([...unread, ...waiting.splice(0)], reason),
	};
}

/** Pi's editor turns each tab into spaces. */
const asInEditor = (text: string) => text.replaceAll("\t", "    ");
