/** Joins calls, dictation and the phone remote to each other, to the helper and to the footer. */

import type { ExtensionContext, ExtensionUIContext, SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import { CONTEXT_REPLACED } from "../../src/context/events.ts";
import type { DeviceKind, VoiceHelperEvents } from "../../src/voice/helper.ts";
import { ACTIONS, type Action } from "../../src/voice/names.ts";
import type { PiRequest, View } from "../../src/voice/phone.ts";
import type { Host } from "../host/host.ts";
import { CallController, type CallServices } from "./call.ts";
import { createDictation, transcriptionEndpoint } from "./dictation.ts";
import { shareHelper } from "./helper.ts";
import { createPromptQueue } from "./prompt-queue.ts";
import { type BackgroundCommands, createRemote } from "./remote/server.ts";

const PLACE_NOTES = { computer: "", phone: " on phone", nowhere: " without a device" };
const USAGE = `Use /codex voice with one of: ${ACTIONS.join(", ")}.`;

export type Voice = ReturnType<typeof createVoice>;

export function createVoice(host: Host, announcements: Map<string, string>, commands: BackgroundCommands | undefined) {
	let call: CallController | undefined;
	let callId = 0;
	const leaseHelper = shareHelper(host, () => events);
	const prompts = createPromptQueue(host, () => remote.refresh());
	const dictation = createDictation(host, leaseHelper, onChange);
	const callView = (): View["call"] => ({ id: callId, phase: call?.phase ?? "off", muted: call?.muted ?? false });
	const remote = createRemote(host, { leaseHelper, prompts, commands, callView, onChange });
	const services: CallServices = { leaseHelper, prompts, onChange, onFailure: remote.setNotice };

	function status(): string {
		return [
			call && `call ${call.phase}${PLACE_NOTES[call.place]}${call.muted ? ", muted" : ""}`,
			dictation.status() && `dictation ${dictation.status()}`,
			remote.isOn() && "GipPity on",
		]
			.filter(Boolean)
			.join(", ");
	}

	function onChange(): void {
		if (call?.phase === "off") call = undefined;
		host.setStatus("voice", status() || undefined);
		remote.refresh();
		// A call on a phone ends with the server, because no phone can reach it any more.
		if (call?.phase === "live" && call.place !== "computer" && !remote.isOn()) call.end();
	}

	async function startCall(place: DeviceKind): Promise<void> {
		if (call) return place === "computer" && call.place !== "computer" ? call.moveToComputer() : undefined;
		callId++;
		remote.setNotice(undefined);
		call = new CallController(host, services, place);
		onChange();
		await call.start(announcements);
	}

	function mute(muted = !call?.muted): void {
		if (!call) throw new UserError("There is no call to mute.", "Start one with /codex voice realtime.");
		call.update({ muted });
	}

	async function phoneRequest(request: PiRequest, hasCall: boolean): Promise<void> {
		if (request.type === "talk") return startCall("phone");
		if (request.type !== "mute" && request.type !== "hang-up") return remote.handleRequest(request);
		// A phone that has just started the call may not know its id yet.
		if (!call || (request.callId !== callId && !hasCall)) return;
		if (request.type === "mute") mute(request.muted);
		else call.end();
		// The new view must reach the page before the acknowledgement, or its button would flip back for a moment.
		remote.refreshNow();
	}

	const events: VoiceHelperEvents = {
		heard: (event) => call?.heard(event),
		linkChanged: (up) => call?.linkChanged(up),
		dropped: (cause) => call?.dropped(cause),
		moved: (place) => call?.update({ place }),
		audioLost: (cause) => call?.end(cause),
		transcriptionEndpoint: () => transcriptionEndpoint(host),
		dictationTrouble: dictation.trouble,
		phoneRequest,
		phonePrompt: remote.takePrompt,
	};

	const actions: Record<Action, () => unknown> = {
		realtime: () => startCall("computer"),
		mute: () => mute(),
		dictation: dictation.toggle,
		retry: dictation.retry,
		server: remote.toggle,
		pair: remote.pair,
		stop() {
			call?.end();
			return dictation.finish();
		},
	};

	const refresh = () => void call?.refresh();
	host.pi.events.on(CONTEXT_REPLACED, refresh);
	host.pi.on("session_tree", refresh);

	return {
		dictation,
		remote,
		status,
		call: {
			mute: actions.mute,
			isOn: () => call !== undefined,
			toggle: () => (call ? call.end() : startCall("computer")),
			/** While the call is connecting this does nothing: all active announcements are spoken after the greeting. */
			announce: (text: string) => call?.phase !== "connecting" && call?.say({ channel: "speakable", text }),
		},
		async run(word: string, ctx: ExtensionContext): Promise<void> {
			const action = ACTIONS.find((candidate) => candidate === word.toLowerCase());
			if (word && !action) throw new UserError(`/codex voice has no "${word}".`, USAGE);
			if (action && !ctx.hasUI) throw new UserError("Voice needs an interactive Pi session.");
			if (action) await actions[action]();
			// Outside the terminal there is no footer, so the status is told as a message.
			if (ctx.mode !== "tui" && host.context()) host.tell(`Voice: ${status() || "off"}.${action ? "" : ` ${USAGE}`}`);
		},
		/** Resolves to a note for the user, if the phone remote was running. */
		shutDown(event: SessionShutdownEvent, ui: ExtensionUIContext): Promise<string | undefined> {
			call?.end();
			dictation.discard();
			return remote.shutDown(event, ui);
		},
	};
}
