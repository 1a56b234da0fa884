import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { CallMedia } from "../../native/voice/call.ts";
import { reportRealtimeVoicePrompt } from "../../src/api/realtime-voice.ts";
import { readEvent, writeEvents } from "../../src/voice/call-events.ts";
import { framer, loudness, resampler } from "../../src/voice/pcm.ts";
import { Player } from "../../src/voice/player.ts";
import { speakableLength } from "../../src/voice/progress.ts";
import { reorderer } from "../../src/voice/reorder.ts";
import { insertWords, withoutParagraph } from "../../src/voice/text-edits.ts";
import { until } from "../support/index.ts";
import { ServiceCall } from "./service.ts";
import { secondsOf, tone } from "./sound.ts";

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 8, numRuns: 100 });
const sine = (hertz, rate) =>
	Float32Array.from({ length: rate }, (_, at) => 0.5 * Math.sin((2 * Math.PI * hertz * at) / rate));

describe("events", () => {
	test("text is cut into events of at most 500 bytes that join to the same text", async () => {
		await check(fc.string({ unit: "binary", maxLength: 900, size: "max" }), (text) => {
			const pieces = writeEvents({ channel: "speakable", text }).map((json) => JSON.parse(json).content[0].text);
			expect(pieces.join("")).toBe(text);
			expect(pieces.every((piece) => piece.isWellFormed() && Buffer.byteLength(piece) <= 500)).toBe(true);
		});
	});

	test("a known event of the wrong shape is ignored", async () => {
		const type = fc.constantFrom("turn.done", "delegation.created", "input_transcript.added");
		await check(
			type,
			fc.jsonValue(),
			(type, value) => readEvent(JSON.stringify({ type, item: value, turn: value })) === undefined,
		);
	});
});

describe("packets", () => {
	test("swapped with a neighbour or repeated come out once and in order, also across the wrap", async () => {
		await check(fc.integer({ min: 65_500, max: 65_535 }), fc.array(fc.boolean(), { minLength: 30 }), (first, swaps) => {
			const arrivals = [0, ...swaps.flatMap((swap, at) => (swap ? [2, 1, 2] : [1, 2]).map((step) => 2 * at + step))];
			const reorder = reorderer();
			const due = arrivals.flatMap((index) => reorder((first + index) & 0xffff, index));
			expect(due).toEqual(Array.from({ length: 2 * swaps.length + 1 }, (_, index) => index));
		});
	});

	test("that are lost are concealed, unless the stream broke or restarted", () => {
		const reorder = reorderer();
		const due = [1000, 1002, 1003, 1004, 1001, 1050, 1051, 1052, 7, 8].flatMap((sequence) =>
			reorder(sequence, sequence),
		);
		expect(due).toEqual([1000, undefined, 1002, 1003, 1004, 1050, 1051, 1052, 7, 8]);
	});
});

