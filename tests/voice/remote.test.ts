import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { binary, messages, say, call as toolCall, until } from "../support/index.ts";
import { HAS_BROWSER, launchBrowser } from "./browser.ts";
import { startServer, voiceSandbox } from "./service.ts";
import { HAS_SOUND, secondsOf, soundServer, tone } from "./sound.ts";

describe("the server", () => {
	let box, pi, server, tls;
	const certificatePath = () => join(box.agentDir, "pi-codex/voice/certificate.json");
	const ask = (path, headers, method = "POST") => fetch(server.origin + path, { method, headers, tls });

	/** Resolves to an open socket with what it has received, or to undefined if it is refused. */
	function connect(secret, origin = server.origin) {
		const protocols = ["gippity.1", ...(secret ? [secret] : [])];
		const socket = new WebSocket(`${server.origin.replace("https", "wss")}/api/socket`, {
			protocols,
			headers: { origin },
			tls,
		});
		const received = [];
		socket.onmessage = ({ data }) => received.push(JSON.parse(data));
		return new Promise((resolve) => {
			socket.onopen = () => resolve(Object.assign(socket, { received }));
			socket.onclose = () => resolve(undefined);
		});
	}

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
		expect(await connect()).toBeUndefined();
		expect(await connect("x".repeat(22))).toBeUndefined();
		expect(await connect(secret, "https://other.example")).toBeUndefined();
		expect(statSync(certificatePath()).mode & 0o777).toBe(0o600);
		expect(JSON.stringify(await pi.send("get_messages"))).not.toContain(secret);
	});

	test("listens on voice.serverHost alone", async () => {
		expect((await pi.command("/codex voice pair")).match(/https:\/\/[^:]+/g)).toEqual(["https://127.0.0.1"]);
		// Only Linux has more than one IPv4 loopback address. A server on every address would hold this one too.
		const beside = { hostname: "127.0.0.2", port: Number(new URL(server.origin).port), socket: { data() {} } };
		if (process.platform === "linux") expect(() => Bun.listen(beside).stop()).not.toThrow();
	});

	test("answers a malformed message with an error, and keeps the words of a phone that left", async () => {
		const phone = await connect(server.secret);
		for (const message of ["{", '{"type":"prompt","text":" "}', '{"type":"mute"}']) phone.send(message);
		await until(() => phone.received.filter(({ type }) => type === "error").length === 3);
		phone.send('{"type":"dictate"}');
		for (let frame = 0; frame < 10; frame++) phone.send(tone(400, 0.02));
		await until(() => box.dictation.sessions[0]?.frames.length === 2);
		const other = await connect(server.secret);
		phone.close();
		await until(() => other.received.some(({ type, text }) => type === "draft" && text === "part0"));
	});

	test("revokes its link when stopped, keeps its certificate, and uses the port that is set", async () => {
		const old = server;
		const phone = await connect(old.secret);
		await pi.command("/codex voice server");
		await until(() => phone.readyState === WebSocket.CLOSED);
		const taken = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
		const { port } = taken;
		await pi.command(`/codex set voice.serverPort ${port}`);
		expect(await pi.command("/codex voice server")).toContain("the port is in use");
		taken.stop(true);
		server = await startServer(pi);
		expect(server.origin).toBe(`https://127.0.0.1:${port}`);
		expect(await connect(old.secret)).toBeUndefined();
		expect(await pi.command("/codex voice pair")).toContain(server.link);
	});

	test("stops when the session changes", async () => {
		const phone = await connect(server.secret);
		await pi.send("new_session");
		await until(() => phone.readyState === WebSocket.CLOSED);
		expect(await pi.command("/codex voice pair")).toContain("GipPity is not running.");
	});
});

