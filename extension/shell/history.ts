/** Keeps in the session which commands its history shows as running, and tells the model of those that are gone. */

import { isRecord } from "../../src/common/values.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { lastEntry } from "../host/entries.ts";
import type { Host } from "../host/host.ts";
import { labelOf } from "./label.ts";
import { GONE_MESSAGE, type GoneDetails } from "./notices.ts";
import type { LiveSession } from "./sessions.ts";

/** Lists the running commands. Only the last such entry on a branch counts. */
const RUNNING_ENTRY = "pi-codex-shells";

type RecordedCommand = Pick<LiveSession, "id" | "command">;

export type History = ReturnType<typeof trackHistory>;

export function trackHistory(host: Host, live: () => LiveSession[]) {
	const { pi } = host;
	let recorded: RecordedCommand[] | undefined;

	function read(): RecordedCommand[] {
		if (recorded) return recorded;
		const entry = lastEntry(host.context()?.sessionManager.getBranch() ?? [], RUNNING_ENTRY);
		const data = isRecord(entry?.data) ? entry.data : {};
		recorded = data.protocol === 1 && Array.isArray(data.running) ? data.running : [];
		return recorded;
	}

	function save(running: RecordedCommand[]): void {
		if (running.length === read().length || !host.context()) return;
		recorded = running;
		pi.appendEntry(RUNNING_ENTRY, { protocol: 1, running });
	}

	pi.on("session_tree", () => {
		recorded = undefined;
	});
	pi.on("before_agent_start", () => {
		const gone = read().filter(({ id }) => !live().some((session) => session.id === id));
		if (gone.length === 0) return;
		const names = gone.map(({ id, command }) => `${id} (${JSON.stringify(command)})`);
		const content = `No longer running: session ${names.join(", ")}. Pi ends its commands when it quits, reloads or changes session, so the work may be unfinished.`;
		const details: GoneDetails = { commands: gone.map(({ command }) => command) };
		// Sent ahead of the prompt, as the entry is, so that a fork at the prompt has both.
		pi.sendMessage(asDeveloperMessage({ customType: GONE_MESSAGE, content, display: true, details }), {
			triggerTurn: false,
		});
		save(read().filter((session) => !gone.includes(session)));
	});

	return {
		add: ({ id, command }: RecordedCommand) => save([...read(), { id, command: labelOf(command) }]),
		/** Call it once the model has been told that the command ended. */
		remove: (id: number) => save(read().filter((session) => session.id !== id)),
	};
}