describe("audio", () => {
	test.each([16_000, 44_100, 48_000])("at %d Hz keeps its pitch, level and length", (rate) => {
		const frames = framer(rate)(sine(1000, rate));
		expect(frames).toHaveLength(50);
		expect(frames.slice(1).every((frame) => secondsOf(frame, 1000) > 0)).toBe(true);
		expect(loudness(frames[25])).toBeCloseTo(0.5 / Math.SQRT2, 2);
	});

	test("above the new rate's range is removed, not folded down", () => {
		expect(loudness(framer(48_000)(sine(18_000, 48_000))[25])).toBeLessThan(0.002);
	});

	test("is resampled alike however it is cut into blocks", async () => {
		const input = sine(700, 44_100).subarray(0, 2000);
		await check(fc.nat(2000), fc.constantFrom(24_000, 48_000), (cut, rate) => {
			const resample = resampler(44_100, rate);
			const pieces = [...resample(input.subarray(0, cut)), ...resample(input.subarray(cut))];
			expect(pieces).toEqual([...resampler(44_100, rate)(input)]);
		});
	});

	const contextAt = (currentTime, starts = []) => ({
		sampleRate: 24_000,
		currentTime,
		createBuffer: (_channels, length) => ({ getChannelData: () => new Float32Array(length) }),
		createBufferSource: () => ({ connect() {}, start: (time) => starts.push(Math.round(time * 1000)) }),
	});

	test("is foreseen exactly as it goes out, however unevenly it arrives", () => {
		check(fc.array(fc.tuple(fc.integer({ min: 0, max: 70 }), fc.boolean()), { size: "medium" }), (steps) => {
			const starts = [];
			const context = contextAt(0, starts);
			const player = new Player(context, undefined, 0.04);
			const word = tone(400, 0.02);
			const foreseen = [];
			let now = 0;
			for (const [wait, speaks] of [...steps, [3000, false]]) {
				now += wait;
				context.currentTime = now / 1000;
				for (const frame of player.upcomingFrames()) foreseen.push(...frame);
				if (speaks) player.play(word);
			}
			const played = new Int16Array(Math.floor((now + 40) / 20) * 480);
			for (const start of starts) played.set(word, start * 24);
			expect(Int16Array.from(foreseen)).toEqual(played);
		});
	});

	test("in a burst is played end to end, without its pauses", () => {
		const starts = [];
		const context = contextAt(1, starts);
		const player = new Player(context, undefined, 0.05);
		const [word, pause] = [tone(400, 0.02), new Int16Array(480)];
		for (const frame of [word, word, pause, pause, word]) player.play(frame);
		expect(starts).toEqual([1050, 1070, 1090]);
	});

	test("that comes before the speaker is ready is played once it is", async () => {
		const [call, service] = [new CallMedia({ notify() {} }), new ServiceCall()];
		const played = [];
		let ready = false;
		call.take({ kind: "computer", play: (frame) => ready && played.push(frame) > 0, flush() {}, release() {} });
		service.play(tone(500, 0.2));
		const offer = new Request("http://127.0.0.1/", {
			method: "POST",
			body: JSON.stringify({ sdp: await call.offer(true) }),
		});
		await call.connect(await (await service.answer(offer)).text());
		await service.listen(0.4);
		ready = true;
		await until(() => played.filter((frame) => secondsOf(frame, 500)).length >= 8);
		call.hangUp();
		await service.close();
	});
});

test.each([
	["One. Two", 0, ""],
	["One. Two. Three", 0, "One. Two. "],
	["1. First\n2. Second", 0, ""],
	["One. Two. Three. Four", 10, ""],
	["One. Two. Three.\n\nFour", 10, "Three.\n\n"],
	["One. Two. ```\na\n\nb", 10, ""],
])("of %p, after %d characters, %p is spoken as progress", (text, spoken, expected) => {
	expect(text.slice(spoken, speakableLength(text, spoken))).toBe(expected);
});

test("dictated words keep the draft around them", () => {
	expect(insertWords("Fix it.", "", "now", 6)).toBe("Fix it now.");
	expect(insertWords("ab", "", "x", 1)).toBe("a x b");
	expect(insertWords("So: fix the, please", "fix the", "fix the $& build")).toBe("So: fix the $& build, please");
	expect(insertWords("edited", "fix the", "fix the build")).toBe("edited fix the build");
});

test("a message is taken out of a text only where it stands by itself", () => {
	const texts = ["go", "go\n\nlater", "do not go\n\ngo\n\n later", "first\n\ngo", "go on"];
	expect(texts.map((text) => withoutParagraph(text, "go"))).toEqual([
		"",
		"later",
		"do not go\n\n later",
		"first",
		undefined,
	]);
});

test("a malformed announcement is refused", () => {
	const report = (fields) => () =>
		reportRealtimeVoicePrompt({ events: { emit() {} } }, { id: "a", active: true, prompt: "b", ...fields });
	expect(report({})).not.toThrow();
	for (const fields of [{ id: "" }, { id: "x".repeat(161) }, { prompt: "é".repeat(4097) }, { active: 1 }])
		expect(report(fields)).toThrow("A voice prompt needs");
});
