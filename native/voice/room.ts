/** The paired phones, and what they share: Pi's state, the conversation and one draft. */
import type { ServerWebSocket } from "bun";
import * as v from "valibot";
import { errorMessage } from "../../src/common/errors.ts";
import type { Peer } from "../../src/helper/channel.ts";
import { toSamples } from "../../src/voice/audio.ts";
import { insertWords } from "../../src/voice/draft.ts";
import type { VoiceHelperEvents } from "../../src/voice/helper.ts";
import { FRAME_SAMPLES, RATE } from "../../src/voice/pcm.ts";
import {
	type FromPhone,
	type Line,
	MAX_DRAFT_LENGTH,
	type ToPhone,
	type Transcript,
	type View,
} from "../../src/voice/phone.ts";
import type { CallDevice, CallMedia } from "./call.ts";
import { type Recording, startRecording } from "./recording.ts";

const MOST_LINES = 50;
/** One second. Audio that has waited longer is worse than a gap. */
const BACKLOG_BYTES = RATE * 2;

const Message: v.GenericSchema<string, FromPhone> = v.pipe(
	v.string(),
	v.parseJson(),
	v.variant("type", [
		v.object({ type: v.picklist(["talk", "hang-up", "abort"]) }),
		v.object({ type: v.picklist(["dictate", "finish", "retry"]) }),
		v.object({ type: v.literal("mute"), muted: v.boolean() }),
		v.object({ type: v.literal("prompt"), text: v.pipe(v.string(), v.regex(/\S/), v.maxLength(MAX_DRAFT_LENGTH)) }),
		v.object({ type: v.literal("draft"), text: v.pipe(v.string(), v.maxLength(MAX_DRAFT_LENGTH)) }),
	]),
);

export class Phone implements CallDevice {
	readonly kind = "phone";
	readonly #socket: ServerWebSocket<unknown>;
	recording: Recording | undefined;

	constructor(socket: ServerWebSocket<unknown>) {
		this.#socket = socket;
	}

	tell(message: ToPhone): void {
		this.#socket.send(JSON.stringify(message));
	}

	play(frame: Int16Array): boolean {
		if (this.#socket.getBufferedAmount() < BACKLOG_BYTES) this.#socket.send(new Uint8Array(frame.buffer));
		return true;
	}

	flush(): void {
		this.tell({ type: "flush" });
	}

	release(): void {
		this.tell({ type: "released" });
	}
}

export class Room {
	readonly #pi: Peer<VoiceHelperEvents>;
	readonly #call: CallMedia;
	readonly #phones = new Set<Phone>();
	readonly #view: Partial<View> = {};
	#lines: Line[] = [];
	#draft = "";
	/** The latest recording, while a part of it has no text. */
	#failed: { recording: Recording; transcript: Transcript } | undefined;

	constructor(pi: Peer<VoiceHelperEvents>, call: CallMedia) {
		this.#pi = pi;
		this.#call = call;
	}

	show(view: Partial<View>): void {
		Object.assign(this.#view, view);
		this.#tellAll({ type: "view", view });
	}

	addLine(line: Line): void {
		this.#lines = [...this.#lines.slice(1 - MOST_LINES), line];
		this.#tellAll({ type: "line", line });
	}

	join(socket: ServerWebSocket<unknown>): Phone {
		const phone = new Phone(socket);
		this.#phones.add(phone);
		phone.tell({
			type: "hello",
			view: this.#view,
			lines: this.#lines,
			draft: this.#draft,
			incomplete: this.#failed?.transcript,
		});
		return phone;
	}

	leave(phone: Phone): void {
		this.#phones.delete(phone);
		this.#call.leave(phone);
		if (phone.recording) void this.#transcribe(phone, phone.recording);
	}

	receive(phone: Phone, data: string | Buffer): void {
		if (typeof data === "string") {
			this.#obey(phone, data).catch((error) => phone.tell({ type: "error", text: errorMessage(error) }));
		} else if (data.length === FRAME_SAMPLES * 2) {
			const frame = toSamples(data);
			phone.recording?.hear(frame);
			this.#call.hear(phone, frame);
		}
	}

	async #obey(phone: Phone, json: string): Promise<void> {
		const message = v.parse(Message, json, { message: "The server did not understand that. Reload the page." });
		switch (message.type) {
			case "draft":
				return this.#setDraft(message.text, phone);
			case "dictate":
				phone.recording ??= startRecording(this.#pi, this.#call, (cause, fatal) => {
					phone.tell({ type: "error", text: cause });
					if (fatal) void this.#transcribe(phone, phone.recording);
				});
				return;
			case "finish":
				return this.#transcribe(phone, phone.recording);
			case "retry":
				return this.#transcribe(phone, phone.recording ?? this.#failed?.recording);
			case "talk":
				this.#call.take(phone);
				return this.#pi.call("phoneAsks", message);
			case "prompt":
				await this.#pi.call("phoneAsks", message);
				this.#failed = undefined;
				phone.tell({ type: "sent", text: message.text });
				return this.#setDraft("", phone);
			default:
				return this.#pi.call("phoneAsks", message);
		}
	}

	async #transcribe(phone: Phone, recording: Recording | undefined): Promise<void> {
		const partial = this.#failed?.recording === recording ? (this.#failed?.transcript.text ?? "") : "";
		phone.recording = this.#failed = undefined;
		const transcript = (await recording?.transcribe()) ?? { text: "" };
		if (recording && transcript.error) this.#failed = { recording, transcript };
		if (this.#phones.has(phone)) phone.tell({ type: "transcript", transcript });
		// A phone that locked or lost its network finds the words in the draft when it comes back.
		else if (transcript.text) this.#setDraft(insertWords(this.#draft, partial, transcript.text));
	}

	#setDraft(text: string, author?: Phone): void {
		this.#draft = text;
		this.#tellAll({ type: "draft", text }, author);
	}

	#tellAll(message: ToPhone, except?: Phone): void {
		for (const phone of this.#phones) if (phone !== except) phone.tell(message);
	}
}
