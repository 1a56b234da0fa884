/**
 * Takes entries out of what Pi summarises for a jump in the session tree. Returning a summary of our own instead would
 * override every other extension that writes one.
 *
 * Assumes: Pi goes on with the very array that `session_before_tree` gets as `entriesToSummarize`.
 *
 * If that fails: the summary is written from all the entries, so nothing is lost, and `onIgnored` is called.
 */
import type { ExtensionAPI, SessionBeforeTreeEvent, SessionEntry } from "@earendil-works/pi-coding-agent";

export function leaveOutOfJumpSummary(
	pi: ExtensionAPI,
	{ preparation: { entriesToSummarize: entries } }: SessionBeforeTreeEvent,
	unwanted: (entry: SessionEntry) => boolean,
	onIgnored: () => void,
): void {
	const kept = entries.filter((entry) => !unwanted(entry));
	if (kept.length === entries.length) return;
	entries.length = 0;
	let wasRead = false;
	for (const [index, entry] of kept.entries()) {
		const get = () => {
			wasRead = true;
			return entry;
		};
		const set = (value: SessionEntry) => Object.defineProperty(entries, index, { value, writable: true });
		Object.defineProperty(entries, index, { get, set, enumerable: true, configurable: true });
	}
	const stopListening = [
		pi.on("session_tree", ({ summaryEntry, fromExtension }) => {
			if (summaryEntry && !fromExtension && !wasRead) onIgnored();
			for (const stop of stopListening) stop();
		}),
		// This jump was cancelled, and another begins.
		pi.on("session_before_tree", ({ preparation }) => {
			if (preparation.entriesToSummarize !== entries) for (const stop of stopListening) stop();
		}),
	];
}
