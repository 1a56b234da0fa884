/**
 * Keeps what the user types for Pi's editor from answering a question. A dialog takes the editor's place and its keys,
 * and one that opens by itself would take the `j` of a word for Down, and the Enter of a message for a choice.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isKeyRelease, parseKey } from "@earendil-works/pi-tui";

const WIDGET = "pi-codex-question-waits";
/** How long the keyboard must have been still before a dialog opens, with and without text in the editor. */
const PAUSE_MS = { withDraft: 1500, withoutDraft: 400 };
const POLL_MS = 50;
const PASTE_START = "\x1b[200~";
/** Preselected while the editor holds text, so that an Enter meant to send that text decides nothing. */
const BACK_TO_DRAFT = "Back to my message (asks again after it)";

/** Opens a dialog, and resolves to the label that was picked. It must close as soon as `signal` fires. */
type Select = (labels: string[], signal: AbortSignal) => Promise<string | undefined>;

export type TypingGuard = ReturnType<typeof createTypingGuard>;

export function createTypingGuard(pi: ExtensionAPI) {
	let lastKeyAt = -Infinity;
	/** Set while a dialog is open. It sees each key before the dialog does. */
	let onDialogKey: ((data: string) => void) | undefined;

	pi.on("session_start", (_event, { mode, ui }) => {
		if (mode !== "tui") return;
		ui.onTerminalInput((data) => {
			// Mouse reports and the terminal's replies arrive here too.
			if (isKeyRelease(data) || !(isText(data) || parseKey(data))) return undefined;
			if (onDialogKey) onDialogKey(data);
			else lastKeyAt = performance.now();
			return undefined;
		});
	});

	async function waitForPause({ ui }: ExtensionContext, signal: AbortSignal): Promise<void> {
		const isTyping = () => performance.now() - lastKeyAt < PAUSE_MS[ui.getEditorText() ? "withDraft" : "withoutDraft"];
		if (!isTyping()) return;
		if (ui.getEditorText()) ui.setWidget(WIDGET, [ui.theme.fg("warning", "A question waits until you stop typing.")]);
		while (!signal.aborted && isTyping()) await sleep(POLL_MS);
		ui.setWidget(WIDGET, undefined);
	}

	/** Resolves to `BACK_TO_DRAFT` also when the user has begun to type. */
	async function selectUnlessTyping({ ui }: ExtensionContext, select: Select, labels: string[], signal: AbortSignal) {
		const hasDraft = ui.getEditorText().trim() !== "";
		const typed = new AbortController();
		/** In Pi's dialogs `j` and `k` move the selection. If more text follows, they began a word. */
		let movingLetters = "";
		onDialogKey = (data) => {
			if (!isText(data)) movingLetters = "";
			else if (!hasDraft && (data === "j" || data === "k")) movingLetters += data;
			else {
				// The dialog closes at once, so Pi hands this very key to the editor.
				typed.abort();
				if (movingLetters) ui.setEditorText(ui.getEditorText() + movingLetters);
				onDialogKey = undefined;
			}
		};
		try {
			const shown = hasDraft ? [BACK_TO_DRAFT, ...labels] : labels;
			const picked = await select(shown, AbortSignal.any([signal, typed.signal]));
			return typed.signal.aborted ? BACK_TO_DRAFT : picked;
		} finally {
			onDialogKey = undefined;
		}
	}

	return {
		/** Opens the dialog in a pause between keystrokes. Typing closes it until the next pause. For the TUI only. */
		async select(ctx: ExtensionContext, select: Select, labels: string[], signal: AbortSignal) {
			while (true) {
				await waitForPause(ctx, signal);
				if (signal.aborted) return undefined;
				const picked = await selectUnlessTyping(ctx, select, labels, signal);
				if (picked !== BACK_TO_DRAFT) return picked;
				lastKeyAt = performance.now();
			}
		},
	};
}

/** Whether this input writes or erases text, which no list of choices has a use for. */
function isText(data: string): boolean {
	const isPrintable = /^\P{Cc}/u.test(data);
	return isPrintable || data.startsWith(PASTE_START) || /^(shift\+)?(.|space|backspace)$/u.test(parseKey(data) ?? "");
}
