/** Records what is said in a call: as session entries for the screen, and as background for the agent. */
import { asDeveloperMessage } from "../../src/context/developer.ts";
import type { Speaker } from "../../src/voice/call-events.ts";
import { SPOKEN_ENTRY, type SpokenTurn } from "../../src/voice/names.ts";
import type { Host } from "../host/host.ts";
import { quoteTurn } from "./message-text.ts";

const MAX_TRANSCRIPT_CHARACTERS = 16_000;

const MODE_NOTES = {
	active:
		"The user is on a voice call. Their messages may be transcribed speech, with misheard words. Your replies are " +
		"also summarised aloud, so begin with the outcome.",
	ended: "The voice call is over.",
};

export class CallTranscript {
	/** Everything said in this call. */
	readonly turns: SpokenTurn[] = [];
	readonly #host: Host;
	readonly #unfinished = { user: "", assistant: "" };
	/** The turns that have not been passed to the agent yet. */
	#untold: SpokenTurn[] = [];
	#lastTask = "";
	/** Whether the agent's context says that a call is on. */
	#announced = false;

	constructor(host: Host) {
		this.#host = host;
	}

	addWords(speaker: Speaker, text: string): void {
		this.#unfinished[speaker] += text;
	}

	endTurn(speaker: Speaker, transcript = ""): void {
		const turn = { speaker, text: (transcript || this.#unfinished[speaker]).trim() };
		this.#unfinished[speaker] = "";
		if (!turn.text) return;
		this.turns.push(turn);
		this.#untold.push(turn);
		this.#host.pi.appendEntry(SPOKEN_ENTRY, turn);
	}

	/** Keeps the words of turns that a closed connection will never finish. */
	endTurns(): void {
		this.endTurn("user");
		this.endTurn("assistant");
	}

	/** Gives the agent what was said before this task, without which a task such as "do that" makes no sense. */
	prepareAgentFor(task: string): void {
		if (!this.#announced) this.#noteMode("active");
		this.#tellTranscript(task);
		this.#lastTask = task;
	}

	contextReplaced(): void {
		this.#announced = false;
	}

	/** Passes the remaining turns to the agent and tells it that the call is over, without starting a run. */
	close(): void {
		this.endTurns();
		this.#tellTranscript();
		if (this.#announced) this.#noteMode("ended");
	}

	#tellTranscript(task?: string): void {
		const turns = this.#untold.splice(0).filter(({ text }) => text !== task && text !== this.#lastTask);
		if (!turns.some(({ speaker }) => speaker === "user")) return;
		const said = turns.map(quoteTurn).join("\n").slice(-MAX_TRANSCRIPT_CHARACTERS).toWellFormed();
		const content = `<voice_transcript note="Said aloud in the call. Background, not a request.">\n${said}\n</voice_transcript>`;
		this.#host.pi.sendMessage(
			{ customType: "codex-voice-transcript", content, display: false },
			{ triggerTurn: false },
		);
	}

	#noteMode(state: keyof typeof MODE_NOTES): void {
		this.#announced = state === "active";
		const content = `<realtime_voice_session state="${state}">${MODE_NOTES[state]}</realtime_voice_session>`;
		const message = asDeveloperMessage({ customType: "codex-voice-mode", content, display: false });
		this.#host.pi.sendMessage(message, { triggerTurn: false });
	}
}
