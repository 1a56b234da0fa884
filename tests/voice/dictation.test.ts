import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { openSocket } from "../../src/transport/websocket.ts";
import { Dictation } from "../../src/voice/dictation.ts";
import { KEYS, messages, until } from "../support/index.ts";
import { transcriber, voiceSandbox } from "./service.ts";
import { HAS_SOUND, secondsOf, soundServer, tone } from "./sound.ts";

/** A letter with Ctrl+Alt in the Kitty protocol: 1 is a press, 2 a repeat, 3 a release. */
const kitty = (letter, event = 1, modifiers = 7) => `\x1b[${letter.charCodeAt(0)};${modifiers}:${event}u`;

describe.if(HAS_SOUND)("in Pi", () => {
	let sound;
	beforeAll(async () => {
		sound = await soundServer();
	});
	afterAll(() => sound[Symbol.asyncDispose]());

	/** Makes a sound until the transcriber has heard it in its session with this number. */
	const speak = (box, index) => sound.humUntil(() => box.dictation.sessions[index]?.heard());

	test("push to dictate fills the editor, and a failure can be retried", async () => {
		await using box = await voiceSandbox({ env: sound.env });
		const tui = await box.tui([], { kitty: true });
		expect(await sound.openMicrophones()).toBe(0);
		box.dictation.replies.push("fix the \x1b[31mbuild");
		tui.type("Please");
		tui.type(kitty("d"));
		await tui.shows("dictation listening");
		tui.type(kitty("d", 2));
		await speak(box, 0);
		tui.type(kitty("d", 3, 1));
		await tui.shows("Please fix the build");
		await until(async () => (await sound.openMicrophones()) === 0);
		expect(box.backend.requests).toHaveLength(0);
		expect(box.dictation.sessions[0]).toMatchObject({
			headers: { authorization: expect.stringMatching(/^Bearer ./), "chatgpt-account-id": "loopback-account" },
			session: { type: "transcription", audio: { input: { format: { rate: 24_000 }, turn_detection: null } } },
		});
		tui.type(` now${KEYS.enter}`);
		await until(() => box.last);
		expect(messages(box.last, "user")).toEqual(["Please fix the build now"]);

		box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth("renewed") } });
		box.dictation.replies.push({ partial: "then run" }, "then run the tests");
		tui.type(kitty("d"));
		await speak(box, 1);
		tui.type(kitty("d", 3));
		expect(await tui.shows("/codex voice retry")).toMatch(/^ ?then run$/m);
		expect(box.dictation.sessions[1].headers["chatgpt-account-id"]).toBe("renewed");
		tui.type(KEYS.ctrlC);
		tui.type(`/codex voice retry${KEYS.enter}`);
		await tui.shows("then run the tests");
		expect(box.dictation.sessions[2].heard()).toEqual(box.dictation.sessions[1].heard());
	});

	test("without key releases the key toggles, and the other shortcuts work too", async () => {
		await using box = await voiceSandbox({ env: sound.env });
		const tui = await box.tui();
		tui.type("sent by alt+enter");
		await tui.shows("sent by alt+enter");
		tui.type("\x1b\r");
		await until(() => box.last);

		tui.type("\x1b\x04");
		await speak(box, 0);
		// A press within 0.6 seconds of the last counts as the key repeating. A second of recording is past that.
		await until(() => box.dictation.sessions[0].heard().length > 24_000);
		tui.type("\x1b\x04");
		await tui.shows("part0");

		tui.type("\x1b\0");
		await tui.shows("call live");
		(await box.call()).turn("assistant", "Hello \x1b[2Jthere");
		await tui.shows("Voice: Hello there");
		tui.type("\x1b\r");
		await tui.shows("call live, muted");
		tui.type("\x1b\0");
		await tui.hides("call live");
		tui.type("\x1b\x07");
		expect(await tui.shows(/https:\/\/127\.0\.0\.1:\d+\/#/)).toContain("█");
		tui.type("\x1b\x07");
		await tui.shows("links no longer work");
	});

	test("toggle mode outlasts the release, and every shortcut can be moved", async () => {
		const voice = {
			dictationShortcutMode: "toggle",
			dictationShortcut: "Ctrl+Alt+1",
			realtimeShortcut: "ctrl+alt+2",
			muteShortcut: "ctrl+alt+3",
			serverShortcut: "ctrl+alt+4",
		};
		await using box = await voiceSandbox({ env: sound.env, files: { ".pi/pi-codex-conversion.json": { voice } } });
		const tui = await box.tui(["--approve"], { kitty: true });
		tui.type(kitty("2") + kitty("2", 2) + kitty("2", 3));
		await tui.shows("call live");
		tui.type(kitty("1") + kitty("1", 3));
		await speak(box, 0);
		const call = await box.call();
		call.frames = [];
		await sound.play(tone(440, 0.5));
		expect(secondsOf(call.heard)).toBe(0);
		tui.type(kitty("1") + kitty("3") + kitty("4"));
		await tui.shows("call live, muted, GipPity on");
		await tui.shows("part0");
		tui.type(KEYS.ctrlC);
		await tui.submit("/codex voice");
		await tui.shows(/Changelog +~\S+REALTIME/);
	});

	test.each([
		["", "Dictation needs OpenAI's own service"],
		["wss://transcriber.invalid/", "PI_CODEX_DICTATION_URL is not a loopback URL"],
	])("the login goes to no other service (%p)", async (url, refusal) => {
		await using box = await voiceSandbox({ env: { ...sound.env, PI_CODEX_DICTATION_URL: url } });
		expect(await (await box.rpc()).command("/codex voice dictation")).toContain(refusal);
	});
});

