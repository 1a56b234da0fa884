import { afterAll, afterEach, beforeAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { loudness } from "../../src/voice/pcm.ts";
import { messages, ROOT, RUNTIMES, say, think, call as toolCall, until } from "../support/index.ts";
import { voiceSandbox } from "./service.ts";
import { HAS_SOUND, RATE, secondsOf, soundServer, speech, tone } from "./sound.ts";

const ANNOUNCER = `
import { reportRealtimeVoicePrompt } from ${JSON.stringify(join(ROOT, "src/api/realtime-voice.ts"))};
export default (pi) => pi.registerCommand("announce", { handler(line) {
	const [id, ...states] = line.split(" ");
	for (const state of states) reportRealtimeVoicePrompt(pi, { id, active: state === "on", prompt: "Announce " + id });
} });`;

let sound;
beforeAll(async () => {
	if (HAS_SOUND) sound = await soundServer();
});
afterAll(() => sound?.[Symbol.asyncDispose]());

const microphonesBecome = (count) => until(async () => (await sound.openMicrophones()) === count);

describe.if(HAS_SOUND).each(RUNTIMES)("a call from Pi on %s", (runtime) => {
	test("carries sound both ways and a task there and back, whatever the model", async () => {
		await using box = await voiceSandbox({ runtime, env: sound.env, model: "other/plain" });
		const pi = await box.rpc();
		expect(await pi.command("/codex voice realtime")).toBe("Voice: call live.");
		const call = await box.call();
		expect(call.url).toEndWith("/realtime/calls?intent=quicksilver&architecture=avas");
		expect(call.headers).toMatchObject({
			authorization: expect.stringMatching(/^Bearer ./),
			"chatgpt-account-id": "loopback-account",
			"openai-alpha": "quicksilver=v2",
			originator: "pi",
			"x-session-id": (await pi.send("get_state")).sessionId,
		});
		expect(call.body.session).toEqual({
			model: "gpt-live-1.1-codex",
			instructions: expect.stringMatching(/^# Who you are/),
			audio: { output: { voice: "cove" } },
			delegation: { type: "client", ack_filler: true },
		});
		expect(new Set(call.body.sdp.match(/(?<=candidate:.* udp \d+ )\S+/gi))).toEqual(new Set(["127.0.0.1"]));
		expect(await call.told("Greet")).toMatchObject({ type: "session.context.append", channel: "speakable" });

		void sound.play(await speech("Please run the tests and tell me what fails"));
		await call.hears();
		using recorded = sound.record();
		call.play(tone(700, 2));
		await recorded.holds("spk", 700);

		box.backend.reply(say("All green."));
		call.delegate("task-1", "Run the tests");
		expect(await call.told("All green.")).toEqual({
			type: "delegation.context.append",
			delegation_item_id: "task-1",
			channel: "speakable",
			content: [{ type: "input_text", text: "All green." }],
		});
		expect(messages(box.last, "user").at(-1)).toBe("Run the tests");

		expect(await pi.command("/codex voice stop")).toBe("Voice: off.");
		await microphonesBecome(0);
		await until(() => call.channel.readyState === "closed");
	});
});

describe.if(HAS_SOUND)("during a call", () => {
	let box, pi, call;
	const next = async () => {
		call = await box.call(box.calls.indexOf(call) + 1);
	};
	const everything = () => JSON.stringify(box.last.input);
	const settled = () => until(async () => !(await pi.send("get_state")).isStreaming);

	beforeAll(async () => {
		const files = { "announcer.ts": ANNOUNCER, ".pi/REALTIME-SYSTEM-PROMPT.md": "Untrusted addition" };
		box = await voiceSandbox({ env: sound.env, files, extensions: (ours) => [ours, "announcer.ts"] });
		pi = await box.rpc(["--no-approve"]);
		box.backend.reply([say("Looking."), toolCall("exec_command", { cmd: "echo tool-$((6*7))" })], say("It is Friday."));
		await pi.prompt("Which day is it?");
		await pi.prompt("/announce ongoing on");
		await pi.prompt("/announce over on off");
		box.backend.reply(say("They asked about the day."));
		await pi.command("/codex voice realtime");
		await next();
	});
	afterEach(() => settled());
	afterAll(() => box[Symbol.asyncDispose]());

	test("the voice starts from a summary of prompts and final answers", () => {
		expect(box.last.body).toMatchObject({ model: "gpt-6-luna", reasoning: { effort: "high" } });
		expect(messages(box.last, "user")).toEqual([
			"<transcript>\nUser: Which day is it?\n\nPi: It is Friday.\n</transcript>",
		]);
		const content = [{ type: "input_text", text: expect.stringContaining("They asked about the day.") }];
		expect(call.body.session.initial_items).toEqual([{ type: "message", role: "developer", content }]);
		expect(call.body.session.instructions).not.toContain("Untrusted");
	});

	test("announcements are spoken once, and only while they hold", async () => {
		await call.told("Announce ongoing");
		await pi.prompt("/announce ongoing on");
		await pi.prompt("/announce now on off");
		await call.told("Announce now");
		const said = call.events.map((event) => event.content[0].text).filter((text) => text.startsWith("Announce"));
		expect(said).toEqual(["Announce ongoing", "Announce now"]);
	});

	test("chat starts no turn, and goes along with the next task, which runs once", async () => {
		const before = box.backend.requests.length;
		call.send("something.new");
		call.channel.send("not json");
		call.turn("user", "I dislike the name foo");
		call.turn("assistant", "Shall I change it?");
		box.backend.reply([think("Weighing names"), say("Renamed.")]);
		call.delegate("rename", "Rename it");
		call.delegate("rename", "Rename it");
		await call.told("Renamed.");
		await settled();
		expect(box.backend.requests.length).toBe(before + 1);
		expect(everything()).toContain("User: I dislike the name foo\\nVoice: Shall I change it?");
		expect(messages(box.last, "developer").join()).toContain('<realtime_voice_session state="active">');
		expect((await call.told("Weighing names")).channel).toBe("speakable");
	});

	test("a second task steers the first, and progress is spoken meanwhile", async () => {
		const release = Promise.withResolvers();
		const before = box.backend.requests.length;
		const work = [say("Building now."), toolCall("exec_command", { cmd: "true" })];
		box.backend.reply(() => release.promise.then(() => work), say("Built for ARM."));
		call.delegate("build", "Build it");
		await until(() => box.backend.requests.length > before);
		call.delegate("steer", "Make that ARM");
		await until(async () => (await pi.send("get_state")).pendingMessageCount > 0);
		release.resolve();
		expect((await call.told("Building now.")).type).toBe("session.context.append");
		expect((await call.told("Built for ARM.")).delegation_item_id).toBe("steer");
		expect(messages(box.last, "user").slice(-2)).toEqual(["Build it", "Make that ARM"]);
	});

	test("a slow answer is spoken as it is written, and only its rest answers the task", async () => {
		box.backend.reply({
			items: [say("I looked. Two tests fail. Both are timeouts.")],
			async deliver(events, channel) {
				const cut = events.findIndex(({ type }) => type === "response.output_item.done");
				channel.write(events.slice(0, cut).map(channel.frame));
				await call.told("I looked.");
				channel.write(events.slice(cut).map(channel.frame));
				channel.end();
			},
		});
		call.delegate("streamed", "Look");
		await call.told("timeouts");
		expect(call.events.slice(-2).map((event) => [event.delegation_item_id, event.content[0].text])).toEqual([
			[undefined, "I looked. Two tests fail."],
			["streamed", "Both are timeouts."],
		]);
	});

	test("typed prompts are mirrored, and failures and oversized tasks are answered", async () => {
		await pi.prompt("typed by hand");
		expect((await call.told("typed by hand")).channel).toBe("commentary");
		box.backend.reply({ status: 400, error: { message: "No such luck" } });
		call.delegate("failing", "Try something");
		expect((await call.told("No such luck")).delegation_item_id).toBe("failing");
		call.delegate("huge", "x".repeat(33_000));
		expect((await call.told("over 32 KiB")).delegation_item_id).toBe("huge");
	});

	test("talking over a reply silences the rest of it, but not the next", async () => {
		using recorded = sound.record();
		call.send("output_transcript.added", { item: { id: "a", text: "So" } });
		call.send("input_transcript.added", { item: { id: "b", text: "Wait" } });
		call.delegate("barrier", "Wait");
		await until(() => messages(box.last, "user").at(-1) === "Wait");
		call.play(tone(500, 0.6));
		await call.listen(1.2);
		call.turn("user", "Wait");
		call.send("turn.created", { turn: { id: "c", role: "assistant" } });
		call.play(tone(900, 1.5));
		await recorded.holds("spk", 900);
		call.turn("assistant", "So, yes?");
		expect(secondsOf(recorded("spk"), 500)).toBe(0);
	});

	test("the call follows a new default speaker", async () => {
		using recorded = sound.record();
		await sound.setDefaults("mic", "spk2");
		call.play(tone(600, 2));
		await recorded.holds("spk2", 600);
		await sound.setDefaults();
	});

	test("a dropped call resumes still muted, and says what finished meanwhile", async () => {
		expect(await pi.command("/codex voice mute")).toBe("Voice: call live, muted.");
		await microphonesBecome(0);
		const [answer, gate] = [Promise.withResolvers(), Promise.withResolvers()];
		box.backend.reply(() => answer.promise);
		call.delegate("slow", "Take your time");
		call.send("input_transcript.added", { item: { id: "d", text: "And one more th" } });
		await until(() => messages(box.last, "user").at(-1) === "Take your time");
		box.gates.push(() => gate.promise);
		call.drop();
		await until(() => box.gates.length === 0);
		answer.resolve(say("Finished meanwhile."));
		await settled();
		gate.resolve();
		await next();
		expect((await call.told("Finished meanwhile.")).type).toBe("session.context.append");
		expect(call.body.session.initial_items.at(-1).content[0].text).toBe("And one more th");
		call.delegate("slow", "Take your time");

		void sound.play(tone(440, 1));
		expect(secondsOf(await call.listen(1))).toBe(0);
		expect(await sound.openMicrophones()).toBe(0);
		expect(await pi.command("/codex voice mute")).toBe("Voice: call live.");
		await sound.humUntil(() => call.heard);
		expect(messages(box.last, "user").filter((text) => text === "Take your time")).toHaveLength(1);
		expect(call.events).toHaveLength(1);
	});

	test("a failed summary after compaction leaves the call as it was", async () => {
		const count = box.calls.length;
		box.backend.fallback = ({ body }) =>
			body.model === "gpt-6-luna" ? { status: 400, error: { message: "No summary" } } : say("Compacted.");
		await pi.send("compact");
		await pi.event((event) => event.message?.startsWith?.("The call keeps its earlier context"));
		expect(box.calls).toHaveLength(count);
		expect(call.channel.readyState).toBe("open");
	});

	test("so does a refused replacement, and what was held for it is said", async () => {
		await pi.prompt("something to compact");
		const gate = Promise.withResolvers();
		box.backend.fallback = () => say("Summarised.");
		box.gates.push(() => gate.promise);
		await pi.send("compact");
		await until(() => box.gates.length === 0);
		await pi.prompt("/announce held on off");
		gate.resolve(new Response("Busy", { status: 503 }));
		await call.told("Announce held");
		await pi.event((event) => event.message?.endsWith?.("(503): Busy"));
	});

	test("compaction holds a task back, then refreshes the call, still muted", async () => {
		await pi.prompt("more to compact");
		await pi.command("/codex voice mute");
		const compacted = Promise.withResolvers();
		box.backend.fallback = ({ body }) => say(body.model === "gpt-6-luna" ? "A fresh summary." : "Held task done.");
		const before = box.backend.requests.length;
		box.backend.reply(() => compacted.promise);
		const compaction = pi.send("compact");
		await until(() => box.backend.requests.length > before);
		call.delegate("held", "A task during compaction");
		await call.listen(0.3);
		compacted.resolve(say("Compacted."));
		await compaction;
		await next();
		expect(call.body.session.initial_items[0].content[0].text).toContain("A fresh summary.");
		await until(() => JSON.stringify(box.calls.map(({ events }) => events)).includes("Held task done."));
		const asked = box.backend.requests.findLast(({ body }) => body.model !== "gpt-6-luna");
		expect(messages(asked, "user").filter((text) => text === "A task during compaction")).toHaveLength(1);
		expect(await pi.command("/codex voice")).toContain("call live, muted");
	});

	test("an error ends the call, and what was said last reaches the agent without a turn", async () => {
		const before = box.backend.requests.length;
		call.turn("user", "Remember the milk");
		call.send("error", { error: { message: "Session expired" } });
		await pi.event((event) => event.message === "The call has ended. Session expired");
		await microphonesBecome(0);
		expect(box.backend.requests.length).toBe(before);
		await pi.prompt("anything else?");
		expect(everything()).toContain("User: Remember the milk");
	});
});

describe.if(HAS_SOUND)("call settings", () => {
	test("each one changes the call, also in Voice only mode", async () => {
		await using box = await voiceSandbox({
			env: sound.env,
			settings: { voiceFeaturesOnly: true },
			voice: {
				v3Voice: "maple",
				delegationAcknowledgements: false,
				forwardReasoningSummaries: false,
				autoResumeRealtime: false,
				refreshRealtimeAfterCompaction: false,
				contextModel: { provider: "other", modelId: "plain" },
				contextReasoning: "low",
				inputDevice: "boom MICROPHONE",
				outputDevice: "Desk speaker",
				audioSetupCompleted: false,
			},
			agentFiles: { "REALTIME-SYSTEM-PROMPT.md": "\ufeff<!-- mine -->\r\nBe a pirate.\r\nArr.\r\n" },
			files: { ".pi/REALTIME-SYSTEM-PROMPT.md": "The project is called Kraken." },
		});
		const pi = await box.rpc(["--approve"]);
		await pi.prompt("hello");
		expect(JSON.stringify(box.last.body)).not.toContain("exec_command");
		const told = await pi.command("/codex voice realtime");
		const call = await box.call();
		expect(box.last.body).toMatchObject({ model: "plain", reasoning: { effort: "low" } });
		expect(call.body.session).toMatchObject({
			instructions: "Be a pirate.\nArr.\n\nThe project is called Kraken.",
			audio: { output: { voice: "maple" } },
			delegation: { ack_filler: false },
		});
		expect(box.read(told.match(/predates .* See (\S+)\./)[1])).toContain("## Version 5");
		expect(box.read(join(box.agentDir, "REALTIME-SYSTEM-PROMPT.md"))).toBe(
			"\ufeff<!-- mine -->\r\nBe a pirate.\r\nArr.\r\n",
		);
		expect(told).toContain("Microphone: Boom microphone. Speaker: Desk speaker.");
		await until(() => JSON.parse(box.read(join(box.agentDir, "pi-codex-conversion.json"))).voice.audioSetupCompleted);

		await pi.command("/codex voice mute");
		await microphonesBecome(0);
		await pi.command("/codex voice mute");
		await sound.humUntil(() => call.heard, "mic2");
		using recorded = sound.record();
		call.play(tone(700, 2));
		await recorded.holds("spk2", 700);

		box.backend.reply([think("Private thought"), say("Aye.")]);
		call.delegate("task", "Do it");
		await call.told("Aye.");
		expect(JSON.stringify(call.events)).not.toContain("Private thought");

		await pi.send("compact");
		call.drop();
		await pi.event((event) => event.message === "The call has ended. The service closed the call.");
		expect(box.calls).toHaveLength(1);
		expect(box.backend.requests.filter(({ body }) => body.model === "plain")).toHaveLength(1);
	});

	test("the speaker's sound is taken out of a microphone that hears it", async () => {
		await using box = await voiceSandbox({ env: sound.env, voice: { inputDevice: "pulse:spk-in" } });
		const pi = await box.rpc();
		expect(await pi.command("/codex voice realtime")).toBe("Voice: call live.");
		const call = await box.call();
		const reply = await speech("All tests pass");
		using recorded = sound.record();
		// The canceller learns the room from what is played, and again after each gap that a busy machine leaves.
		await until(async () => {
			const before = recorded("spk").length;
			call.play(reply);
			const back = loudness(await call.listen(reply.length / RATE));
			return back < loudness(recorded("spk").subarray(before)) / 30;
		});
	});

	test("devices that stop are opened again, while a helper that dies ends only the call", async () => {
		await using box = await voiceSandbox({ env: sound.env });
		const pi = await box.rpc();
		await pi.command("/codex voice realtime");
		const childrenOf = async (parent, name) => (await Bun.$`pgrep -P ${parent} -f ${name}`.text()).match(/\d+/g);
		const hub = Number(await childrenOf(pi.process.pid, "helper voice"));
		for (const device of await childrenOf(hub, ".")) process.kill(Number(device), "SIGKILL");
		const call = await box.call();
		call.frames = [];
		await sound.humUntil(() => call.heard);
		using recorded = sound.record();
		call.play(tone(700, 2));
		await recorded.holds("spk", 700);

		process.kill(hub, "SIGKILL");
		await pi.event((event) => event.message?.startsWith?.("The call has ended. The voice helper was ended"));
		await microphonesBecome(0);
		expect(await pi.command("/codex voice realtime")).toBe("Voice: call live.");
	});

	test("a call that cannot start says why and leaves the microphone closed", async () => {
		await using box = await voiceSandbox({ env: sound.env });
		const pi = await box.rpc();
		expect(await pi.command("/codex voice mute")).toContain("There is no call to mute.");
		expect(await pi.command("/codex voice sing")).toContain("one of: realtime, mute");
		box.gates.push(() => new Response("Token expired", { status: 401 }));
		expect(await pi.command("/codex voice realtime")).toMatch(/refused the call \(401\): Token expired\n.*\/login/);
		await pi.command("/codex set voice.inputDevice Gone");
		expect(await pi.command("/codex voice realtime")).toMatch(/"Gone" is not connected.\n.*pi-codex voice devices/);
		await microphonesBecome(0);
		expect(await pi.command("/codex voice")).toContain("Voice: off.");
	});
});
