/** The paired phones. Shows each of them Pi's state, and passes their requests to Pi, the call or the shared draft. */
import { within } from "../../../src/common/values.ts";
import type { Peer } from "../../../src/helper/channel.ts";
import { toSamples } from "../../../src/voice/audio.ts";
import type { VoiceHelperEvents } from "../../../src/voice/helper.ts";
import { FRAME_SAMPLES } from "../../../src/voice/pcm.ts";
import type { Item, PhoneRequest, PiRequest, ToPhone, View } from "../../../src/voice/phone.ts";
import type { CallMedia } from "../call.ts";
import { startRecording } from "../recording.ts";
import { PhoneDictations } from "./dictations.ts";
import { ServerDraft } from "./draft.ts";
import { NOT_UNDERSTOOD, parseMessage, parseRequest } from "./messages.ts";
import { Phone, type Socket } from "./phone.ts";
import type { SentLog } from "./sent-log.ts";

/** How many pages are remembered, disconnected ones included. Every reload is a new page. */
const MAX_REMEMBERED = 256;
const CLOSE_CODES = { pageClosed: 1001, badMessage: 1008 };
/** How long a stopping server waits for the pages to confirm the draft and disconnect. */
const CLOSING_MS = 1000;
/** How long a stopping server waits for the text of a dictation in progress. */
const LAST_WORDS_MS = 5000;

export class Phones {
	readonly #pi: Peer<VoiceHelperEvents>;
	readonly #call: CallMedia;
	/** By page id, in the order of their latest connection. */
	readonly #phones = new Map<string, Phone>();
	readonly #tellAll = (message: ToPhone) => {
		for (const phone of this.#phones.values()) phone.tell(message);
	};
	readonly #draft: ServerDraft;
	readonly #dictations: PhoneDictations;
	#view: View | undefined;
	#conversation: Item[] = [];
	#lastHangUp: Promise<unknown> = Promise.resolve();
	#onDisconnect = () => {};

	constructor(pi: Peer<VoiceHelperEvents>, call: CallMedia, sentLog: SentLog) {
		this.#draft = new ServerDraft(this.#tellAll, sentLog);
		this.#pi = pi;
		this.#call = call;
		const record = (onLimit: () => void) => startRecording(pi, call, (_cause, fatal) => fatal && onLimit());
		this.#dictations = new PhoneDictations(this.#draft, record, this.#tellAll);
	}

	showView(view: View): void {
		this.#view = view;
		this.#tellAll({ type: "view", view });
	}

	showConversation(items: Item[]): void {
		this.#conversation = items;
		for (const phone of this.#phones.values()) phone.showConversation(items);
	}

	putBackInDraft(text: string): void {
		this.#draft.putBack(text);
	}

	takeOutOfDraft(text: string): void {
		this.#draft.takeOut(text);
	}

	/** Tells the pages why the server stops. Resolves to the text in the draft that none of them has received. */
	async close(reason: string): Promise<string> {
		await within(LAST_WORDS_MS, this.#dictations.finishAll());
		const allGone = Promise.withResolvers<void>();
		this.#onDisconnect = () => this.#phones.values().some(({ socket }) => socket) || allGone.resolve();
		this.#onDisconnect();
		this.#tellAll({ type: "closing", reason });
		await within(CLOSING_MS, allGone.promise);
		return this.#draft.unconfirmedText();
	}

	connected(socket: Socket): void {
		const { pageId } = socket.data;
		const phone = this.#phones.get(pageId) ?? new Phone();
		this.#phones.delete(pageId);
		this.#phones.set(pageId, phone);
		const oldest = this.#phones.entries().find(([, other]) => other !== phone && !other.socket);
		if (oldest && this.#phones.size > MAX_REMEMBERED) this.#phones.delete(oldest[0]);

		phone.attach(socket);
		phone.tell(this.#draft.snapshot());
		phone.tell(this.#dictations.status());
		phone.tell({ type: "has-call", hasCall: phone.hasCall });
		if (this.#view) phone.tell({ type: "view", view: this.#view });
		phone.showConversation(this.#conversation);
		if (phone.hasCall) this.#call.take(phone);
	}

	disconnected(socket: Socket, code: number): void {
		const phone = this.#phoneOn(socket);
		if (!phone) return;
		phone.socket = undefined;
		this.#call.deviceDisconnected(phone);
		if (code === CLOSE_CODES.pageClosed) this.#dictations.finishUnasked(phone);
		this.#onDisconnect();
	}

	receive(socket: Socket, data: string | Buffer): void {
		const phone = this.#phoneOn(socket);
		try {
			if (phone && typeof data === "string") this.#handleMessage(phone, data);
			else if (phone && data.length === FRAME_SAMPLES * 2) this.#call.hear(phone, toSamples(data as Buffer));
		} catch {
			socket.close(CLOSE_CODES.badMessage, NOT_UNDERSTOOD);
		}
	}

	/** Undefined for a connection that its page has already replaced. */
	#phoneOn(socket: Socket): Phone | undefined {
		const phone = this.#phones.get(socket.data.pageId);
		return phone?.socket === socket ? phone : undefined;
	}

	#handleMessage(phone: Phone, json: string): void {
		const message = parseMessage(json);
		if (message.type === "draft") {
			this.#draft.merge(message.update);
		} else if (message.type === "request") {
			void phone.handleRequest(message.number, async () => this.#carryOut(phone, parseRequest(message.request)));
		} else {
			this.#draft.confirm(message.draftVersion);
			phone.handlePing(message.firstUnacknowledged);
			phone.showConversation(this.#conversation);
		}
	}

	async #carryOut(phone: Phone, request: PhoneRequest): Promise<void> {
		switch (request.type) {
			case "send":
				await this.#draft.send(request.text, request.deletion, (text) => this.#pi.call("phonePrompt", text));
				return this.#dictations.forgetFailure();
			case "speech":
				return this.#dictations.addSpeech(phone, request.audio);
			case "finish-dictation":
				return this.#dictations.finish(phone, request.anchor);
			case "retry-dictation":
				return this.#dictations.retry(request.anchor);
			default:
				return this.#passToPi(phone, request);
		}
	}

	/** After a stall, "End" and "Talk" arrive together, and the old call must have ended before the new one starts. */
	async #passToPi(phone: Phone, request: PiRequest): Promise<void> {
		const done = this.#lastHangUp.then(() => {
			if (request.type === "talk") {
				this.#call.take(phone);
				phone.setHasCall(true);
			}
			return this.#pi.call("phoneRequest", request, phone.hasCall);
		});
		if (request.type === "hang-up") this.#lastHangUp = done.catch(() => {});
		await done;
	}
}
