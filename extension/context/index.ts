/**
 * Context management's wiring; `src/context` explains the design. Each part owns its state and uses only those before
 * it:
 *
 * - `projection/` runs before every request
 * - `compaction/` answers Pi's compactions, and steps in after an overflow
 * - `notes/` has the notes tools and context windows
 *
 * The files beside this one serve all three. Each `index.ts` only subscribes: the rest loads on first use.
 */
import { explainError } from "../../src/common/errors.ts";
import { CONTEXT_REPLACED } from "../../src/context/events.ts";
import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";
import { registerCompaction } from "./compaction/index.ts";
import { createContextHooks } from "./hooks.ts";
import { registerNotes } from "./notes/index.ts";
import { registerProjection } from "./projection/index.ts";

export function registerContext(host: Host, transport: Transport, shells: Shells): void {
	const { pi } = host;
	const hooks = createContextHooks(host);
	const projection = registerProjection({ host, transport, hooks });
	const compactor = registerCompaction({ host, transport, hooks, shells, projection });
	const activeWindows = registerNotes({ host, transport, hooks, compactor });

	/** Pi goes on with its own summary when a hook throws, and that would build on a checkpoint's placeholder. */
	async function cancelOnError<T>(consequence: string, signal: AbortSignal, work: () => Promise<T>) {
		try {
			return await work();
		} catch (error) {
			if (!signal.aborted) host.tell(`${consequence}: ${explainError(error)}`, "error");
			return { cancel: true };
		}
	}

	pi.on("session_before_compact", (event, ctx) =>
		cancelOnError("Compaction failed, and the context is unchanged", event.signal, async () => {
			const decidedByNotes = await (await activeWindows())?.beforeCompact(event, ctx);
			return decidedByNotes ?? (await compactor()).beforeCompact(event, ctx);
		}),
	);
	pi.on("session_compact", async (_event, ctx) => {
		const openedWindow = (await activeWindows())?.afterCompact();
		if (!openedWindow) (await compactor()).afterCompact(ctx);
		pi.events.emit(CONTEXT_REPLACED, {});
	});
	pi.on("session_before_tree", (event, ctx) => {
		if (!event.preparation.userWantsSummary) return undefined;
		return cancelOnError("The handoff note was not saved, so the jump is cancelled", event.signal, async () =>
			(await import("./notes/handoff.ts")).beforeSummarisedJump(host, hooks, event, ctx),
		);
	});
}
