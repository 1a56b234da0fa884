/** The calls between Pi and the voice helper, which holds the call, dictation and the phone server. No audio enters Pi. */
import type { AudioSetup } from "./devices.ts";
import type { Line, PhoneRequest, Transcript, View } from "./phone.ts";
import type { CallEvent, Utterance } from "./wire.ts";

export interface Hub {
	/** Moves the call's audio to this computer's devices. */
	moveToComputer(setup: AudioSetup): Promise<AudioInUse>;
	/** Prepares a connection beside the current one, and gives its SDP. */
	offer(loopback: boolean): Promise<string>;
	/** Resolves once that connection is open and has taken the current one's place. */
	connect(answer: string): Promise<void>;
	/** Gives the prepared connection up, and goes on with the current one. */
	withdraw(): void;
	/** Resolves when nobody is talking, or after a wait that is long enough for any sentence. */
	pause(): Promise<void>;
	/** Held while the connection is down or being replaced. */
	say(utterance: Utterance): void;
	/** A muted call has no microphone open. */
	mute(muted: boolean): void;
	/** Resolves once the service has been told. */
	hangUp(): Promise<void>;

	dictate(id: string, setup: AudioSetup): Promise<AudioInUse>;
	/** Closes the microphone and transcribes whatever has no text yet. After a failure it can be called again. */
	transcribe(id: string): Promise<Transcript>;

	/** Resolves to the pairing links. */
	serve(address: { host: string; port: number; agentDir: string }): Promise<string[]>;
	show(view: Partial<View>): void;
	addLine(line: Line): void;
	stopServing(): void;
}

export interface AudioInUse {
	/** The microphone's name, unless the call is muted. */
	input?: string;
	/** Why the speaker's sound is not removed from the microphone's. */
	noEcho?: string;
}

export type Place = "computer" | "phone" | "nowhere";

export interface Endpoint {
	url: string;
	headers: Record<string, string>;
}

/** What the helper calls in Pi. */
export interface HubEvents {
	heard(event: CallEvent): void;
	linkChanged(up: boolean): void;
	dropped(cause: string): void;
	moved(place: Place): void;
	/** The call has no audio, and will get none. */
	audioLost(cause: string): void;
	/** With fresh credentials. */
	transcriber(): Promise<Endpoint>;
	/** `fatal`: nothing more can be recorded. */
	dictationTrouble(cause: string, fatal: boolean): void;
	phoneAsks(request: PhoneRequest): Promise<void>;
}
