/** Opens a WebSocket, for the transport and for voice. */
import type { Agent } from "node:http";
import { text } from "node:stream/consumers";
import WebSocket from "ws";
import { httpFailure, networkFailure, timeoutFailure, toHeaderMap } from "./failure.ts";
import { proxyFor } from "./proxy.ts";
import type { HeaderMap } from "./types.ts";

export interface SocketOptions {
	headers?: HeaderMap;
	timeoutMs?: number;
	signal?: AbortSignal;
	/** Runs before the handshake, to add listeners that must not miss a message sent along with it. */
	prepare?(socket: WebSocket): void;
}

async function proxyAgent(url: string): Promise<Agent | undefined> {
	const proxy = proxyFor(url, process.env);
	return proxy ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy) : undefined;
}

/**
 * Opens a socket to a ws(s) or http(s) URL, through the proxy that HTTP(S)_PROXY and NO_PROXY choose.
 * Rejects with a `Failure`, which has the status and error of a refused handshake. Later errors end in `close`.
 */
export async function openSocket(
	url: string,
	{ headers, timeoutMs = 15_000, signal, prepare }: SocketOptions = {},
): Promise<{ socket: WebSocket; headers: HeaderMap }> {
	const agent = await proxyAgent(url).catch((error) => Promise.reject(networkFailure(error)));
	signal?.throwIfAborted();
	const socket = new WebSocket(url.replace(/^http/, "ws"), { headers, agent });
	prepare?.(socket);
	const { promise, resolve, reject } = Promise.withResolvers<void>();
	const abort = () => reject(signal?.reason);
	const timer = setTimeout(() => reject(timeoutFailure("the WebSocket to open", timeoutMs)), timeoutMs);
	let answer: HeaderMap = {};
	signal?.addEventListener("abort", abort);
	socket.on("error", (error) => reject(networkFailure(error)));
	socket.once("open", resolve);
	socket.once("upgrade", (response) => {
		answer = toHeaderMap(response.headers);
	});
	socket.once("unexpected-response", async (_request, response) => {
		const body = await text(response).catch(() => "");
		reject(httpFailure(response.statusCode ?? 0, toHeaderMap(response.headers), body));
	});
	try {
		await promise;
		return { socket, headers: answer };
	} catch (error) {
		socket.terminate();
		throw error;
	} finally {
		clearTimeout(timer);
		signal?.removeEventListener("abort", abort);
	}
}
