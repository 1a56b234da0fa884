/**
 * Makes a readable summary of an encrypted checkpoint, for a route that cannot use it. The checkpoint itself stays in
 * the session.
 */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { BYTES_PER_TOKEN } from "../../../src/common/cut.ts";
import { errorMessage, UserError } from "../../../src/common/errors.ts";
import { plural } from "../../../src/common/text.ts";
import { type Checkpoint, whyUnreadable } from "../../../src/context/checkpoint.ts";
import type { Summary } from "../../../src/context/compaction/summary.ts";
import { type Transcript, toPieces, transcriptOf } from "../../../src/context/compaction/transcript.ts";
import { CHECKPOINT_SUMMARY_ENTRY } from "../../../src/context/entries.ts";
import { lastRejectionIndex, readableSummary } from "../../../src/context/projection/project.ts";
import type { Host } from "../../host/host.ts";
import type { ContextHooks } from "../hooks.ts";
import { readLog, routeOf, selectedModel } from "../session.ts";
import { summariseCheckpoint, summariseTranscript } from "../summarise.ts";

const nameOf = (model: Model<Api>) => `${model.provider}/${model.id}`;

/** The selected model if it can read the checkpoint, else the one that made it if that still can. */
async function findReader(ctx: ExtensionContext, checkpoint: Checkpoint, later: SessionEntry[]) {
	for (const model of [ctx.model, ctx.modelRegistry.find(checkpoint.provider, checkpoint.model)]) {
		if (!model || !ctx.modelRegistry.hasConfiguredAuth(model)) continue;
		const route = await routeOf(ctx, model).catch(() => undefined);
		if (route && !whyUnreadable(checkpoint, route) && lastRejectionIndex(later, route) < 0) return model;
	}
	return undefined;
}

function describePlan(target: Model<Api>, reader: Model<Api> | undefined, transcript: Transcript): string {
	const { pieces, complete } = toPieces(transcript.messages, target.contextWindow);
	const tokens = Math.ceil(Buffer.byteLength(pieces.join("")) / BYTES_PER_TOKEN);
	const size = `about ${plural(tokens, "token")} in ${plural(pieces.length, "request")}`;
	const rest = complete ? "" : "; of its oldest part only your own messages";
	const fromTranscript = `stored transcript (${size}${rest}) will be sent to ${nameOf(target)} to be summarised.`;
	if (!reader) return `The ${fromTranscript}`;
	const first = `The checkpoint will be sent to ${nameOf(reader)} in one request, and its summary to ${nameOf(target)}.`;
	return `${first} If that fails, the ${fromTranscript}`;
}

/** `reason` says why the selected route cannot read it. Without one, the user asked for a readable summary. */
export async function makeCheckpointSummary(
	host: Host,
	hooks: ContextHooks,
	ctx: ExtensionContext,
	checkpoint: Checkpoint,
	reason: string | undefined,
	signal: AbortSignal | undefined,
): Promise<string> {
	const store = (summary: string) => {
		host.pi.appendEntry(CHECKPOINT_SUMMARY_ENTRY, { protocol: 1, checkpointId: checkpoint.id, summary });
		return summary;
	};
	const onAnotherBranch = readableSummary(checkpoint, ctx.sessionManager.getEntries());
	if (onAnotherBranch !== undefined) return store(onAnotherBranch);

	const log = readLog(ctx);
	const at = log.findIndex((entry) => entry.id === checkpoint.id);
	const target = selectedModel(ctx);
	const reader = await findReader(ctx, checkpoint, log.slice(at));
	const transcript = transcriptOf(checkpoint, log);
	const title = reason
		? `The encrypted checkpoint ${reason}`
		: "A readable summary must cover the encrypted checkpoint";
	const plan = describePlan(target, reader, transcript);
	const choices = [
		{ id: "yes", label: "Yes" },
		{ id: "no", label: "No" },
	];
	const question = { title: `${title}. Make a readable summary?`, body: plan, choices };
	if (!reason || ctx.mode !== "tui") host.tell(`${title}. ${plan}`, reason ? "warning" : "info");
	else if ((await host.ask(question, signal))?.choice !== "yes") {
		const back = reader ? `Switch back to ${nameOf(reader)}, or send` : "Send";
		throw new UserError(`${nameOf(target)} cannot read the checkpoint.`, `${back} a message to be asked again.`);
	}

	const keep = (model: Model<Api>, { text, usage }: Summary) => {
		if (!text)
			throw new UserError("The session holds no transcript of the checkpoint.", "Go to another point with /tree.");
		if (usage) host.pi.appendUsage?.({ kind: "compaction_summary", provider: model.provider, model: model.id, usage });
		return store(text);
	};
	if (reader) {
		try {
			return keep(reader, await summariseCheckpoint(ctx, reader, checkpoint.items, signal));
		} catch (error) {
			signal?.throwIfAborted();
			host.tell(`${errorMessage(error)}\nSummarising the stored transcript instead.`, "warning");
		}
	}
	return keep(target, await summariseTranscript(hooks, ctx, transcript, signal));
}
