/**
 * GipPity's HTTPS server. The page's own files hold nothing about the session. All else needs the pairing secret, which
 * lives only as long as this server, and our own Origin. A loopback client is no exception: it may be a proxy.
 */
import { randomBytes, timingSafeEqual } from "node:crypto";
import { isIPv6 } from "node:net";
import { errorCode, errorMessage, UserError } from "../../src/common/errors.ts";
import type { Peer } from "../../src/helper/channel.ts";
import type { VoiceHelper, VoiceHelperEvents } from "../../src/voice/helper.ts";
import { MAX_DRAFT_LENGTH, PAIR_PATH, SOCKET_PATH, SOCKET_PROTOCOL } from "../../src/voice/phone.ts";
import type { CallMedia } from "./call.ts";
import { addressesOf, certificateFor } from "./certificate.ts";
import { pageFiles } from "./page-files.ts";
import { type Phone, Room } from "./room.ts";

const HEADERS = {
	"cache-control": "no-store",
	"content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"referrer-policy": "same-origin",
	"x-content-type-options": "nosniff",
};
const MOST_PHONES = 16;

const status = (code: number) => new Response(null, { status: code, headers: HEADERS });

/** The status with which to refuse a request to the API, if any. */
function refusal({ headers }: Request, secret: string): number | undefined {
	// A page on another site can set neither of these. A proxy that rewrites the first sets the second.
	const hosts = [headers.get("host"), headers.get("x-forwarded-host")];
	if (!hosts.some((host) => host && headers.get("origin") === `https://${host}`)) return 403;
	const shown = headers.get("sec-websocket-protocol") ?? headers.get("authorization") ?? "";
	const [given, wanted] = [Buffer.from(shown.split(/[ ,]/).at(-1) ?? ""), Buffer.from(secret)];
	return given.length === wanted.length && timingSafeEqual(given, wanted) ? undefined : 401;
}

export type Server = Awaited<ReturnType<typeof startServer>>;

export async function startServer(
	{ host, port, agentDir }: Parameters<VoiceHelper["serve"]>[0],
	pi: Peer<VoiceHelperEvents>,
	call: CallMedia,
) {
	const addresses = addressesOf(host);
	const [tls, page] = await Promise.all([certificateFor(agentDir, addresses), pageFiles()]);
	const files = new Map(Object.entries(page).map(([name, data]) => [`/${name}`, Buffer.from(data, "base64")]));
	const secret = randomBytes(16).toString("base64url");
	const room = new Room(pi, call);

	function answer(request: Request, server: Bun.Server<{ phone?: Phone }>): Response | undefined {
		const { pathname } = new URL(request.url, "https://localhost");
		const name = pathname === "/" ? "/index.html" : pathname;
		const file = request.method === "GET" && files.get(name);
		if (file) return new Response(file, { headers: { ...HEADERS, "content-type": Bun.file(name).type } });

		const refused = refusal(request, secret);
		if (refused) return status(refused);
		if (pathname === PAIR_PATH) return status(204);
		if (pathname !== SOCKET_PATH) return status(404);
		if (server.pendingWebSockets >= MOST_PHONES) return status(503);
		const headers = { "sec-websocket-protocol": SOCKET_PROTOCOL };
		return server.upgrade(request, { data: {}, headers }) ? undefined : status(400);
	}

	let server: Bun.Server<{ phone?: Phone }>;
	try {
		server = Bun.serve({
			hostname: host,
			port,
			tls,
			development: false,
			maxRequestBodySize: 1024,
			fetch: answer,
			websocket: {
				// JSON may spend six bytes on a character.
				maxPayloadLength: MAX_DRAFT_LENGTH * 6 + 1024,
				idleTimeout: 32,
				open(socket) {
					socket.data.phone = room.join(socket);
				},
				message: (socket, message) => socket.data.phone && room.receive(socket.data.phone, message),
				close: (socket) => socket.data.phone && room.leave(socket.data.phone),
			},
		});
	} catch (error) {
		const inUse = errorCode(error) === "EADDRINUSE";
		throw new UserError(
			`GipPity cannot listen on ${host}:${port}: ${inUse ? "the port is in use" : errorMessage(error)}.`,
			inUse ? "Stop the other server, or change voice.serverPort." : "Check voice.serverHost and voice.serverPort.",
		);
	}

	return {
		room,
		links: addresses.map(
			(address) => `https://${isIPv6(address) ? `[${address}]` : address}:${server.port}/#${secret}`,
		),
		stop: () => void server.stop(true),
	};
}
