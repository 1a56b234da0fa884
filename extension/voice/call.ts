/**
 * Pi's half of one call, from dialling to hanging up. It makes a new connection when the old one drops or Pi's context
 * is replaced, and hands the voice's tasks to the agent. The audio stays in the helper.
 */

import { explainError } from "../../src/common/errors.ts";
import type { CallEvent, Utterance } from "../../src/voice/call-events.ts";
import type { DeviceKind } from "../../src/voice/helper.ts";
import type { CallPhase } from "../../src/voice/phone.ts";
import { loadPrompt } from "../../src/voice/prompt.ts";
import { createCall, isLoopback } from "../../src/voice/service.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { codexLogin } from "../host/login.ts";
import { audioSetup, type HelperLease, type LeaseHelper, nameDevicesOnFirstUse } from "./helper.ts";
import { type Narrator, startNarrator } from "./narrator.ts";
import type { PromptQueue } from "./prompt-queue.ts";
import { initialItems, summarise } from "./summary.ts";
import { CallTranscript } from "./transcript.ts";

const GREETING = "The call has just connected. Greet the user in a few words.";
const MAX_TASK_BYTES = 32 * 1024;
const MAX_RESUMES_PER_MINUTE = 3;

export interface CallServices {
	leaseHelper: LeaseHelper;
	prompts: PromptQueue;
	/** Runs when the phase, the mute or the device has changed. */
	onChange(): void;
	/** Gets what the user is told when the call ends by an error. */
	onFailure(text: string): void;
}

export class CallController {
	phase: CallPhase = "connecting";
	muted = false;
	place: DeviceKind;

	readonly #host: Host;
	readonly #services: CallServices;
	readonly #lease: HelperLease;
	readonly #transcript: CallTranscript;
	readonly #narrator: Narrator;
	readonly #ended = new AbortController();
	#instructions = "";
	#summary = "";
	#connected = false;
	/** The latest attempt to connect. The next waits for it, because the helper prepares one connection at a time. */
	#dialling: Promise<unknown> = Promise.resolve();
	#resumeTimes: number[] = [];
	/** Counts the refreshes, so that one which a newer refresh has overtaken does not connect. */
	#refreshCount = 0;

	constructor(host: Host, services: CallServices, place: DeviceKind) {
		this.place = place;
		this.#host = host;
		this.#services = services;
		this.#lease = services.leaseHelper((cause) => this.end(cause));
		this.#transcript = new CallTranscript(host);
		this.#narrator = startNarrator(host, (utterance) => this.say(utterance));
	}

	/** Connects, then has the greeting and the announcements spoken. If that fails, it ends the call and rejects. */
	async start(announcements: Map<string, string>): Promise<void> {
		try {
			const ctx = liveContext(this.#host);
			await codexLogin(ctx);
			const withProject = this.#host.projectAllows("voicePrompt", ctx);
			const { instructions, advice } = loadPrompt(this.#host.agentDir, ctx.cwd, withProject);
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
		const inUse = await this.#lease.helper.call("moveToComputer", audioSetup(this.#host));
		if (inUse.noEcho) this.#host.tell(`Use headphones: echo is not cancelled here. ${inUse.noEcho}`, "warning");
		nameDevicesOnFirstUse(this.#host, inUse);
	}

	say(utterance: Utterance): void {
		if (this.phase !== "off") this.#lease.helper.notify("say", utterance);
	}

	update(changes: Partial<Pick<CallController, "phase" | "muted" | "place">>): void {
		Object.assign(this, changes);
		this.#lease.helper.notify("mute", this.muted);
		this.#services.onChange();
	}

	heard(event: CallEvent): void {
		if (event.type === "words") this.#transcript.addWords(event.speaker, event.text);
		else if (event.type === "ended") this.#transcript.endTurn(event.speaker, event.text);
		else if (event.type === "task") this.#delegate(event.id, event.text.trim());
		else if (event.type === "error") this.end(event.text);
	}

	/** Connects again after the connection was lost, or ends the call. */
	async dropped(cause: string): Promise<void> {
		this.#connected = false;
		this.#transcript.endTurns();
		this.#resumeTimes = [...this.#resumeTimes.filter((at) => Date.now() - at < 60_000), Date.now()];
		if (!this.#host.settings().voice.autoResumeRealtime) return this.end(cause);
		if (this.#resumeTimes.length > MAX_RESUMES_PER_MINUTE) return this.end(`${cause} It keeps dropping.`);
		this.update({ phase: "reconnecting" });
		await this.#dial(() => !this.#connected).catch((error) => this.end(`${cause} ${explainError(error)}`));
	}

	/** Replaces the connection with one that knows the new context. On any failure the old one stays. */
	async refresh(): Promise<void> {
		this.#transcript.contextReplaced();
		if (!this.#host.settings().voice.refreshRealtimeAfterCompaction || this.phase === "connecting") return;
		const refresh = ++this.#refreshCount;
		const failed = "The call keeps its earlier context";
		if (!(await this.#summarise(failed))) return;
		try {
			await this.#lease.helper.call("waitForPause");
			await this.#dial(() => refresh === this.#refreshCount);
		} catch (error) {
			this.#warn(failed, error);
		}
	}

	end(cause?: string): void {
		if (this.phase === "off") return;
		this.phase = "off";
		this.#ended.abort();
		this.#narrator.stop();
		this.#lease.helper.call("hangUp").then(this.#lease.release, this.#lease.release);
		this.#services.onChange();
		this.#transcript.close();
		if (!cause) return;
		const text = `The call has ended. ${cause}`;
		this.#host.tell(text, "error");
		this.#services.onFailure(text);
	}

	/** Hands a task from the voice to the agent. */
	#delegate(id: string, text: string): void {
		if (!text || Buffer.byteLength(text) > MAX_TASK_BYTES) {
			this.say({ channel: "speakable", text: "Pi did not get that task: it was empty or over 32 KiB.", task: id });
			return;
		}
		const beforeDelivery = () => {
			if (this.phase === "off") return;
			this.#transcript.prepareAgentFor(text);
			this.#narrator.expect(id, text);
		};
		this.#services.prompts.add({ text, beforeDelivery });
	}

	/** Resolves to whether there is a new summary. If not, the user is warned of the `consequence`. */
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
		this.#dialling = done.catch(() => void (this.phase !== "off" && this.#lease.helper.notify("withdrawOffer")));
		return done;
	}

	async #connect(): Promise<void> {
		const { helper } = this.#lease;
		const { signal } = this.#ended;
		const ctx = liveContext(this.#host);
		const login = await codexLogin(ctx);
		signal.throwIfAborted();
		const settings = this.#host.settings().voice;
		const request = {
			sdp: await helper.call("offer", isLoopback(login.baseUrl)),
			instructions: this.#instructions,
			voice: settings.v3Voice,
			acknowledge: settings.delegationAcknowledgements,
			initialItems: initialItems(this.#summary, this.#transcript.turns),
		};
		const answer = await createCall(login, ctx.sessionManager.getSessionId(), request, signal);
		signal.throwIfAborted();
		await helper.call("connect", answer);
		this.#transcript.endTurns();
	}

	linkChanged(up: boolean): void {
		this.#connected ||= up;
		this.update({ phase: up ? "live" : "reconnecting" });
	}
}
