/** Registers voice's command, keys and renderer. All else loads on first use. */
import { Text } from "@earendil-works/pi-tui";
import { isRealtimeVoicePromptReport, REALTIME_VOICE_PROMPT_CHANNEL } from "../../src/api/realtime-voice.ts";
import { explainError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { lazy } from "../../src/common/values.ts";
import { ACTIONS, SPOKEN_ENTRY, type SpokenTurn } from "../../src/voice/names.ts";
import type { Host } from "../host/host.ts";
import { bindKeys } from "./keys.ts";
import type { BackgroundCommands } from "./remote/server.ts";
import type { Voice } from "./voice.ts";

/** Says that GipPity stopped with the last session. It waits here, because Pi clears the screen between sessions. */
let noteForNextSession: string | undefined;

export function registerVoice(host: Host, commands?: BackgroundCommands): void {
	const { pi } = host;
	/** The announcements that other extensions have reported as active, by id. Each new call speaks them. */
	const announcements = new Map<string, string>();
	let loaded: Voice | undefined;
	const voice = lazy(async () => {
		loaded = (await import("./voice.ts")).createVoice(host, announcements, commands);
		return loaded;
	});
	const use = (work: (voice: Voice) => unknown) =>
		voice()
			.then(work)
			.catch((error) => host.tell(explainError(error), "error"));

	host.addCommand({
		name: "voice",
		description: "Calls, dictation and the phone remote",
		actions: ACTIONS,
		async run(words, ctx) {
			const done = use((voice) => voice.run(words.join(" "), ctx));
			// Connecting takes seconds, and the terminal takes no other command until this one returns.
			if (ctx.mode !== "tui") await done;
		},
	});
	host.addPanel({
		tab: "voice",
		open: async (ctx) => (await import("./panel.ts")).voicePanel(host, await voice(), ctx),
	});
	// The keys are bound when the session starts, because a project's settings may choose the keys.
	pi.on("session_start", (_event, { mode, ui }) => {
		if (mode === "tui") bindKeys(host, ui, use, () => loaded?.call.isOn() ?? false);
		if (noteForNextSession) host.tell(noteForNextSession, "warning");
		noteForNextSession = undefined;
	});

	pi.registerEntryRenderer<SpokenTurn>(SPOKEN_ENTRY, ({ data }, _options, theme) => {
		const speaker = data?.speaker === "user" ? theme.fg("muted", "You said:") : theme.fg("accent", "Voice:");
		return new Text(`${theme.bold(speaker)} ${inert(String(data?.text))}`, 1, 0);
	});
	pi.events.on(REALTIME_VOICE_PROMPT_CHANNEL, (report) => {
		if (!isRealtimeVoicePromptReport(report)) return;
		if (!report.active) return void announcements.delete(report.id);
		if (announcements.get(report.id) !== report.prompt) loaded?.call.announce(report.prompt);
		announcements.set(report.id, report.prompt);
	});
	// Registered at start-up, because handlers run in order and context management's does the compacting.
	pi.on("session_before_compact", () => loaded?.remote.compactionBegan());
	pi.on("session_shutdown", async (event, { ui }) => {
		noteForNextSession = await loaded?.shutDown(event, ui);
	});
}
