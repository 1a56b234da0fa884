import { errorMessage } from "../../src/common/errors.ts";
import { type Helper, startHelper } from "../../src/helper/start.ts";
import { type AudioSetup, DEFAULT_DEVICE, PICK_REMEDY } from "../../src/voice/devices.ts";
import type { AudioInUse, Hub, HubEvents } from "../../src/voice/hub.ts";
import type { Host } from "../host/host.ts";

export interface Hold {
	hub: Helper<Hub>;
	release(): void;
}

/** `lost` runs if the process ends before the release. */
export type HoldHub = (lost: (cause: string) => void) => Hold;

export function hubHolder(host: Host, events: () => HubEvents): HoldHub {
	let running: { hub: Helper<Hub>; holders: Set<{ lost(cause: string): void }> } | undefined;

	function start(): NonNullable<typeof running> {
		const hub = startHelper<Hub, HubEvents>(host.helperCommand(), "voice", { handlers: events() });
		const started: typeof running = { hub, holders: new Set() };
		void hub.ended.then((cause) => {
			if (running === started) running = undefined;
			for (const holder of started.holders) holder.lost(errorMessage(cause));
		});
		return started;
	}

	return (lost) => {
		running ??= start();
		const { hub, holders } = running;
		const holder = { lost };
		holders.add(holder);
		return {
			hub,
			release() {
				if (!holders.delete(holder) || holders.size > 0) return;
				if (running?.hub === hub) running = undefined;
				hub.process.removeAllListeners("message");
				hub.stop();
			},
		};
	};
}

export function audioSetup(host: Host): AudioSetup {
	const { inputDevice, outputDevice } = host.settings().voice;
	return { command: host.helperCommand(), inputDevice, outputDevice };
}

/** Names the devices, the first time that voice is used. */
export function introduceDevices(host: Host, { input }: AudioInUse): void {
	const { audioSetupCompleted, outputDevice } = host.settings().voice;
	const ctx = host.context();
	if (audioSetupCompleted || !input || !ctx) return;
	host.tell(`Microphone: ${input}. Speaker: ${outputDevice || DEFAULT_DEVICE}. ${PICK_REMEDY}`);
	// With a file that cannot be written, the note only comes again.
	host.saveSettings({ "voice.audioSetupCompleted": true }, ctx).catch(() => {});
}
