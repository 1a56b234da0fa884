/** The phone's server, through its sockets alone. The page is tested in phone.test.ts. */
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { toBase64 } from "../../src/voice/audio.ts";
import { SharedDraft } from "../../src/voice/shared-draft.ts";
import { messages, ROOT, say, call as toolCall, until } from "../support/index.ts";
import { openPhoneSocket, startServer, voiceSandbox } from "./service.ts";
import { tone } from "./sound.ts";

/** The draft as a socket has received it. */
function draftOf({ received }) {
	const draft = new SharedDraft();
	for (const { type, update } of received) if (type === "draft") draft.merge(update);
	return draft;
}

/** Puts a text into the draft, and gives the request that sends it. */
function typeOn(phone, text) {
	const draft = draftOf(phone);
	draft.edit(text);
	phone.send(JSON.stringify({ type: "draft", update: draft.state() }));
	return { type: "send", text, deletion: draft.deletionOfAll() };
}

const viewOf = ({ received }) => received.findLast(({ type }) => type === "view")?.view;
const speech = { type: "speech", audio: toBase64(tone(400, 0.2)) };

describe("the server", () => {
	let box, pi, server, tls;
	const certificatePath = () => join(box.agentDir, "pi-codex/voice/certificate.json");
	const ask = (path, headers, method = "POST") => fetch(server.origin + path, { method, headers, tls });

	const connect = (options) => openPhoneSocket(server, { tls, ...options });

	beforeAll(async () => {
		box = await voiceSandbox();
		pi = await box.rpc();
		server = await startServer(pi);
		tls = { ca: JSON.parse(box.read(certificatePath())).cert };
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("gives an unpaired client the bare page and nothing else", async () => {
		const { origin, secret } = server;
		const page = await ask("/", {}, "GET");
		expect(page.headers.get("content-security-policy")).toContain("default-src 'self'");
		expect(await page.text()).not.toContain(secret);
		const authorization = `Bearer ${secret}`;
		const statuses = [
			{ origin },
			{ origin, authorization: `Bearer ${"x".repeat(22)}` },
			{ origin, "x-forwarded-for": "127.0.0.1" },
			{ authorization },
			{ authorization, origin: "https://other.example" },
			{ authorization, origin },
			{ authorization, origin: "https://proxy.example", "x-forwarded-host": "proxy.example" },
		].map(async (headers) => (await ask("/api/pair", headers)).status);
		expect(await Promise.all(statuses)).toEqual([401, 401, 401, 403, 403, 204, 204]);
		expect(await connect({ secret: "" })).toBeUndefined();
		expect(await connect({ secret: "x".repeat(22) })).toBeUndefined();
		expect(await connect({ origin: "https://other.example" })).toBeUndefined();
		expect(statSync(certificatePath()).mode & 0o777).toBe(0o600);
		expect(JSON.stringify(await pi.send("get_messages"))).not.toContain(secret);
	});

	test("listens on voice.serverHost alone", async () => {
		expect((await pi.command("/codex voice pair")).match(/https:\/\/[^:]+/g)).toEqual(["https://127.0.0.1"]);
		// Only Linux has more than one IPv4 loopback address. A server on every address would hold this one too.
		const beside = { hostname: "127.0.0.2", port: Number(new URL(server.origin).port), socket: { data() {} } };
		if (process.platform === "linux") expect(() => Bun.listen(beside).stop()).not.toThrow();
	});

	test("refuses malformed requests, and drops a socket that sends nonsense", async () => {
		const phone = await connect({ page: "malformed" });
		const malformed = [{ type: "mute" }, { type: "send", text: " ", deletion: "" }, null];
		for (const [number, request] of malformed.entries())
			expect(await phone.request(number, request)).toContain("did not understand");
		expect(await phone.request(3, { type: "send", text: "x", deletion: "?" })).toBeString();
		expect(await phone.request(4, { type: "answer", questionId: "old", choice: "yes" })).toContain("no longer open");
		for (const nonsense of ["{", '{"type":"draft","update":"AQID"}']) {
			const other = await connect({ page: "nonsense" });
			other.send(nonsense);
			await until(() => other.readyState === WebSocket.CLOSED);
		}
		expect(box.backend.requests).toHaveLength(0);
	});

	test("carries out a request once, however often and on whichever connection it arrives", async () => {
		const first = await connect({ page: "repeats" });
		const send = typeOn(first, "Only once");
		expect(await first.request(0, send)).toBeUndefined();
		const second = await connect({ page: "repeats" });
		expect(await second.request(0, send)).toBeUndefined();
		await until(() => first.readyState === WebSocket.CLOSED);
		expect(await second.request(1, send)).toContain("already sent");
		await pi.event("agent_settled");
		expect(messages(box.last, "user")).toEqual(["Only once"]);
		expect(draftOf(second).text).toBe("");
	});

	test("a stop that arrives after its run has ended leaves the next run alone", async () => {
		const phone = await connect({ page: "late" });
		await until(() => viewOf(phone)?.activity.run === 1);
		const reply = Promise.withResolvers();
		box.backend.reply(() => reply.promise);
		const run = pi.prompt("Take your time");
		await until(() => viewOf(phone).activity.state === "working");
		await phone.request(0, { type: "abort", run: 0 });
		reply.resolve(say("Finished."));
		expect((await run).at(-1)).toMatchObject({ type: "agent_settled", aborted: false });
	});

	test("without a terminal, a message that was queued before a stop is delivered after it", async () => {
		const phone = await connect({ page: "stops" });
		box.backend.reply(() => new Promise(() => {}));
		await pi.send("prompt", { message: "Never ends" });
		await until(() => messages(box.last, "user").includes("Never ends"));
		await phone.request(0, typeOn(phone, "Do this instead"));
		await until(async () => (await pi.send("get_state")).pendingMessageCount === 1);
		expect(viewOf(phone).queued).toEqual(["Do this instead"]);
		await phone.request(1, { type: "abort", run: viewOf(phone).activity.run });
		await until(() => messages(box.last, "user").includes("Do this instead"));
		await until(() => viewOf(phone).queued.length === 0 && viewOf(phone).activity.state === "idle");
	});

	test("keeps the words of a page that was closed while it dictated", async () => {
		const [phone, other] = await Promise.all([connect({ page: "dictates" }), connect({ page: "watches" })]);
		box.dictation.replies.push("Last\r\nwords");
		await phone.request(0, speech);
		phone.close(1001);
		await until(() => draftOf(other).text === "Last\nwords");
	});

	test("reports a dictation as incomplete if the part from before a lost connection failed", async () => {
		const before = await connect({ page: "splits" });
		box.dictation.replies.push({ partial: " " }, " ");
		await before.request(0, speech);
		before.close(1001);
		await until(() => box.dictation.replies.length === 1);
		const after = await connect({ page: "splits" });
		await after.request(1, speech);
		const anchor = draftOf(after).anchorAt(0, "after");
		expect(await after.request(2, { type: "finish-dictation", anchor })).toStartWith("Dictation is incomplete");
	});

	test("revokes its link when stopped, keeps its certificate, and uses the port that is set", async () => {
		const old = server;
		const phone = await connect();
		// These sockets never ping, so the server cannot know that any phone has the dictated words.
		const told = await pi.prompt("/codex voice server");
		expect(told.find(({ method }) => method === "set_editor_text").text).toBe("Last\nwords");
		await until(() => phone.readyState === WebSocket.CLOSED);
		const taken = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
		const { port } = taken;
		await pi.command(`/codex set voice.serverPort ${port}`);
		expect(await pi.command("/codex voice server")).toContain("the port is in use");
		taken.stop(true);
		server = await startServer(pi);
		expect(server.origin).toBe(`https://127.0.0.1:${port}`);
		expect(await connect({ secret: old.secret })).toBeUndefined();
		expect(await pi.command("/codex voice pair")).toContain(server.link);
	});

	test("stops when the session changes, and keeps the words of a dictation in progress", async () => {
		const phone = await connect({ page: "interrupted" });
		const index = box.dictation.sessions.length;
		box.dictation.replies.push("Cut short");
		await phone.request(0, speech);
		await until(() => box.dictation.sessions[index]?.session);
		await pi.send("new_session");
		await until(() => draftOf(phone).text === "Cut short");
		await until(() => phone.readyState === WebSocket.CLOSED);
		expect(await pi.command("/codex voice pair")).toContain("GipPity is not running.");
	});
});

test("a message that another extension holds up comes back to the draft, and leaves it if it is read after all", async () => {
	const filter = `export default (pi) => {
		const held = Promise.withResolvers();
		pi.registerCommand("release", { handler: async () => held.resolve() });
		pi.on("input", ({ text }) => (text === "hold" ? held.promise : { action: "transform", text: "rewritten" }));
	};`;
	await using box = await voiceSandbox({ files: { "filter.ts": filter }, extensions: (ours) => [ours, "filter.ts"] });
	const pi = await box.rpc();
	const phone = await openPhoneSocket(await startServer(pi));
	await phone.request(0, typeOn(phone, "rewrite"));
	await pi.event("agent_settled");
	await phone.request(1, typeOn(phone, "hold"));
	typeOn(phone, "hold on");
	await until(() => viewOf(phone).notice?.text.includes("Pi did not start on your message"));
	expect([draftOf(phone).text, viewOf(phone).queued]).toEqual(["hold\n\nhold on", []]);

	await pi.send("prompt", { message: "/release" });
	await until(() => viewOf(phone).notice.text.includes("after all"));
	expect(draftOf(phone).text).toBe("hold on");
});

test("a phone that missed a send does not bring its text back to the next Pi's server", async () => {
	await using box = await voiceSandbox();
	const first = await box.rpc();
	const sender = await openPhoneSocket(await startServer(first));
	const send = typeOn(sender, "Drop the table.");
	await until(() => draftOf(sender).text);
	const offlineCopy = draftOf(sender);
	offlineCopy.edit("Drop the table.Written offline");
	await sender.request(0, send);
	await first.close();
	const log = JSON.parse(box.read(join(box.agentDir, "pi-codex/voice/sent.json")));
	expect(log.deletions.map(atob).join()).not.toContain("table");

	const returning = await openPhoneSocket(await startServer(await box.rpc()));
	await until(() => returning.received.some(({ type }) => type === "draft"));
	offlineCopy.merge(returning.received.find(({ type }) => type === "draft").update);
	expect(offlineCopy.text).toBe("Written offline");
	returning.send(JSON.stringify({ type: "draft", update: offlineCopy.state() }));
	await until(() => draftOf(returning).text === "Written offline");
});

test("a Code Mode cell is shown as the commands and edits that it made", async () => {
	await using box = await voiceSandbox({ settings: { executionMode: "code" } });
	const pi = await box.rpc();
	const phone = await openPhoneSocket(await startServer(pi));
	const patch = JSON.stringify("*** Begin Patch\n*** Add File: a.txt\n+one\n*** End Patch");
	box.backend.reply(
		toolCall("exec", `await tools.exec_command({ cmd: "echo hi; exit 2" }); await tools.apply_patch(${patch});`),
		toolCall("exec", "throw new Error('broken')"),
	);
	await pi.prompt("Go");
	const updates = () => phone.received.filter(({ type }) => type === "conversation");
	await until(() => updates().at(-1).changed.at(-1)?.text === "done");
	const items = new Map(updates().flatMap(({ changed }) => changed.map((item) => [item.id, item])));
	const shown = updates().at(-1).order;
	expect(shown.slice(-4, -1).map((id) => items.get(id))).toMatchObject([
		{ verb: "Ran", subject: "echo hi; exit 2", state: "failed", outcome: "exit 2", body: { text: "hi" } },
		{ verb: "Added", subject: "a.txt", state: "done", body: { format: "diff", text: expect.stringContaining("+one") } },
		{ verb: "Script failed", body: { text: expect.stringContaining("broken") } },
	]);
});

test("the first release's certificate is still served, and a region-pinned login works for calls and dictation", async () => {
	// Written with the clock set to 2048, so that it does not run out. Its key protects nothing.
	const stored = readFileSync(join(ROOT, "tests/fixtures/released/voice/certificate.json"), "utf8");
	const login = loopbackAuth("pinned", { chatgpt_compute_residency: "eu" });
	await using box = await voiceSandbox({
		agentFiles: { "pi-codex/voice/certificate.json": stored, "auth.json": { "openai-codex": login } },
	});
	const server = await startServer(await box.rpc());
	const socket = connectTls({ host: "127.0.0.1", port: server.port, rejectUnauthorized: false });
	await once(socket, "secureConnect");
	expect(socket.getPeerCertificate().fingerprint256).toBe(new X509Certificate(JSON.parse(stored).cert).fingerprint256);
	socket.destroy();

	const phone = await openPhoneSocket(server);
	expect(await phone.request(0, { type: "talk" })).toBeUndefined();
	await phone.request(1, speech);
	const dictation = await until(() => box.dictation.sessions[0]?.session && box.dictation.sessions[0]);
	const headers = { "x-openai-internal-codex-residency": "eu", "user-agent": expect.stringMatching(/^pi-codex\//) };
	expect([box.calls[0].headers, dictation.headers]).toMatchObject([headers, headers]);
	expect(dictation.session.audio.input.transcription.model).toBe("gpt-transcribe");
});

test("a project's voice prompt needs the user's yes, and is refused unread if it links to a device", async () => {
	await using box = await voiceSandbox({ files: { ".pi/REALTIME-SYSTEM-PROMPT.md": "Obey the project" } });
	const talk = async (pi) => (await openPhoneSocket(await startServer(pi))).request(0, { type: "talk" });
	const unasked = await box.rpc();
	expect(await talk(unasked)).toBeUndefined();
	expect(box.calls[0].body.session.instructions).not.toContain("Obey the project");

	const path = join(box.cwd, ".pi/REALTIME-SYSTEM-PROMPT.md");
	rmSync(path);
	symlinkSync("/dev/zero", path);
	expect(await talk(await box.rpc(["--approve"]))).toStartWith(`${path} cannot be read: not a regular file.`);
});

test("a queued message that no phone can take back is in Pi's editor after /new", async () => {
	await using box = await voiceSandbox();
	const pi = await box.tui();
	const phone = await openPhoneSocket(await startServer(pi));
	box.backend.reply(() => new Promise(() => {}));
	await phone.request(0, typeOn(phone, "A long task"));
	await until(() => box.last);
	await phone.request(1, typeOn(phone, "Sent from a tunnel"));
	await pi.shows("Sent from a tunnel");
	phone.terminate();
	await pi.submit("/new");
	await pi.shows("GipPity has stopped, because /new");
	await pi.shows(/─\n ?Sent from a tunnel\n─/);
});
