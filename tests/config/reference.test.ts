import { expect, test } from "bun:test";
import { SETTINGS_PAGE, settingsPage } from "../../scripts/settings-reference.ts";

test("the settings page matches the schema", async () => {
	const page = await Bun.file(SETTINGS_PAGE).text();
	// The formatter pads the tables.
	const unpadded = (text) => text.replace(/ *\| */g, "|").replace(/-{3,}/g, "---");
	expect(unpadded(page)).toBe(unpadded(settingsPage(page)));
});
