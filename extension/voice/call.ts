/** One call, from dialling to hanging up, across drops and refreshes. */

import { explainError } from "../../src/common/errors.ts";
import type { Place } from "../../src/voice/hub.ts";
import type { SpokenTurn } from "../../src/voice/names.ts";
import type { CallPhase } from "../../src/voice/phone.ts";
import { loadPrompt } from "../../src/voice/prompt.ts";
import { createCall, isLoopback } from "../../src/voice/service.ts";
import type { CallEvent, Utterance } from "../../src/voice/wire.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { codexLogin } from "../host/login.ts";
import { Conversation } from "./conversation.ts";
import type { Deliver } from "./inbox.ts";
import { audioSetup, type Hold, type HoldHub, introduceDevices } from "./link.ts";
import { type Narrator, startNarrator } from "./narrator.ts";
import { seedOf, summarise } from "./summary.ts";

const GREETING = "The call has just connected. Greet the user in a few words.";
const MOST_TASK_BYTES = 32 * 1024;
const MOST_RESUMES_A_MINUTE = 3;

export interface CallServices {
	holdHub: HoldHub;
	deliver: Deliver;
	onTurn(turn: SpokenTurn): void;
	onChange(): void;
}

export class Call {
	phase: CallPhase = "connecting";
	muted = false;
	place: Place;

	readonly #host: Host;
	readonly #services: CallServices;
	readonly #hold: Hold;
	readonly #conversation: Conversation;
	readonly #narrator: Narrator;
	readonly #ended = new AbortController();
	#instructions = "";
	#summary = "";
	#connected = false;
	/** The helper prepares one connection at a time. */
	#dialling: Promise<unknown> = Promise.resolve();
	#resumes: number[] = [];
	#refreshes = 0;

	constructor(host: Host, services: CallServices, place: Place) {
		this.place = place;
		this.#host = host;
		this.#services = services;
		this.#hold = services.holdHub((cause) => this.end(cause));
		this.#conversation = new Conversation(host, services.onTurn);
		this.#narrator = startNarrator(host, (utterance) => this.say(utterance));
	}

	/** Rejects, and has ended the call, if it cannot be made. `announcements` is read once it is up. */
	async start(announcements: Map<string, string>): Promise<void> {
		try {
			const ctx = liveContext(this.#host);
			await codexLogin(ctx);
			const { instructions, advice } = loadPrompt(this.#host.agentDir, ctx.cwd, ctx.isProjectTrusted());
			if (advice) this.#host.tell(advice, "warning");
			this.#instructions = instructions;
			const summarised = this.#summarise("The call starts without a summary of the session");
			await Promise.all([summarised, this.place === "computer" && this.moveToComputer()]);
			await this.#dial();
			for (const text of [GREETING, ...announcements.values()]) this.say({ channel: "speakable", text });
		} catch (error) {
			if (this.phase === "off") return;
			this.end();
			throw error;
		}
	}

	async moveToComputer(): Promise<void> {
		this.#ended.signal.throwIfAborted();
		const inUse = await this.#hold.hub.call("moveToComputer", audioSetup(this.#host));
		if (inUse.noEcho) this.#host.tell(`Use headphones: echo is not cancelled here. ${inUse.noEcho}`, "warning");
		introduceDevices(this.#host, inUse);
	}

	say(utterance: Utterance): void {
		if (this.phase !== "off") this.#hold.hub.notify("say", utterance);
	}

	update(changes: Partial<Pick<Call, "phase" | "muted" | "place">>): void {
		Object.assign(this, changes);
		this.#hold.hub.notify("mute", this.muted);
		this.#services.onChange();
	}

	heard(event: CallEvent): void {
		if (event.type === "words") this.#conversation.addWords(event.speaker, event.text);
		else if (event.type === "ended") this.#conversation.endTurn(event.speaker, event.text);
		else if (event.type === "task") this.#delegate(event.id, event.text.trim());
		else if (event.type === "error") this.end(event.text);
	}

	async dropped(cause: string): Promise<void> {
		this.#connected = false;
		this.#conversation.endTurns();
		this.#resumes = [...this.#resumes.filter((at) => Date.now() - at < 60_000), Date.now()];
		if (!this.#host.settings().voice.autoResumeRealtime) return this.end(cause);
		if (this.#resumes.length > MOST_RESUMES_A_MINUTE) return this.end(`${cause} It keeps dropping.`);
		this.update({ phase: "reconnecting" });
		await this.#dial(() => !this.#connected).catch((error) => this.end(`${cause} ${explainError(error)}`));
	}

	/** Replaces the connection with one that knows the new context. On any failure the old one stays. */
	async refresh(): Promise<void> {
		this.#conversation.contextReplaced();
		if (!this.#host.settings().voice.refreshRealtimeAfterCompaction || this.phase === "connecting") return;
		const refresh = ++this.#refreshes;
		const failed = "The call keeps its earlier context";
		if (!(await this.#summarise(failed))) return;
		try {
			await this.#hold.hub.call("pause");
			await this.#dial(() => refresh === this.#refreshes);
		} catch (error) {
			this.#warn(failed, error);
		}
	}

	end(cause?: string): void {
		if (this.phase === "off") return;
		this.phase = "off";
		this.#ended.abort();
		this.#narrator.stop();
		this.#hold.hub.call("hangUp").then(this.#hold.release, this.#hold.release);
		this.#services.onChange();
		this.#conversation.close();
		if (cause) this.#host.tell(`The call has ended. ${cause}`, "error");
	}

	#delegate(id: string, text: string): void {
		if (!text || Buffer.byteLength(text) > MOST_TASK_BYTES) {
			this.say({ channel: "speakable", text: "Pi did not get that task: it was empty or over 32 KiB.", task: id });
			return;
		}
		this.#services.deliver(text, () => {
			if (this.phase === "off") return;
			this.#conversation.introduce(text);
			this.#narrator.expect(id, text);
		});
	}

	async #summarise(consequence: string): Promise<boolean> {
		try {
			this.#summary = await summarise(this.#host, this.#ended.signal);
			return true;
		} catch (error) {
			this.#warn(consequence, error);
			return false;
		}
	}

	#warn(consequence: string, error: unknown): void {
		if (this.phase !== "off") this.#host.tell(`${consequence}: ${explainError(error)}`, "warning");
	}

	#dial(stillNeeded = () => true): Promise<void> {
		const done = this.#dialling.then(() => (stillNeeded() ? this.#connect() : undefined));
		this.#dialling = done.catch(() => void (this.phase !== "off" && this.#hold.hub.notify("withdraw")));
		return done;
	}

	async #connect(): Promise<void> {
		const { hub } = this.#hold;
		const { signal } = this.#ended;
		const ctx = liveContext(this.#host);
		const login = await codexLogin(ctx);
		signal.throwIfAborted();
		const settings = this.#host.settings().voice;
		const request = {
			sdp: await hub.call("offer", isLoopback(login.baseUrl)),
			instructions: this.#instructions,
			voice: settings.v3Voice,
			acknowledge: settings.delegationAcknowledgements,
			seed: seedOf(this.#summary, this.#conversation.turns),
		};
		const answer = await createCall(login, ctx.sessionManager.getSessionId(), request, signal);
		signal.throwIfAborted();
		await hub.call("connect", answer);
		this.#conversation.endTurns();
	}

	linkChanged(up: boolean): void {
		this.#connected ||= up;
		this.update({ phase: up ? "live" : "reconnecting" });
	}
}
