/**
 * Records what each run changes, and registers `/codex diff`, `undo` and `redo` and the offers on `/tree` and `/fork`.
 */
import { explainError } from "../../src/common/errors.ts";
import { lazy } from "../../src/common/values.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { registerRewindNotices } from "./notices.ts";
import { recordRuns } from "./recording.ts";
import type { Rewind } from "./service.ts";
import { watchSessionMoves } from "./session-moves.ts";

export function registerRewind(host: Host, patcher: Patcher): void {
	const rewind = lazy(async (): Promise<Rewind> => (await import("./service.ts")).createRewind(host, patcher));
	const warn = (error: unknown) => host.warnOnce(`Rewind failed: ${explainError(error)}`);

	recordRuns(host, patcher, rewind, warn);
	watchSessionMoves(host, rewind, warn);
	registerRewindNotices(host.pi);
	host.addCommand({
		name: "diff",
		description: "Show what the last run changed, or with session what the whole session did",
		actions: ["session"],
		run: async (words, ctx) => (await import("./diff.ts")).showChanges(await rewind(), words, ctx),
	});
	host.addCommand({
		name: "undo",
		description: "Take back the last patch, or with run all that the last run changed",
		actions: ["run"],
		run: async (words, ctx) => (await import("./undo.ts")).undo(await rewind(), words, ctx),
	});
	host.addCommand({
		name: "redo",
		description: "Reverse the last undo",
		run: async (words, ctx) => (await import("./undo.ts")).redo(await rewind(), words, ctx),
	});
}
