/** Context management. This only subscribes: what a plain session never needs loads on first use. */
import { explainError } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";
import { CONTEXT_REPLACED, createEnv } from "./env.ts";
import { registerNotes } from "./notes.ts";
import { registerRenderers } from "./render.ts";
import { registerRequests } from "./requests.ts";
import { registerSharing } from "./sharing.ts";

export function registerContext(host: Host, transport: Transport, shells: Shells): void {
	const { pi } = host;
	const env = createEnv(host, transport, shells);
	registerRequests(env);
	registerRenderers(pi);
	const activeWindows = registerNotes(env, registerSharing(env));

	/** Pi goes on with its own summary when a hook throws, and that would build on a checkpoint's placeholder. */
	async function orCancel<T>(outcome: string, signal: AbortSignal, work: () => Promise<T>) {
		try {
			return await work();
		} catch (error) {
			if (!signal.aborted) host.tell(`${outcome}: ${explainError(error)}`, "error");
			return { cancel: true };
		}
	}

	pi.on("session_before_compact", (event, ctx) =>
		orCancel("Compaction failed, and the context is unchanged", event.signal, async () => {
			const decided = await (await activeWindows())?.beforeCompact(event, ctx);
			return decided ?? (await import("./compaction.ts")).beforeCompact(env, event, ctx);
		}),
	);
	pi.on("session_compact", async (_event, ctx) => {
		if (!(await activeWindows())?.afterCompact()) (await import("./briefing.ts")).afterCompact(env, ctx);
		pi.events.emit(CONTEXT_REPLACED, {});
	});
	pi.on("session_before_tree", (event, ctx) => {
		if (!event.preparation.userWantsSummary) return undefined;
		return orCancel("The handoff note was not saved, so the jump is cancelled", event.signal, async () =>
			(await import("./handoff.ts")).beforeSummarisedJump(env, event, ctx),
		);
	});
}
