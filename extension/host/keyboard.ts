/** Watches the terminal's keys from the session's start, so that a question can tell whether the user is typing. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isKeyRelease, parseKey } from "@earendil-works/pi-tui";

export interface Keyboard {
	/** When the last key went to anything but a question of ours, by `performance.now()`. */
	lastKeyAt: number;
	/** Set while a question is open. It sees each key before the dialog does. */
	onDialogKey?: (data: string) => void;
}

const PASTE_START = "\x1b[200~";

export function watchKeyboard(pi: ExtensionAPI): Keyboard {
	const keyboard: Keyboard = { lastKeyAt: -Infinity };
	pi.on("session_start", (_event, { mode, ui }) => {
		if (mode !== "tui") return;
		ui.onTerminalInput((data) => {
			// Mouse reports and the terminal's replies arrive here too.
			if (isKeyRelease(data) || !(isText(data) || parseKey(data))) return undefined;
			if (keyboard.onDialogKey) keyboard.onDialogKey(data);
			else keyboard.lastKeyAt = performance.now();
			return undefined;
		});
	});
	return keyboard;
}

/** Whether this input writes or erases text, which no list of choices has a use for. */
export function isText(data: string): boolean {
	const isPrintable = /^\P{Cc}/u.test(data);
	return isPrintable || data.startsWith(PASTE_START) || /^(shift\+)?(.|space|backspace)$/u.test(parseKey(data) ?? "");
}
