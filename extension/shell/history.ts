/** Keeps in the session which commands its history shows as running, and tells the model of those that are gone. */

import { isRecord } from "../../src/common/values.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { lastEntry } from "../host/entries.ts";
import type { Host } from "../host/host.ts";
import { registerNotice } from "../host/render.ts";
import type { LiveSession } from "./sessions.ts";

/** The last one on a branch holds. */
const RUNNING_ENTRY = "pi-codex-shells";
const GONE_MESSAGE = "pi-codex-shells-gone";

type Shown = Pick<LiveSession, "id" | "command">;

export type History = ReturnType<typeof trackHistory>;

export function trackHistory(host: Host, live: () => LiveSession[]) {
	const { pi } = host;
	let shown: Shown[] | undefined;

	function read(): Shown[] {
		if (shown) return shown;
		const entry = lastEntry(host.context()?.sessionManager.getBranch() ?? [], RUNNING_ENTRY);
		const data = isRecord(entry?.data) ? entry.data : {};
		shown = data.protocol === 1 && Array.isArray(data.running) ? data.running : [];
		return shown;
	}

	function save(running: Shown[]): void {
		if (running.length === read().length || !host.context()) return;
		shown = running;
		pi.appendEntry(RUNNING_ENTRY, { protocol: 1, running });
	}

	registerNotice(pi, GONE_MESSAGE, "Background shells ended");
	pi.on("session_tree", () => {
		shown = undefined;
	});
	pi.on("before_agent_start", () => {
		const gone = read().filter(({ id }) => !live().some((session) => session.id === id));
		if (gone.length === 0) return;
		const names = gone.map(({ id, command }) => `${id} (${JSON.stringify(command)})`);
		const content = `No longer running: session ${names.join(", ")}. Pi ends its commands when it quits, reloads or changes session, so the work may be unfinished.`;
		// Sent ahead of the prompt, as the entry is, so that a fork at the prompt has both.
		pi.sendMessage(asDeveloperMessage({ customType: GONE_MESSAGE, content, display: true }), { triggerTurn: false });
		save(read().filter((session) => !gone.includes(session)));
	});

	return {
		add: ({ id, command }: Shown) => save([...read(), { id, command: command.slice(0, 200).toWellFormed() }]),
		/** The model has learnt of its end. */
		remove: (id: number) => save(read().filter((session) => session.id !== id)),
	};
}