describe("a recording", () => {
	const [loud, quiet] = [tone(400, 0.02), new Int16Array(480)];
	const connectTo = (service) => async () => (await openSocket(service.url)).socket;

	test("of ten minutes arrives whole and in order, though a part fails on the way", async () => {
		using service = transcriber();
		service.replies.push({ partial: "lost" });
		const troubles = [];
		const dictation = new Dictation(connectTo(service), (cause, fatal) => troubles.push([cause, fatal]));
		for (let minute = 0; minute < 10; minute++) {
			for (let frame = 0; frame < 3000; frame++) dictation.hear(frame < 2980 ? loud : quiet);
			await until(() => service.sessions[minute]?.frames.length === 600 && troubles.length > 0);
		}
		expect(await dictation.transcribe()).toEqual({
			text: "part10 part1 part2 part3 part4 part5 part6 part7 part8 part9",
		});
		expect(service.sessions[10].heard().length).toBe(60 * 24_000);
		expect(troubles).toEqual([["The transcription service closed the connection (1011).", false]]);
	});

	const refusal = (type, message) => JSON.stringify({ type, error: { message } });
	const failed = "conversation.item.input_audio_transcription.failed";
	test.each([
		["with an error", (socket) => socket.send(refusal("error", "Nope"))],
		["by closing the socket", (socket) => socket.close(1008)],
		["only at the commit", (socket, type) => type.endsWith("commit") && socket.send(refusal(failed, "Nope"))],
	])("goes to the older model, whole, when the new one is refused %s", async (_how, refuse) => {
		using service = transcriber();
		service.refusals.set("gpt-transcribe", refuse);
		const dictation = new Dictation(connectTo(service), () => expect.unreachable());
		for (let frame = 0; frame < 50; frame++) dictation.hear(loud);
		expect(await dictation.transcribe()).toEqual({ text: "part1" });
		expect(service.sessions.map(({ session }) => session.audio.input.transcription.model)).toEqual([
			"gpt-transcribe",
			"gpt-4o-mini-transcribe",
		]);
		expect(service.sessions[1].heard().length).toBe(24_000);
	});

	test("that both models refuse gives both reasons", async () => {
		using service = transcriber();
		service.refusals.set("gpt-transcribe", (socket) => socket.send(refusal("error", "Not on your plan.")));
		service.refusals.set("gpt-4o-mini-transcribe", (socket) => socket.send(refusal("error", "Retired.")));
		const dictation = new Dictation(connectTo(service), () => {});
		for (let frame = 0; frame < 10; frame++) dictation.hear(loud);
		expect(await dictation.transcribe()).toEqual({ text: "", error: "Not on your plan. Retired." });
	});

	test("too short to commit gives no text and no error", async () => {
		using service = transcriber();
		const dictation = new Dictation(connectTo(service), () => {});
		dictation.hear(loud);
		expect(await dictation.transcribe()).toEqual({ text: "" });
	});
});
