/** Puts the projection in front of every request, and retries a request whose encrypted state was rejected. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { explainError } from "../../../src/common/errors.ts";
import { isRecord, lazy } from "../../../src/common/values.ts";
import {
	type AgentMessage,
	CHECKPOINT_SUMMARY_ENTRY,
	fieldsOf,
	needsProjection,
} from "../../../src/context/entries.ts";
import { isOverflow, isRejection } from "../../../src/context/failures.ts";
import { repairFreeformCalls } from "../../../src/context/projection/freeform.ts";
import { presentMessages } from "../../../src/context/projection/present.ts";
import { unseal } from "../../../src/context/projection/seal.ts";
import { storageOf } from "../../../src/context/strategy.ts";
import { supports } from "../../../src/profiles/resolve.ts";
import { WINDOW_ID } from "../../../src/transport/headers.ts";
import { createFailedRunHandler } from "../../host/failed-run.ts";
import type { Host } from "../../host/host.ts";
import { notice } from "../../host/render.ts";
import type { Transport } from "../../transport/index.ts";
import type { ContextHooks } from "../hooks.ts";
import { audienceOf } from "./audience.ts";
import type { Projector } from "./projector.ts";

interface Services {
	host: Host;
	transport: Transport;
	hooks: ContextHooks;
}

/** Returns the loader of the projector, for the parts that build requests of their own. */
export function registerProjection({ host, transport, hooks }: Services): () => Promise<Projector> {
	const { pi } = host;
	let loaded: Projector | undefined;
	const projector = lazy(async () => {
		loaded = (await import("./projector.ts")).createProjector(host, hooks);
		return loaded;
	});
	/** Whether the branch may need the whole projection. Most sessions never do, and are spared its cost. */
	let branchNeedsIt = false;
	let hasSealedMessages = false;

	function inspectBranch(_event: unknown, ctx: ExtensionContext): void {
		branchNeedsIt = ctx.sessionManager.getBranch().some(needsProjection);
	}
	pi.on("session_start", inspectBranch);
	pi.on("session_tree", inspectBranch);
	pi.on("session_compact", inspectBranch);
	pi.on("agent_start", () => loaded?.forgetHookResults());

	/** Undefined when Pi's messages can go as they are. */
	async function project(messages: AgentMessage[], ctx: ExtensionContext): Promise<AgentMessage[] | undefined> {
		branchNeedsIt ||= storageOf(host.profile(), host.settings()) !== undefined;
		if (!branchNeedsIt && !messages.some((message) => message.role === "custom")) return undefined;
		const audience = audienceOf(host, ctx, messages);
		hasSealedMessages ||= audience.developerRole === "sealed";
		if (!branchNeedsIt) return presentMessages(messages, audience);
		try {
			return await (await projector()).project(ctx, messages, audience, ctx.signal);
		} catch (error) {
			// Pi would send its own messages after a throw, with a placeholder where the conversation was.
			if (!ctx.signal?.aborted) host.tell(`Nothing was sent. ${explainError(error)}`, "error");
			ctx.abort();
			return messages.slice(0, 1).filter((message) => message.role === "system");
		}
	}

	pi.on("context_with_system", async ({ messages }, ctx) => {
		const projected = hooks.running() ? undefined : await project(messages, ctx);
		const repaired = supports(ctx.model, "supportsOpenAIGrammarTools") && repairFreeformCalls(projected ?? messages);
		const changed = repaired || projected;
		return changed && { messages: changed };
	});

	pi.on("before_provider_request", ({ payload }) => {
		if ((branchNeedsIt || hasSealedMessages) && isRecord(payload) && Array.isArray(payload.input))
			Object.assign(payload, unseal({ ...payload, input: payload.input }, loaded?.checkpoints ?? new Map()));
	});
	transport.use({
		onRequest({ kind, profile, headers, metadata }) {
			if (!branchNeedsIt || kind === "other" || !profile.wire?.codexExtensions) return;
			const branch = host.context()?.sessionManager.getBranch() ?? [];
			headers[WINDOW_ID] = `${metadata.thread_id}:${branch.filter(({ type }) => type === "compaction").length}`;
		},
	});

	const rescue = createFailedRunHandler(pi, async (event, ctx) =>
		(await import("./rejection.ts")).retryWithoutRejected(host, event, ctx),
	);
	pi.on("message_end", ({ message }) => {
		const rejected = isRejection(message) && (branchNeedsIt || host.profile().responses);
		if (rejected) rescue.listenOnce();
		// The recovery from either error appends entries for which Pi sends no event.
		branchNeedsIt ||= rejected || isOverflow(message);
	});

	pi.registerEntryRenderer(CHECKPOINT_SUMMARY_ENTRY, (entry, { expanded }, theme) =>
		notice("Readable summary of the checkpoint", String(fieldsOf(entry).summary), expanded, theme),
	);
	return projector;
}
