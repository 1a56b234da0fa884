/** Joins calls, dictation and the phone remote to each other, to the helper and to the footer. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import type { DeviceKind, VoiceHelperEvents } from "../../src/voice/helper.ts";
import { ACTIONS, type Action } from "../../src/voice/names.ts";
import type { PhoneRequest } from "../../src/voice/phone.ts";
import { CONTEXT_REPLACED } from "../context/env.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { CallController, type CallServices } from "./call.ts";
import { createDictation, transcriptionEndpoint } from "./dictation.ts";
import { shareHelper } from "./helper.ts";
import { createInbox } from "./prompt-queue.ts";
import { createRemote } from "./remote.ts";

const PLACE_NOTES = { computer: "", phone: " on phone", nowhere: " without a device" };
const USAGE = `Use /codex voice with one of: ${ACTIONS.join(", ")}.`;

export type Voice = ReturnType<typeof createVoice>;

export function createVoice(host: Host, announcements: Map<string, string>) {
	let call: CallController | undefined;
	const leaseHelper = shareHelper(host, () => events);
	const deliver = createInbox(host);
	const dictation = createDictation(host, leaseHelper, onChange);
	const remote = createRemote(host, leaseHelper, onChange);
	const services: CallServices = {
		leaseHelper,
		deliver,
		onChange,
		onTurn: ({ speaker, text }) => remote.addLine({ from: speaker, text, spoken: true }),
	};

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
		remote.show({ call: { phase: call?.phase ?? "off", muted: call?.muted ?? false } });
		// Its device has gone with the server, and no other phone can come.
		if (call?.phase === "live" && call.place !== "computer" && !remote.isOn()) call.end();
	}

	async function startCall(place: DeviceKind): Promise<void> {
		if (call) return place === "computer" && call.place !== "computer" ? call.moveToComputer() : undefined;
		call = new CallController(host, services, place);
		onChange();
		await call.start(announcements);
	}

	function mute(muted = !call?.muted): void {
		if (!call) throw new UserError("There is no call to mute.", "Start one with /codex voice realtime.");
		call.update({ muted });
	}

	async function phoneAsks(request: PhoneRequest): Promise<void> {
		if (request.type === "talk") await startCall("phone");
		else if (request.type === "mute") mute(request.muted);
		else if (request.type === "prompt") deliver(request.text);
		else if (request.type === "abort") liveContext(host).abort();
		else call?.end();
	}

	const events: VoiceHelperEvents = {
		heard: (event) => call?.heard(event),
		linkChanged: (up) => call?.linkChanged(up),
		dropped: (cause) => call?.dropped(cause),
		moved: (place) => call?.update({ place }),
		audioLost: (cause) => call?.end(cause),
		transcriptionEndpoint: () => transcriptionEndpoint(host),
		dictationTrouble: dictation.trouble,
		phoneAsks,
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
			/** One that comes while the first connection is made is said after the greeting, if it still holds. */
			announce: (text: string) => call?.phase !== "connecting" && call?.say({ channel: "speakable", text }),
		},
		async run(word: string, ctx: ExtensionContext): Promise<void> {
			const action = ACTIONS.find((candidate) => candidate === word.toLowerCase());
			if (word && !action) throw new UserError(`/codex voice has no "${word}".`, USAGE);
			if (action && !ctx.hasUI) throw new UserError("Voice needs an interactive Pi session.");
			if (action) await actions[action]();
			// Only the terminal has a footer to show this.
			if (ctx.mode !== "tui" && host.context()) host.tell(`Voice: ${status() || "off"}.${action ? "" : ` ${USAGE}`}`);
		},
		shutDown(): void {
			call?.end();
			dictation.discard();
			remote.stop();
		},
	};
}
