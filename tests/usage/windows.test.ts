import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { advanceWindows, trackedLimit } from "../../src/usage/windows.ts";
import { DAY } from "./sessions.ts";

/** The windows, in days, after readings of `[day, percent, day of the reset, day of a redemption]`. */
function windowsAfter(...readings) {
	let windows = [];
	for (const [at, usedPercent, reset, redeemed = -99] of readings) {
		const limit = { seconds: 604_800, usedPercent, resetAt: reset * DAY, observedAt: at * DAY };
		windows = advanceWindows(windows, limit, redeemed * DAY);
	}
	return windows.map(({ start, end, resetAt, source }) => `${start / DAY}..${(end ?? resetAt) / DAY} ${source}`);
}

const FIRST = [10, 40, 14];
const ASSUMED = "0..7 session-history";

test.each([
	[
		"a prediction that wobbles",
		[
			[11, 45, 14.001],
			[12, 50, 14],
		],
		["7..14 inferred"],
	],
	["a reset that moves later", [[11, 45, 15]], ["7..15 inferred"]],
	["a reset that moves by more than a window", [[11, 45, 19]], ["7..19 inferred"]],
	["a reset that moves earlier", [[11, 45, 12]], ["7..12 inferred"]],
	["the scheduled reset", [[15, 2, 21]], ["7..14 inferred", "14..21 inferred"]],
	["idle weeks, which stay a gap", [[40, 2, 46]], ["7..14 inferred", "39..46 inferred"]],
	["an early reset", [[12, 1, 18]], ["7..11 inferred", "11..18 inferred"]],
	["an early reset that is noticed late", [[13, 70, 18]], ["7..11 inferred", "11..18 inferred"]],
	[
		"an early reset that is taken back",
		[
			[11, 0, 18],
			[11.5, 41, 14],
		],
		["7..14 inferred"],
	],
	[
		"flipping to and fro",
		[
			[11, 0, 18],
			[11.5, 41, 14],
			[12, 3, 18],
			[12.5, 42, 14],
		],
		["7..14 inferred"],
	],
	[
		"an unused window that slides",
		[
			[15, 0, 22],
			[16, 0, 23],
			[17, 4, 23.5],
		],
		["7..14 inferred", "15..23.5 inferred"],
	],
	[
		"a stale reading",
		[
			[15, 2, 21],
			[13, 90, 14],
			[16, 90, 14],
		],
		["7..14 inferred", "14..21 inferred"],
	],
	[
		"a reset credit",
		[
			[12, 0, 19, 11],
			[13, 9, 19, 11],
		],
		["7..11 inferred", "11..19 manual"],
	],
	["a reset credit that keeps the date", [[12, 0, 14, 11]], ["7..11 inferred", "11..14 manual"]],
])("%s makes no phantom window", (_, readings, expected) => {
	expect(windowsAfter(FIRST, ...readings)).toEqual([ASSUMED, ...expected]);
});

test("the tracked limit is chosen by length", () => {
	const tracked = (...days) => trackedLimit(days.map((each) => ({ seconds: each * 86_400 })))?.seconds / 86_400;
	expect([tracked(7, 0.2), tracked(0.2, 7), tracked(30, 7), tracked(0.2, 30), tracked(0.2)]).toEqual([
		7,
		7,
		7,
		30,
		Number.NaN,
	]);
});

test("whatever is read, windows never overlap and only the last is open", async () => {
	const reading = fc.tuple(fc.nat(5 * DAY), fc.nat(100), fc.nat(9 * DAY), fc.boolean());
	await fc.assert(
		fc.property(fc.array(reading, { minLength: 1 }), (readings) => {
			let [windows, at] = [[], 100 * DAY];
			for (const [step, usedPercent, ahead, redeemed] of readings) {
				at += step;
				const limit = { seconds: 604_800, usedPercent, resetAt: at + ahead, observedAt: at };
				windows = advanceWindows(windows, limit, redeemed ? at - step / 2 : 0);
				expect(advanceWindows(windows, limit)).toEqual(windows);
			}
			expect(windows.at(-1).end).toBeUndefined();
			for (const [index, { start, end }] of windows.slice(0, -1).entries()) {
				expect(end).toBeGreaterThanOrEqual(start);
				expect(windows[index + 1].start).toBeGreaterThanOrEqual(end);
			}
		}),
		{ seed: 6, numRuns: 500 },
	);
});
