/** One WebRTC connection: an Opus track in both directions, and the channel for events. */
import { MediaStreamTrack, useOPUS as opusCodec, RTCPeerConnection, RtpHeader, RtpPacket } from "werift";
import { UserError } from "../../src/common/errors.ts";
import { FRAME_MS } from "../../src/voice/pcm.ts";
import { reorderer } from "../../src/voice/reorder.ts";
import { createCodec } from "./opus.ts";

const OPEN_MS = 15_000;
/** RTP counts Opus at 48 kHz, whatever the audio's rate. */
const TICKS_PER_FRAME = 48 * FRAME_MS;

/** Without `iceUseDefaultStunServer: false`, werift asks Google's STUN server even though none is listed. */
export const NO_THIRD_PARTY = { iceServers: [], iceUseDefaultStunServer: false };
export const LOOPBACK_ONLY = { iceUseIpv6: false, iceInterfaceAddresses: { udp4: "127.0.0.1" } };

export interface ConnectionListener {
	audio(frame: Int16Array): void;
	message(json: string): void;
	/** The connection has opened, or its link has gone quiet or come back. */
	link(up: boolean): void;
	/** Called once, and only for a connection that was open and that we did not close. */
	dropped(cause: string): void;
}

/** Sends frames on a new track of `peer`, and passes on those that it receives. */
export function exchangeAudio(peer: RTCPeerConnection, receive: (frame: Int16Array) => void) {
	const codec = createCodec();
	const track = new MediaStreamTrack({ kind: "audio" });
	const reorder = reorderer<Buffer>();
	let sent = 0;
	peer.addTransceiver(track, { direction: "sendrecv" });
	peer.onTrack.subscribe((incoming) =>
		incoming.onReceiveRtp.subscribe(({ header, payload }) => {
			for (const packet of reorder(header.sequenceNumber, payload)) receive(codec.decode(packet));
		}),
	);
	return (frame: Int16Array) => {
		const header = new RtpHeader({ sequenceNumber: sent & 0xffff, timestamp: (sent++ * TICKS_PER_FRAME) >>> 0 });
		track.writeRtp(new RtpPacket(header, codec.encode(frame)));
	};
}

export type Connection = ReturnType<typeof createConnection>;

export function createConnection(loopback: boolean, listener: ConnectionListener) {
	const peer = new RTCPeerConnection({
		...NO_THIRD_PARTY,
		...(loopback && LOOPBACK_ONLY),
		bundlePolicy: "max-bundle",
		codecs: { audio: [opusCodec({ mimeType: "audio/opus", payloadType: 111 })] },
	});
	const opened = Promise.withResolvers<void>();
	let state: "new" | "open" | "closed" = "new";
	const sendAudio = exchangeAudio(peer, (frame) => state !== "closed" && listener.audio(frame));
	const channel = peer.createDataChannel("oai-events");
	// A connection may be closed before `accept` awaits this, which must not be an unhandled rejection.
	opened.promise.catch(() => {});

	async function close(cause = "The call was ended."): Promise<void> {
		if (state === "closed") return;
		state = "closed";
		opened.reject(new UserError(cause, "A firewall or VPN may be blocking UDP."));
		await peer.close().catch(() => {});
	}

	function lose(cause: string): void {
		const wasOpen = state === "open";
		close(cause);
		if (wasOpen) listener.dropped(cause);
	}

	channel.onMessage.subscribe((data) => state !== "closed" && listener.message(String(data)));
	channel.stateChanged.subscribe((now) => {
		if (now === "closing" || now === "closed") lose("The service closed the call.");
		if (now !== "open" || state !== "new") return;
		state = "open";
		opened.resolve();
		listener.link(true);
	});
	peer.connectionStateChange.subscribe((now) => {
		if (now === "failed" || now === "closed") lose("The call's connection was lost.");
		else if (state === "open") listener.link(now === "connected");
	});

	return {
		async offer(): Promise<string> {
			await peer.setLocalDescription(await peer.createOffer());
			return peer.localDescription?.sdp ?? "";
		},
		async accept(sdp: string): Promise<void> {
			const timer = setTimeout(lose, OPEN_MS, "The call did not connect in time.");
			try {
				await peer.setRemoteDescription({ type: "answer", sdp });
				await opened.promise;
			} catch (error) {
				close();
				throw error;
			} finally {
				clearTimeout(timer);
			}
		},
		sendAudio,
		sendMessage: (json: string) => channel.send(json),
		/** Whether the service has acknowledged every message. The channel's own count only says what has left. */
		delivered: () =>
			channel.bufferedAmount === 0 && !Reflect.get(Object(peer.sctpTransport?.sctp), "sentQueue")?.length,
		close: () => close(),
	};
}
