import { until } from "../support/index.ts";

const CANONICAL_MODE = process.platform === "darwin" ? 0x100 : 0x2;

/** Types once the screen takes keys, which is just after it is first drawn, and waits for what should follow. */
export async function press(screen, keys, expected?) {
	await until(() => (screen.process.terminal.localFlags & CANONICAL_MODE) === 0);
	screen.type(keys);
	return expected && screen.shows(expected);
}
