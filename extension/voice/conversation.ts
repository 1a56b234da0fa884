/** Carries a call's talk to Pi: the transcript for the screen, and tasks for the agent. */
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { SPOKEN_ENTRY, type SpokenTurn } from "../../src/voice/names.ts";
import type { Speaker } from "../../src/voice/wire.ts";
import type { Host } from "../host/host.ts";
import { quoteTurn } from "./summary.ts";

const MOST_TRANSCRIPT = 16_000;

const MODE_NOTES = {
	active:
		"The user is on a voice call. Their messages may be transcribed speech, with misheard words. Your replies are " +
		"also summarised aloud, so begin with the outcome.",
	ended: "The voice call is over.",
};

export class Conversation {
	/** Everything said in this call. */
	readonly turns: SpokenTurn[] = [];
	readonly #host: Host;
	readonly #onTurn: (turn: SpokenTurn) => void;
	readonly #unfinished = { user: "", assistant: "" };
	/** What was said since the agent last heard. */
	#untold: SpokenTurn[] = [];
	#lastTask = "";
	/** Whether the agent's context says that a call is on. */
	#announced = false;

	constructor(host: Host, onTurn: (turn: SpokenTurn) => void) {
		this.#host = host;
		this.#onTurn = onTurn;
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
		this.#onTurn(turn);
	}

	/** Keeps the words of turns that a closed connection will never finish. */
	endTurns(): void {
		this.endTurn("user");
		this.endTurn("assistant");
	}

	/** A task such as "do that" needs the talk before it. */
	introduce(task: string): void {
		if (!this.#announced) this.#noteMode("active");
		this.#tellTranscript(task);
		this.#lastTask = task;
	}

	contextReplaced(): void {
		this.#announced = false;
	}

	/** Starts no turn. */
	close(): void {
		this.endTurns();
		this.#tellTranscript();
		if (this.#announced) this.#noteMode("ended");
	}

	#tellTranscript(task?: string): void {
		const turns = this.#untold.splice(0).filter(({ text }) => text !== task && text !== this.#lastTask);
		if (!turns.some(({ speaker }) => speaker === "user")) return;
		const said = turns.map(quoteTurn).join("\n").slice(-MOST_TRANSCRIPT).toWellFormed();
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
