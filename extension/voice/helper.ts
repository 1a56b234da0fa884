/** The voice helper process, which calls, dictations and the remote share. It runs while any of them has a lease. */
import { errorMessage } from "../../src/common/errors.ts";
import { type Helper, startHelper } from "../../src/helper/start.ts";
import { type AudioSetup, DEFAULT_DEVICE, PICK_REMEDY } from "../../src/voice/devices.ts";
import type { AudioInUse, VoiceHelper, VoiceHelperEvents } from "../../src/voice/helper.ts";
import type { Host } from "../host/host.ts";

export interface HelperLease {
	helper: Helper<VoiceHelper>;
	release(): void;
}

/** Starts the helper unless it is running. `lost` runs if the process ends before the lease is released. */
export type LeaseHelper = (lost: (cause: string) => void) => HelperLease;

export function shareHelper(host: Host, events: () => VoiceHelperEvents): LeaseHelper {
	let running: { helper: Helper<VoiceHelper>; leases: Set<{ lost(cause: string): void }> } | undefined;

	function start(): NonNullable<typeof running> {
		const helper = startHelper<VoiceHelper, VoiceHelperEvents>(host.helperCommand(), "voice", { handlers: events() });
		const started: typeof running = { helper, leases: new Set() };
		void helper.ended.then((cause) => {
			if (running === started) running = undefined;
			for (const lease of started.leases) lease.lost(errorMessage(cause));
		});
		return started;
	}

	return (lost) => {
		running ??= start();
		const { helper, leases } = running;
		const lease = { lost };
		leases.add(lease);
		return {
			helper,
			release() {
				if (!leases.delete(lease) || leases.size > 0) return;
				if (running?.helper === helper) running = undefined;
				helper.process.removeAllListeners("message");
				helper.stop();
			},
		};
	};
}

export function audioSetup(host: Host): AudioSetup {
	const { inputDevice, outputDevice } = host.settings().voice;
	return { command: host.helperCommand(), inputDevice, outputDevice };
}

/** Tells the user which devices are in use and how to change them, the first time that voice is used. */
export function nameDevicesOnFirstUse(host: Host, { input }: AudioInUse): void {
	const { audioSetupCompleted, outputDevice } = host.settings().voice;
	const ctx = host.context();
	if (audioSetupCompleted || !input || !ctx) return;
	host.tell(`Microphone: ${input}. Speaker: ${outputDevice || DEFAULT_DEVICE}. ${PICK_REMEDY}`);
	// If the settings cannot be saved, the only harm is that this note is shown again.
	host.saveSettings({ "voice.audioSetupCompleted": true }, ctx).catch(() => {});
}
