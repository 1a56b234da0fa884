/** What the parts of rewind share once it has loaded: the session's records, and the way to add to them. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { REWIND_ENTRY, type RewindEntry, type RewindEvent } from "../../src/rewind/entries.ts";
import type { History } from "../../src/rewind/history.ts";
import { Recorder } from "../../src/rewind/recorder.ts";
import { RewindRecords } from "../../src/rewind/records.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";

export interface Rewind {
	host: Host;
	draw: Patcher["draw"];
	records: RewindRecords;
	append(event: RewindEvent): void;
	/** The session's history as it is now. */
	history(ctx: ExtensionContext): Promise<History>;
	createRecorder(cwd: string): Recorder;
}

export function createRewind(host: Host, patcher: Patcher): Rewind {
	const undoFolder = patcher.undoFolder();
	const records = new RewindRecords(undoFolder);
	const append = (event: RewindEvent) => host.pi.appendEntry<RewindEntry>(REWIND_ENTRY, { protocol: 1, ...event });
	return {
		host,
		draw: patcher.draw,
		records,
		append,
		async history({ sessionManager, cwd }) {
			const { History } = await import("../../src/rewind/history.ts");
			return new History(sessionManager.getEntries(), cwd, await patcher.workspace(), records);
		},
		createRecorder: (cwd) =>
			new Recorder({
				cwd,
				undoFolder,
				records: records.changes,
				append,
				onUnavailable: (reason) => host.warnOnce(`Rewind is off, because ${reason}. Undo covers only patches.`),
			}),
	};
}
