/** The voice service on loopback: a WebRTC peer behind the route that creates calls, and a transcriber. */
import { RTCPeerConnection } from "werift";
import { exchangeAudio, LOOPBACK_ONLY, NO_THIRD_PARTY } from "../../native/voice/connection.ts";
import { sandbox, until } from "../support/index.ts";
import { secondsOf, toSamples } from "./sound.ts";

const join = (frames) => toSamples(Buffer.concat(frames.map((frame) => new Uint8Array(frame.buffer))));

export class ServiceCall {
	/** What arrived on the data channel. */
	events = [];
	frames = [];
	/** Sends back each frame that arrives. */
	echo = false;
	channel;
	headers;
	url;
	body;
	#peer = new RTCPeerConnection({ ...NO_THIRD_PARTY, ...LOOPBACK_ONLY, iceLite: true });
	#queue = [];
	#sendAudio = exchangeAudio(this.#peer, (frame) => {
		this.frames.push(frame);
		// The client's frames are the clock.
		this.#sendAudio(this.#queue.shift() ?? (this.echo ? frame : new Int16Array(480)));
	});

	async answer(request) {
		[this.headers, this.url, this.body] = [Object.fromEntries(request.headers), request.url, await request.json()];
		this.#peer.onDataChannel.subscribe((channel) => {
			this.channel = channel;
			channel.onMessage.subscribe((data) => this.events.push(JSON.parse(data)));
		});
		await this.#peer.setRemoteDescription({ type: "offer", sdp: this.body.sdp });
		await this.#peer.setLocalDescription(await this.#peer.createAnswer());
		return new Response(this.#peer.localDescription.sdp, { status: 201, headers: { location: "/calls/rtc_test" } });
	}

	get heard() {
		return join(this.frames);
	}

	/** Waits for half a second of sound. */
	hears() {
		return until(() => secondsOf(this.heard) >= 0.5, undefined, undefined, 100);
	}

	/** Resolves to the next `seconds` of what the call hears. */
	async listen(seconds) {
		this.frames = [];
		await until(() => this.frames.length >= seconds * 50);
		return this.heard;
	}

	play(samples) {
		for (let at = 0; at + 480 <= samples.length; at += 480) this.#queue.push(samples.subarray(at, at + 480));
	}

	send(type, fields = {}) {
		this.channel.send(JSON.stringify({ type, ...fields }));
	}

	turn(role, transcript) {
		this.send("turn.done", { turn: { id: crypto.randomUUID(), role, transcript } });
	}

	delegate(id, text) {
		const content = [{ type: "input_text", text }];
		this.send("delegation.created", { item: { id, type: "delegation", target: "client", content } });
	}

	/** Waits for the event that holds this text. */
	told(text) {
		return until(
			() => this.events.find((event) => event.content[0].text.includes(text)),
			() => `"${text}" in ${JSON.stringify(this.events)}`,
		);
	}

	drop() {
		this.channel.close();
	}

	/** As a lost network does: nothing more gets through, and nothing says so. */
	goSilent() {
		for (const { transport } of this.#peer.iceTransports[0].connection.protocols) {
			transport.onData = () => {};
			transport.send = async () => {};
		}
	}

	close() {
		return this.#peer.close();
	}
}

/**
 * Answers each commit with the next of `replies`: a transcript (or a promise of one), or `{partial}` and then a closed
 * socket. A model in `refusals` is refused by that function.
 */
export function transcriber() {
	const sessions = [];
	const replies = [];
	const refusals = new Map();
	const server = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		fetch(request, server) {
			const data = { headers: Object.fromEntries(request.headers), frames: [], heard: () => join(data.frames) };
			if (server.upgrade(request, { data })) sessions.push(data);
		},
		websocket: {
			async message(socket, json) {
				const { type, audio, session } = JSON.parse(json);
				const send = (step, fields) =>
					socket.send(JSON.stringify({ type: `conversation.item.input_audio_transcription.${step}`, ...fields }));
				if (type === "session.update") socket.data.session = session;
				const refuse = refusals.get(socket.data.session.audio.input.transcription.model);
				if (refuse) return void refuse(socket, type);
				if (type === "input_audio_buffer.append") socket.data.frames.push(toSamples(Buffer.from(audio, "base64")));
				if (type !== "input_audio_buffer.commit") return;
				const reply = (await replies.shift()) ?? `part${sessions.indexOf(socket.data)}`;
				if (typeof reply === "string") return void send("completed", { transcript: reply });
				send("delta", { delta: reply.partial });
				socket.close(1011);
			},
		},
	});
	const url = `ws://127.0.0.1:${server.port}/`;
	return { sessions, replies, refusals, url, [Symbol.dispose]: () => void server.stop(true) };
}

/** Starts GipPity in a Pi that runs over RPC or on a terminal. */
export async function startServer(pi) {
	const linksOnScreen = () => pi.text.match(/https:\S+#\S{22}/g) ?? [];
	let link;
	if (pi.submit) {
		const earlier = linksOnScreen();
		await pi.submit("/codex voice server");
		link = await until(() => linksOnScreen().find((shown) => !earlier.includes(shown)));
	} else {
		link = (await pi.command("/codex voice server")).match(/https:\S+/)[0];
	}
	const { origin, port, hash } = new URL(link);
	return { link, origin, port: Number(port), secret: hash.slice(1) };
}

/** A page's socket without the page. Resolves to undefined if the server refuses it. */
export function openPhoneSocket(server, { secret = server.secret, origin = server.origin, page = "page", tls } = {}) {
	const socket = new WebSocket(`${server.origin.replace("https", "wss")}/api/socket?page=${page}`, {
		protocols: ["gippity.2", ...(secret ? [secret] : [])],
		headers: { origin },
		tls: tls ?? { rejectUnauthorized: false },
	});
	const received = [];
	/** Resolves to the error in the acknowledgement, if it has one. */
	async function request(number, request) {
		const from = received.length;
		socket.send(JSON.stringify({ type: "request", number, request }));
		return (await until(() => received.slice(from).find((each) => each.type === "ack" && each.number === number)))
			.error;
	}
	socket.onmessage = ({ data }) => typeof data === "string" && received.push(JSON.parse(data));
	return new Promise((resolve) => {
		socket.onopen = () => resolve(Object.assign(socket, { received, request }));
		socket.onclose = () => resolve(undefined);
	});
}

/** A sandbox whose backend also takes calls and dictation. */
export async function voiceSandbox({ voice = {}, settings = {}, env = {}, ...options } = {}) {
	const dictation = transcriber();
	const box = await sandbox({
		...options,
		settings: { ...settings, voice: { serverHost: "127.0.0.1", serverPort: 0, audioSetupCompleted: true, ...voice } },
		env: { PI_CODEX_DICTATION_URL: dictation.url, ...env },
	});
	const calls = [];
	const service = {
		calls,
		dictation,
		/** Each is awaited before a coming call is answered, and refuses it by giving a response. */
		gates: [],
		/** Waits until the call with this number is open. */
		call: (index = 0) => until(() => calls[index]?.channel?.readyState === "open" && calls[index]),
	};
	box.backend.routes.set("POST /backend-api/codex/realtime/calls", async (request) => {
		return (await service.gates.shift()?.()) ?? calls[calls.push(new ServiceCall()) - 1].answer(request);
	});
	const dispose = box[Symbol.asyncDispose].bind(box);
	return Object.assign(box, service, {
		async [Symbol.asyncDispose]() {
			await dispose();
			dictation[Symbol.dispose]();
			await Promise.all(calls.map((call) => call.close()));
		},
	});
}
