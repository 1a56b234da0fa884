/** Loads node-web-audio-api. Its own types would bring the DOM's into every file, so the part in use is typed here. */
import { errorMessage, UserError } from "../../src/common/errors.ts";
import type { PlayerContext } from "../../src/voice/player.ts";

export interface AudioNode {
	connect(node: AudioNode): unknown;
}

export interface ScriptProcessor extends AudioNode {
	onaudioprocess(event: { inputBuffer: { getChannelData(channel: number): Float32Array } }): void;
}

export interface AudioContext extends PlayerContext<AudioNode> {
	readonly destination: AudioNode;
	createMediaStreamSource(stream: unknown): AudioNode;
	createScriptProcessor(size: number, inputs: number, outputs: number): ScriptProcessor;
}

interface WebAudio {
	AudioContext: new (options: { latencyHint: number; sinkId?: string | { type: "none" } }) => AudioContext;
	mediaDevices: {
		enumerateDevices(): Promise<{ deviceId: string; label: string; kind: string }[]>;
		getUserMedia(options: { audio: { latency: number; sampleRate: number; deviceId?: string } }): Promise<unknown>;
	};
}

const REMEDIES: [RegExp, string][] = [
	[/libasound/, "Install ALSA: libasound2 and libasound2-plugins on Debian and Ubuntu, alsa-lib elsewhere."],
	[/map segment|not permitted/i, "Set BUN_TMPDIR to a folder from which programs may run."],
];

export function webAudio(): WebAudio {
	try {
		return require("node-web-audio-api");
	} catch (error) {
		const cause = errorMessage(error).replace(/\s+/g, " ");
		const remedy = REMEDIES.find(([sign]) => sign.test(cause))?.[1];
		throw new UserError(
			`Audio cannot load: ${cause}`,
			remedy ?? "Talk from a phone instead, with /codex voice server.",
		);
	}
}
