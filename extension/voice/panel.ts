/** What the Voice tab of `/codex` shows under its settings. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { explainError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { promptPaths } from "../../src/voice/prompt.ts";
import type { Host, PanelView } from "../host/host.ts";
import type { Voice } from "./voice.ts";

const LABEL_WIDTH = 11;

export function voicePanel(host: Host, voice: Voice, ctx: ExtensionCommandContext): PanelView {
	const paths = promptPaths(host.agentDir, ctx.cwd);
	const ignored = existsSync(paths.project) && !host.projectAllows("voicePrompt", ctx);
	const facts = () => [
		["Now", voice.status() || "off"],
		["Prompt", paths.user],
		["Project", `${paths.project}${ignored ? " (not allowed)" : ""}`],
		["Template", paths.template],
		["Changelog", paths.changelog],
	];
	const action = (label: string, help: string, work: () => unknown) => ({
		label,
		help,
		leaves: true,
		run: () => void (async () => work())().catch((error) => host.tell(explainError(error), "error")),
	});
	const serving = voice.remote.isOn();

	return {
		lines: (width) =>
			facts().flatMap(([label = "", value = ""]) =>
				wrapTextWithAnsi(inert(value).replace(homedir(), "~"), Math.max(1, width - LABEL_WIDTH)).map(
					(line, at) => ctx.ui.theme.fg("dim", (at === 0 ? label : "").padEnd(LABEL_WIDTH)) + line,
				),
			),
		actions: [
			action(voice.call.isOn() ? "End the call" : "Start a call", "Talk to Pi.", voice.call.toggle),
			action(`${serving ? "Stop" : "Start"} GipPity`, "The remote for phones on your network.", voice.remote.toggle),
			...(serving ? [action("Pair a phone", "Show the QR code and links.", voice.remote.pair)] : []),
		],
	};
}
