/** The four shortcuts. Pi reports only presses, so releases and repeats are read from the terminal's own input. */
import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import {
	isKeyRelease,
	isKeyRepeat,
	isKittyProtocolActive,
	type KeyId,
	matchesKey,
	parseKey,
} from "@earendil-works/pi-tui";
import type { Host } from "../host/host.ts";
import type { Voice } from "./voice.ts";

/** Without the Kitty protocol a held key arrives as repeated presses. One within this time of the last is ignored. */
const REPEAT_MS = 600;
/** Without the Kitty protocol, Ctrl+Alt+M and Alt+Enter are the same bytes, and Pi cannot match Ctrl+Alt+Space. */
const LEGACY = { ctrlAltM: "\x1b\r", ctrlAltSpace: "\x1b\0" };
const KITTY = { altEnter: "\x1b[13;3u", ctrlAltSpace: "\x1b[32;7u" };

const lastKey = (keys = "") => keys.split("+").at(-1);

export function bindKeys(
	host: Host,
	ui: ExtensionUIContext,
	use: (work: (voice: Voice) => unknown) => unknown,
	inCall: () => boolean,
): void {
	const settings = host.settings().voice;
	const keyOf = (name: "realtime" | "mute" | "dictation" | "server") =>
		settings[`${name}Shortcut`].toLowerCase() as KeyId;
	const keys = { call: keyOf("realtime"), mute: keyOf("mute"), dictate: keyOf("dictation"), server: keyOf("server") };
	let held = false;
	let lastPress = -Infinity;

	function pressDictate(): void {
		const repeated = !isKittyProtocolActive() && performance.now() - lastPress < REPEAT_MS;
		lastPress = performance.now();
		if (repeated) return;
		// A second press always stops the dictation, because some terminals never report the release.
		held = !held && isKittyProtocolActive() && host.settings().voice.dictationShortcutMode === "push";
		use((voice) => voice.dictation.toggle());
	}

	const bind = (key: KeyId, description: string, press: () => unknown) =>
		host.pi.registerShortcut(key, { description, handler: () => void press() });
	bind(keys.call, "Start or end a voice call", () => use((voice) => voice.call.toggle()));
	bind(keys.mute, "Mute or unmute the call", () => use((voice) => voice.call.mute()));
	bind(keys.server, "Start or stop the phone remote", () => use((voice) => voice.remote.toggle()));
	bind(keys.dictate, "Dictate into the editor", pressDictate);

	function readInput(data: string) {
		if (data === LEGACY.ctrlAltSpace && keys.call === "ctrl+alt+space") return { data: KITTY.ctrlAltSpace };
		if (data === LEGACY.ctrlAltM && !inCall() && matchesKey(data, keys.mute)) return { data: KITTY.altEnter };
		const released = isKeyRelease(data);
		if (!released && !isKeyRepeat(data)) return undefined;
		// Only the main key is compared, because people often let go of the modifiers first.
		if (held && lastKey(parseKey(data)) === lastKey(keys.dictate)) {
			held = !released;
			if (released) use((voice) => voice.dictation.finish());
			return { consume: true };
		}
		return { consume: Object.values(keys).some((key) => matchesKey(data, key)) };
	}

	ui.onTerminalInput(readInput);
}