describe.if(HAS_BROWSER && HAS_SOUND)("the page on a phone", () => {
	let sound, box, pi, server, browser, page;
	const problems = [];
	const button = (name, on = page) => on.getByRole("button", { name, exact: true });
	const sees = (text, on = page) => on.getByText(text).first().waitFor();
	const draftBecomes = (text, on = page) => until(async () => (await on.inputValue("#draft")) === text);
	const microphoneBecomes = (open, on = page) =>
		until(async () => (await on.evaluate(() => streams.some(({ active }) => active))) === open);
	/** Set PI_CODEX_TEST_SHOTS to a folder to look at the page. */
	const shoot = (name, on = page) =>
		process.env.PI_CODEX_TEST_SHOTS && on.screenshot({ path: join(process.env.PI_CODEX_TEST_SHOTS, `${name}.png`) });

	async function newPhone(url) {
		const phone = await browser.newPage({
			viewport: { width: 390, height: 760 },
			isMobile: true,
			ignoreHTTPSErrors: true,
		});
		phone.on("pageerror", (error) => problems.push(error.message));
		await phone.addInitScript(() => {
			const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
			window.streams = [];
			navigator.mediaDevices.getUserMedia = async (wanted) => streams[streams.push(await open(wanted)) - 1];
		});
		await phone.goto(url);
		return phone;
	}

	async function dictate() {
		const index = box.dictation.sessions.length;
		await button("Dictate").click();
		await until(() => Bun.sleep(100).then(() => secondsOf(box.dictation.sessions[index]?.heard() ?? []) > 0.3));
		await shoot("dictating");
		await button("Dictate").click();
	}

	beforeAll(async () => {
		sound = await soundServer();
		const settings = { tools: { customRustBinariesDir: dirname(await binary()) } };
		box = await voiceSandbox({
			env: sound.env,
			settings,
			piSettings: { theme: "light" },
		});
		const microphone = join(box.root, "speech.wav");
		await Bun.$`espeak-ng -w ${microphone} "Please look at the failing test and fix whatever is wrong with it"`;
		[pi, browser] = await Promise.all([box.rpc(), launchBrowser(microphone, { ...box.env })]);
		server = await startServer(pi);
	});
	afterAll(async () => {
		await browser?.close();
		await box?.[Symbol.asyncDispose]();
		await sound[Symbol.asyncDispose]();
		expect(problems).toEqual([]);
	});

	test("pairs by its link, takes Pi's theme and can be installed", async () => {
		page = await newPhone(server.origin);
		await sees("Pair this device");
		await shoot("unpaired");
		await page.getByLabel("Pairing link").fill(server.link);
		await sees("Ready");
		await page.reload();
		await sees("Ready");
		await shoot("empty");
		expect(await page.getAttribute("html", "data-appearance")).toBe("light");
		const manifest = await page.evaluate(() => fetch("manifest.webmanifest").then((answer) => answer.json()));
		expect(manifest).toMatchObject({ display: "standalone", icons: [{ sizes: "512x512" }] });
	});

	test("dictates, retries, edits, sends, and shows the reply as text", async () => {
		box.dictation.replies.push({ partial: "Fix the" }, "Fix the failing test");
		await dictate();
		await draftBecomes("Fix the");
		await microphoneBecomes(false);
		await shoot("failed");
		await page.reload();
		await button("Retry").click();
		await draftBecomes("Fix the failing test");
		await page.fill("#draft", "Fix the failing test, please");

		const reply = Promise.withResolvers();
		box.backend.reply([say("Let me look."), toolCall("exec_command", { cmd: "true" })], () => reply.promise);
		await button("Send").click();
		await sees("Working");
		await draftBecomes("");
		const text = "Fixed. The parser dropped <img src=x> and <b>bold</b> tags.\n\n```\n<b>\n```\nAll 42 tests pass now.";
		reply.resolve(say(text));
		await sees("<b>bold</b>");
		expect(messages(box.last, "user")).toEqual(["Fix the failing test, please"]);
		expect(await page.locator("#lines p").allTextContents()).toEqual(["Fix the failing test, please", text]);
		expect(await page.locator("#lines :is(b, img)").count()).toBe(0);
	});

	test("stops a run", async () => {
		box.backend.reply(() => new Promise(() => {}));
		await page.fill("#draft", "Now rewrite everything");
		await button("Send").click();
		await until(() => messages(box.last, "user").length === 2);
		await shoot("working");
		await button("Stop").click();
		await sees("Stopped.");
	});

	test("one call moves from the computer to a phone, to another, and back", async () => {
		await pi.command("/codex voice realtime");
		const call = await box.call();
		await button("Move call here").click();
		await until(async () => (await sound.openMicrophones()) === 0);
		await call.hears();
		using recorded = sound.record();
		call.play(tone(700, 3));
		await recorded.holds("spk", 700);
		call.turn("user", "How did it go?");
		call.turn("assistant", "It is fixed, and all the tests pass.");
		await sees("all the tests pass");
		await shoot("call");
		await button("Mute").click();
		await microphoneBecomes(false);
		await button("Unmute").click();
		call.frames = [];
		await call.hears();
		await button("Mute").click();
		await button("Unmute").waitFor();

		const other = await newPhone(server.link);
		await button("Move call here", other).click();
		await button("Move call here").waitFor();
		await sees("Muted", other);
		await microphoneBecomes(false, other);
		await other.fill("#draft", "Shared draft");
		await draftBecomes("Shared draft");
		await other.close();
		expect(await pi.command("/codex voice realtime")).toContain("call live, muted");
		expect(await sound.openMicrophones()).toBe(0);
		await button("Unmute").click();
		await until(async () => (await sound.openMicrophones()) === 1);
		expect(box.calls).toHaveLength(1);
		await button("End").click();
		await until(async () => (await sound.openMicrophones()) === 0);
	});

	test("a phone starts a call by itself, which ends with the server", async () => {
		await button("Talk to Pi").click();
		await (await box.call(1)).hears();
		expect(await sound.openMicrophones()).toBe(0);
		await pi.command("/codex set voice.inputDevice Gone");
		expect(await pi.command("/codex voice realtime")).toContain('"Gone" is not connected');
		expect(await pi.command("/codex voice")).toContain("call live on phone");
		await pi.command(`/codex set voice.serverPort ${new URL(server.origin).port}`);
		expect(await pi.command("/codex voice server")).toContain("Voice: off.");
		await startServer(pi);
		await sees("Pair this device");
	});
});
