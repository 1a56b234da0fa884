/** The socket to Pi, which reconnects by itself, and the secret that pairs it. */
import { type FromPhone, PAIR_PATH, SOCKET_PATH, SOCKET_PROTOCOL, type ToPhone } from "../../../src/voice/phone.ts";

const STORED_SECRET = "gippity-secret";
const RECONNECT_MS = 1500;
const BACKLOG_BYTES = 1_000_000;

interface Listener {
	message(message: ToPhone): void;
	audio(frame: Int16Array): void;
	closed(why: "offline" | "unpaired"): void;
}

export function createLink(listener: Listener) {
	let socket: WebSocket | undefined;
	let timer: number | undefined;

	async function closed(secret: string): Promise<void> {
		listener.closed("offline");
		// A socket does not say why it was refused.
		const answer = await fetch(PAIR_PATH, { method: "POST", headers: { authorization: `Bearer ${secret}` } }).catch(
			() => {},
		);
		if (socket) return;
		if (answer?.status === 401 || answer?.status === 403) listener.closed("unpaired");
		else timer = setTimeout(connect, RECONNECT_MS);
	}

	function connect(): void {
		const secret = localStorage.getItem(STORED_SECRET);
		clearTimeout(timer);
		if (!secret) return void listener.closed("unpaired");
		socket = new WebSocket(`wss://${location.host}${SOCKET_PATH}`, [SOCKET_PROTOCOL, secret]);
		socket.binaryType = "arraybuffer";
		socket.onmessage = ({ data }) =>
			typeof data === "string" ? listener.message(JSON.parse(data)) : listener.audio(new Int16Array(data));
		socket.onclose = () => {
			socket = undefined;
			void closed(secret);
		};
	}

	return {
		/** Connects, with the secret of a pairing link if `link` is one. The address bar does not keep it. */
		pair(link: string): void {
			const secret = /#([\w-]{22})$/.exec(link.trim())?.[1];
			if (secret) localStorage.setItem(STORED_SECRET, secret);
			history.replaceState(null, "", "/");
			if (!socket) connect();
		},
		send(message: FromPhone): void {
			if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
		},
		sendAudio(frame: Int16Array<ArrayBuffer>): void {
			if (socket?.readyState === WebSocket.OPEN && socket.bufferedAmount < BACKLOG_BYTES) socket.send(frame);
		},
	};
}
