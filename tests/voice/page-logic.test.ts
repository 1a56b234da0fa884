/** The parts of the phone's page that need no browser. */
import { expect, test } from "bun:test";
import { colord } from "colord";
import * as fc from "fast-check";
import { paletteOf } from "../../native/voice/page/theme.ts";
import { THEME_COLORS } from "../../src/voice/phone.ts";
import { SharedDraft } from "../../src/voice/shared-draft.ts";

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 20, numRuns: 200 });
/** The emoji share their first or their second UTF-16 unit. */
const text = fc.string({ unit: fc.constantFrom("a", "b", " ", "\n", "👍", "👎", "🡍", "é"), maxLength: 12 });

test("every edit of a draft reaches another copy exactly, also between emoji", async () => {
	await check(fc.array(text), (versions) => {
		const [draft, other] = [new SharedDraft(), new SharedDraft()];
		draft.onUpdate((update) => other.merge(update));
		for (const version of versions) {
			draft.edit(version);
			expect([draft.text, other.text]).toEqual([version, version]);
		}
	});
});

test("sending removes the text that the sender saw, once, and nothing that was typed meanwhile", async () => {
	await check(text, text, fc.nat(), (seen, typed, position) => {
		fc.pre(seen !== "");
		const [sender, server] = [new SharedDraft(), new SharedDraft()];
		sender.edit(seen);
		server.merge(sender.state());
		const start = [...seen].slice(0, position % (seen.length + 1)).join("").length;
		server.edit(seen.slice(0, start) + typed + seen.slice(start), { start, end: seen.length - start });

		const deletion = sender.deletionOfAll();
		expect(server.textRemovedBy(deletion)).toBe(seen);
		server.merge(deletion);
		expect([server.text, server.textRemovedBy(deletion)]).toEqual([typed, ""]);
	});
});

test("whatever Pi's theme, every text colour has a contrast of 4.5 on every background", async () => {
	const color = fc.noBias(fc.nat(0xffffff)).map((value) => `#${value.toString(16).padStart(6, "0")}`);
	const colors = fc.dictionary(fc.constantFrom(...THEME_COLORS), fc.oneof(color, fc.constantFrom("", "#000", "#fff")));
	await check(fc.constantFrom("light", "dark"), colors, (appearance, colors) => {
		const { page, surface, userMessageBg, ...foregrounds } = paletteOf({ appearance, colors });
		const contrasts = Object.values(foregrounds).flatMap((foreground) =>
			[page, surface, userMessageBg].map((background) => colord(foreground).contrast(background)),
		);
		expect(contrasts).toHaveLength(18);
		expect(Math.min(...contrasts)).toBeGreaterThanOrEqual(4.5);
	});
});
