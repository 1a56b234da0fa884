import type { CustomMessageEntryDraft, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { CustomMessageDraft } from "../../src/context/developer.ts";
import { WINDOW_OPENING, type WindowOpening } from "../../src/context/events.ts";

/** Collects what other features must tell the model again when its context is replaced in the middle of a run. */
export async function openingMessages(pi: ExtensionAPI): Promise<CustomMessageEntryDraft[]> {
	const added: Promise<CustomMessageDraft[]>[] = [];
	const opening: WindowOpening = { add: (messages) => added.push(messages) };
	pi.events.emit(WINDOW_OPENING, opening);
	return (await Promise.all(added)).flat().map((message) => ({ type: "custom_message", ...message }));
}
