/**
 * GipPity's HTTPS server. The page's own files hold nothing about the session. All else needs the pairing secret, which
 * lives only as long as this server, and our own Origin. A loopback client is no exception: it may be a proxy.
 *
 * phones.ts, phone.ts      All open pages, and one of them; messages.ts checks what they send
 * draft.ts, sent-log.ts    The shared draft, and what was sent from it
 * dictations.ts            Dictation from a phone into that draft
 * certificate.ts           The self-signed certificate
 */
import { randomBytes, timingSafeEqual } from "node:crypto";
import { isIPv6 } from "node:net";
import { errorCode, errorMessage, UserError } from "../../../src/common/errors.ts";
import type { Peer } from "../../../src/helper/channel.ts";
import type { VoiceHelper, VoiceHelperEvents } from "../../../src/voice/helper.ts";
import { PAIR_PATH, SOCKET_PATH, SOCKET_PROTOCOL } from "../../../src/voice/phone.ts";
import type { CallMedia } from "../call.ts";
import { pageFiles } from "../page-files.ts";
import { addressesOf, certificateFor } from "./certificate.ts";
import type { Socket } from "./phone.ts";
import { Phones } from "./phones.ts";
import { openSentLog } from "./sent-log.ts";

const HEADERS = {
	"cache-control": "no-store",
	"content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"referrer-policy": "same-origin",
	"x-content-type-options": "nosniff",
};
const MAX_CONNECTIONS = 16;
/** Room for a whole draft with its history of edits, as base64. */
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
/** A connection that answers nothing for this long is closed, which frees its place among the connections. */
const IDLE_SECONDS = 16;

const status = (code: number) => new Response(null, { status: code, headers: HEADERS });

/** The status with which to refuse a request to the API, if any. */
function refusal({ headers }: Request, secret: string): number | undefined {
	// A page on another site can set neither header. A proxy that rewrites Host puts ours in X-Forwarded-Host.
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
	const phones = new Phones(pi, call, openSentLog(agentDir));

	function answer(request: Request, server: Bun.Server<Socket["data"]>): Response | undefined {
		const { pathname, searchParams } = new URL(request.url, "https://localhost");
		const name = pathname === "/" ? "/index.html" : pathname;
		const file = request.method === "GET" && files.get(name);
		if (file) return new Response(file, { headers: { ...HEADERS, "content-type": Bun.file(name).type } });

		const refused = refusal(request, secret);
		if (refused) return status(refused);
		if (pathname === PAIR_PATH) return status(204);
		if (pathname !== SOCKET_PATH) return status(404);
		if (server.pendingWebSockets >= MAX_CONNECTIONS) return status(503);
		const headers = { "sec-websocket-protocol": SOCKET_PROTOCOL };
		const pageId = searchParams.get("page");
		return pageId && server.upgrade(request, { data: { pageId }, headers }) ? undefined : status(400);
	}

	let server: Bun.Server<Socket["data"]>;
	try {
		server = Bun.serve({
			hostname: host,
			port,
			tls,
			development: false,
			maxRequestBodySize: 1024,
			fetch: answer,
			websocket: {
				maxPayloadLength: MAX_MESSAGE_BYTES,
				idleTimeout: IDLE_SECONDS,
				// The default drops messages in silence. A page that reconnects gets the whole state again.
				closeOnBackpressureLimit: true,
				open: (socket) => phones.connected(socket),
				message: (socket, message) => phones.receive(socket, message),
				close: (socket, code) => phones.disconnected(socket, code),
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
		phones,
		links: addresses.map(
			(address) => `https://${isIPv6(address) ? `[${address}]` : address}:${server.port}/#${secret}`,
		),
		stop: (reason: string) => phones.close(reason).finally(() => void server.stop(true)),
	};
}
