import { chromium } from "playwright-core";
import { available } from "../support/index.ts";

const executablePath = ["chromium", "chromium-browser", "google-chrome"].map((name) => Bun.which(name)).find(Boolean);
export const HAS_BROWSER = available("chromium", executablePath ?? "");

/** Chromium with a file for its microphone, kept off the network. */
export function launchBrowser(microphone, env) {
	return chromium.launch({
		executablePath,
		env,
		ignoreDefaultArgs: ["--mute-audio"],
		chromiumSandbox: process.getuid?.() !== 0,
		args: [
			"--disable-gpu",
			"--disable-quic",
			"--no-first-run",
			"--disable-background-networking",
			"--disable-component-update",
			"--disable-sync",
			"--use-fake-ui-for-media-stream",
			"--use-fake-device-for-media-stream",
			`--use-file-for-fake-audio-capture=${microphone}`,
		],
	});
}
