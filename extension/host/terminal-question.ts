/**
 * A question in the terminal, which what the user types for Pi's editor must not answer. A dialog takes the editor's
 * place and its keys, and one that opens by itself would take the `j` of a word for Down, and Enter for a choice.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isText, type Keyboard } from "./keyboard.ts";
import { fitsTerminal, type QuestionText, selectWithPages } from "./long-question.ts";

const WIDGET = "pi-codex-question-waits";
/** How long the keyboard must have been still before a dialog opens, with and without text in the editor. */
const PAUSE_MS = { withDraft: 1500, withoutDraft: 400 };
const POLL_MS = 50;
/** Preselected while the editor holds text, so that an Enter meant to send that text decides nothing. */
const BACK_TO_DRAFT = "Back to my message (asks again after it)";

/** Opens the dialog in a pause between keystrokes. Typing closes it until the next. Resolves to the label that was picked. */
export async function selectInTerminal(
	ctx: ExtensionContext,
	keyboard: Keyboard,
	text: QuestionText,
	signal: AbortSignal,
): Promise<string | undefined> {
	while (true) {
		await waitForPause(ctx, keyboard, signal);
		if (signal.aborted) return undefined;
		const picked = await selectUnlessTyping(ctx, keyboard, text, signal);
		if (picked !== BACK_TO_DRAFT) return picked;
		keyboard.lastKeyAt = performance.now();
	}
}

async function waitForPause({ ui }: ExtensionContext, keyboard: Keyboard, signal: AbortSignal): Promise<void> {
	const pause = () => (ui.getEditorText() ? PAUSE_MS.withDraft : PAUSE_MS.withoutDraft);
	const isTyping = () => performance.now() - keyboard.lastKeyAt < pause();
	if (!isTyping()) return;
	if (ui.getEditorText()) ui.setWidget(WIDGET, [ui.theme.fg("warning", "A question waits until you stop typing.")]);
	while (!signal.aborted && isTyping()) await sleep(POLL_MS);
	ui.setWidget(WIDGET, undefined);
}

/** Resolves to `BACK_TO_DRAFT` also when the user has begun to type. */
async function selectUnlessTyping(ctx: ExtensionContext, keyboard: Keyboard, text: QuestionText, signal: AbortSignal) {
	const { ui } = ctx;
	const hasDraft = ui.getEditorText().trim() !== "";
	const typed = new AbortController();
	/** In Pi's dialogs `j` and `k` move the selection. If more text follows, they began a word. */
	let movingLetters = "";
	keyboard.onDialogKey = (data) => {
		if (!isText(data)) movingLetters = "";
		else if (!hasDraft && (data === "j" || data === "k")) movingLetters += data;
		else {
			// The dialog closes at once, so Pi hands this very key to the editor.
			typed.abort();
			if (movingLetters) ui.setEditorText(ui.getEditorText() + movingLetters);
			keyboard.onDialogKey = undefined;
		}
	};
	try {
		const labels = hasDraft ? [BACK_TO_DRAFT, ...text.labels] : text.labels;
		const picked = await select(ctx, { ...text, labels }, AbortSignal.any([signal, typed.signal]));
		return typed.signal.aborted ? BACK_TO_DRAFT : picked;
	} finally {
		keyboard.onDialogKey = undefined;
	}
}

function select(ctx: ExtensionContext, text: QuestionText, signal: AbortSignal): Promise<string | undefined> {
	if (!fitsTerminal(text)) return selectWithPages(ctx, text, signal);
	return ctx.ui.select([text.title, text.body].filter(Boolean).join("\n\n"), text.labels, { signal });
}
