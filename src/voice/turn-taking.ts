import type { CallEvent } from "./call-events.ts";

/**
 * Tracks who is talking in a call. Once the user talks over a reply, playback is `silenced` until the user has finished
 * and that reply is over.
 */
export class TurnTaking {
	readonly #talking = { user: false, assistant: false };
	#silenced = false;

	get silenced(): boolean {
		return this.#silenced;
	}

	get quiet(): boolean {
		return !this.#talking.user && !this.#talking.assistant;
	}

	follow(event: CallEvent): void {
		if (!("speaker" in event)) return;
		this.#talking[event.speaker] = event.type !== "ended";
		const { user, assistant } = this.#talking;
		if (event.speaker === "user" && event.type === "words") this.#silenced ||= assistant && event.text.trim() !== "";
		else if (!user && (event.speaker === "assistant" || !assistant)) this.#silenced = false;
	}
}
