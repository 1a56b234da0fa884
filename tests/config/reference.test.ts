import { expect, test } from "bun:test";
import { SETTINGS_PAGE, settingsPage } from "../../scripts/settings-reference.ts";

test("the settings page matches the schema", async () => {
	const page = await Bun.file(SETTINGS_PAGE).text();
	expect(page).toBe(settingsPage(page));
});
