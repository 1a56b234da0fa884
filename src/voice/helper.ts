/**
 * Voice: realtime calls, dictation and GipPity, the phone remote. This file is the contract between Pi and the voice
 * helper process, which handles all audio and serves the phone's page. Only text and state enter Pi.
 *
 * A call: the helper makes a WebRTC offer, Pi sends it to the service with the login, and the helper connects. Audio
 * then flows between the service and one device. The service's events come back to Pi, which runs the tasks that the
 * voice hands over and passes the results on to be spoken.
 * A dictation: the helper streams a device's audio to the transcription service, and returns the text.
 * The remote: Pi publishes a view of its session, the helper shows it to the paired phones and relays their requests.
 *
 * service.ts        Creates a call over HTTP, and names the transcription endpoint
 * call-events.ts    Reads and writes the events on a call's data channel
 * turn-taking.ts    Silences a reply that the user talks over
 * progress.ts       Finds how much of an unfinished reply can be spoken
 * prompt.ts         Loads the voice model's instructions
 * dictation.ts      Transcribes a recording of any length
 * text-edits.ts     Puts dictated words into a text, and takes a message out of one
 * phone.ts          The messages between the phone's page and the helper
 * shared-draft.ts   The draft that all phones edit together
 * devices.ts        Lists microphones and speakers; audio.ts opens them
 * pcm.ts            The audio format and resampling; player.ts schedules playback; reorder.ts sorts packets
 * names.ts          The command's actions and the session entry, which Pi needs at start-up
 */

import type { CallEvent, Utterance } from "./call-events.ts";
import type { AudioSetup } from "./devices.ts";
import type { Item, PiRequest, Transcript, View } from "./phone.ts";

export interface VoiceHelper {
	/** Moves the call's audio to this computer's devices. */
	moveToComputer(setup: AudioSetup): Promise<AudioInUse>;
	/** Prepares a connection beside the current one, and gives its SDP offer. `loopback` keeps it on this machine. */
	offer(loopback: boolean): Promise<string>;
	/** Takes the service's SDP answer. Resolves once the prepared connection is open and has replaced the current one. */
	connect(answer: string): Promise<void>;
	/** Gives the prepared connection up, and goes on with the current one. */
	withdrawOffer(): void;
	/** Resolves when nobody is talking, so that the connection can be replaced unnoticed. Gives up after 20 seconds. */
	waitForPause(): Promise<void>;
	/** Sends text to the voice. It is kept for later while the connection is down or being replaced. */
	say(utterance: Utterance): void;
	/** A muted call has no microphone open. */
	mute(muted: boolean): void;
	/** Ends the call, and resolves once the service has been told. */
	hangUp(): Promise<void>;

	/** Starts to record from this computer's microphone. */
	dictate(id: string, setup: AudioSetup): Promise<AudioInUse>;
	/** Closes the microphone and transcribes whatever has no text yet. After a failure it can be called again. */
	transcribe(id: string): Promise<Transcript>;

	/** Resolves to the pairing links. */
	serve(address: { host: string; port: number; agentDir: string }): Promise<string[]>;
	showView(view: View): void;
	showConversation(items: Item[]): void;
	/** Returns a message that the agent never read to the phones' draft. */
	putBackInDraft(text: string): void;
	/** Takes such a message out again, because the agent has read it after all. */
	takeOutOfDraft(text: string): void;
	/** Tells the phones why, and stops the server. Resolves to the text in the draft that no phone has received. */
	stopServing(reason: string): Promise<string>;
}

export interface AudioInUse {
	/** The microphone's name, unless the call is muted. */
	input?: string;
	/** Why echo cancellation is not available, if it is not. */
	noEcho?: string;
}

/** Which device has the call's audio. It is `nowhere` while the phone that had it is disconnected. */
export type DeviceKind = "computer" | "phone" | "nowhere";

export interface Endpoint {
	url: string;
	headers: Record<string, string>;
}

/** What the helper calls in Pi. */
export interface VoiceHelperEvents {
	/** The service sent an event on the call's data channel. */
	heard(event: CallEvent): void;
	/** The connection opened, went silent or came back. */
	linkChanged(up: boolean): void;
	/** The connection is lost for good, and the call needs a new one. */
	dropped(cause: string): void;
	/** Another device has the call's audio now. */
	moved(place: DeviceKind): void;
	/** The call has no audio, and will get none. */
	audioLost(cause: string): void;
	/** Asked for each connection, so that its credentials are fresh. */
	transcriptionEndpoint(): Promise<Endpoint>;
	/** `fatal`: nothing more can be recorded. */
	dictationTrouble(cause: string, fatal: boolean): void;
	/** `hasCall`: the call's audio is on the phone that asks. */
	phoneRequest(request: PiRequest, hasCall: boolean): Promise<void>;
	/** Rejects if Pi cannot take the prompt. */
	phonePrompt(text: string): Promise<void>;
}
