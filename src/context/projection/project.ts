/**
 * The projection: from a session branch to the messages of a request. It is pure, so the same branch always gives the
 * same request, and the prompt cache holds across turns and resumes.
 *
 * Pi has its own list of messages, which other extensions' hooks have already edited. `planMessages` lists what belongs
 * in the request, and `merge` lays that plan over Pi's list so that those edits survive.
 *
 * - `merge.ts`: that merge
 * - `present.ts`: how one message reaches the model, such as with the developer role
 * - `seal.ts`: raw request items that Pi's messages cannot express
 * - `freeform.ts`: stored tool calls that Pi could not replay
 */
import type { ProjectedSessionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { cutMiddle } from "../../common/cut.ts";
import { type Checkpoint, type Route, readCheckpoint, routeKey, whyUnreadable } from "../checkpoint.ts";
import { DEVELOPER_MESSAGE_TYPE } from "../developer.ts";
import {
	type AgentMessage,
	CHECKPOINT_SUMMARY_ENTRY,
	COMPACTION_RECORD_ENTRY,
	DEVELOPER_ENTRIES,
	fieldsOf,
	isCustom,
	isUserMessage,
	REASONING_ENTRY,
	REJECTION_ENTRY,
	replyOf,
	TIME_ENTRY,
} from "../entries.ts";
import { type ContextView, contextViewOf, messageReaderFor, messagesOf } from "../log.ts";
import type { Storage } from "../strategy.ts";
import type { PlannedMessage } from "./merge.ts";
import type { Audience } from "./present.ts";
import { seal } from "./seal.ts";

/** A longer request is cut in the middle when it is repeated beside a summary. */
const REPEATED_REQUEST_BYTES = 32_000;

export interface Destination extends Audience {
	route: Route;
	/** Set while the model has notes and history. */
	storage: Storage | undefined;
	/** Under Remote storage, the id of the family of agents whose history the model reads. */
	family?: string;
}

export interface Plan {
	messages: PlannedMessage[];
	/** The checkpoint that is sealed into the messages. */
	checkpoint?: Checkpoint;
}

/** Why the route cannot use the checkpoint, if it cannot. `later` are the entries that follow the checkpoint. */
function whyUnusable(checkpoint: Checkpoint, later: SessionEntry[], route: Route): string | undefined {
	return lastRejectionIndex(later, route) >= 0 ? "was rejected by the server" : whyUnreadable(checkpoint, route);
}

/** A checkpoint that opens the context, that the route cannot use and that has no summary. One must be made first. */
export function checkpointNeedingSummary(log: SessionEntry[], route: Route) {
	const { base, later } = contextViewOf(log);
	const checkpoint = base && readCheckpoint(base);
	const reason = checkpoint && whyUnusable(checkpoint, later, route);
	return reason && readableSummary(checkpoint, later) === undefined ? { checkpoint, reason } : undefined;
}

/** `piEntries` is what Pi itself puts in context. Throws for a checkpoint that still needs its summary. */
export function planMessages(log: SessionEntry[], piEntries: ProjectedSessionEntry[], to: Destination): Plan {
	const fromPi = new Map(piEntries.map((entry) => [entry.sourceEntry.id, entry.messages]));
	const { messages, entries, checkpoint } = planOpening(contextViewOf(log), log, fromPi, to);
	return { messages: [...messages, ...planConversation(entries, fromPi, to)], checkpoint };
}

/** The index of the latest entry that says that `route` rejected the encrypted state before it, or -1. */
export function lastRejectionIndex(entries: SessionEntry[], route: Route): number {
	const key = routeKey(route);
	return entries.findLastIndex((entry) => isCustom(entry, REJECTION_ENTRY) && fieldsOf(entry).route === key);
}

/** False when the route has rejected encrypted state before and nothing has succeeded since, which prevents a loop. */
export function canRetryAfterRejection(log: SessionEntry[], route: Route): boolean {
	const at = lastRejectionIndex(log, route);
	const isSuccess = (entry: SessionEntry) =>
		entry.type === "compaction" || (replyOf(entry)?.stopReason ?? "error") !== "error";
	return at < 0 || log.slice(at + 1).some(isSuccess);
}

/** The checkpoint's own summary, or the one made for it later. */
export function readableSummary(checkpoint: Checkpoint, entries: SessionEntry[]): string | undefined {
	const made = entries.findLast(
		(at) => isCustom(at, CHECKPOINT_SUMMARY_ENTRY) && fieldsOf(at).checkpointId === checkpoint.id,
	);
	return checkpoint.summary ?? (made && String(fieldsOf(made).summary));
}

/** The messages that replace the compacted part of the conversation, and the entries that follow them. */
function planOpening(
	{ base, kept, later, cutAt }: ContextView,
	log: SessionEntry[],
	fromPi: Map<string, AgentMessage[]>,
	to: Destination,
): Plan & { entries: SessionEntry[] } {
	// A new compaction has a record of its own, and the request's effort starts anew with it.
	const outdated = (entry: SessionEntry) => isCustom(entry, COMPACTION_RECORD_ENTRY) || isEffortUpdate(entry, to.route);
	const entries = [...kept.filter((entry) => !outdated(entry)), ...later];
	if (!base) {
		// A window that opened in the middle of a task leaves its request to notes and history, which may be gone.
		const first = entries.find((entry) => isUserMessage(entry) || replyOf(entry));
		const cut = log[cutAt];
		const requestIsOutOfReach = cut && !historyCovers(cut, to) && !(first && isUserMessage(first));
		return { messages: requestIsOutOfReach ? repeatedRequest(log.slice(0, cutAt)) : [], entries };
	}
	const timestamp = Date.parse(base.timestamp);
	const checkpoint = readCheckpoint(base);
	let summary: string | undefined = base.summary;
	if (checkpoint) {
		const reason = whyUnusable(checkpoint, later, to.route);
		if (!reason) {
			const sourceAt = kept.findIndex((entry) => entry.id === checkpoint.sourceEntryId);
			const messages = [sealedMessage("checkpoint", base.id)];
			return { checkpoint, messages, entries: sourceAt < 0 ? later : [...kept.slice(sourceAt), ...later] };
		}
		summary = readableSummary(checkpoint, later);
		if (summary === undefined) throw new Error(`The encrypted checkpoint ${reason}, and has no readable summary.`);
	}

	const planned: PlannedMessage[] = [];
	// A session that we have never compacted is sent as Pi would send it.
	const compactedByUs = checkpoint || cutAt >= 0 || log.some((entry) => isCustom(entry, COMPACTION_RECORD_ENTRY));
	if (compactedByUs && !kept.some(isUserMessage))
		planned.push(...repeatedRequest(log.slice(0, log.length - later.length)));
	const message: AgentMessage = { role: "compactionSummary", summary, tokensBefore: base.tokensBefore, timestamp };
	planned.push(
		summary === base.summary && fromPi.has(base.id) ? { message, fromPi: true } : { message, storedKey: base.id },
	);
	return { messages: planned, entries };
}

/**
 * Whether the `history` tool can reach what precedes this cut. Remote history has only what this family of agents sent.
 */
function historyCovers(cut: SessionEntry, { storage, family }: Destination): boolean {
	const { historyOf = family } = fieldsOf(cut);
	return storage === "remote" ? historyOf === family : storage !== undefined;
}

/** The latest request, word for word, so that the task does not rest on a summary alone. */
function repeatedRequest(before: SessionEntry[]): PlannedMessage[] {
	const at = before.findLastIndex(isUserMessage);
	const edits = before.slice(at + 1).filter((entry) => entry.type === "context_edit");
	const [request] = messagesOf([...before.slice(at, at + 1), ...edits]);
	if (request?.role !== "user") return [];
	const parts = typeof request.content === "string" ? [{ type: "text", text: request.content }] : request.content;
	const text = parts.map((part) => ("text" in part ? part.text : "[image]")).join("\n");
	return [{ message: { ...request, content: cutMiddle(text, REPEATED_REQUEST_BYTES) }, storedKey: `request ${at}` }];
}

function planConversation(
	entries: SessionEntry[],
	fromPi: Map<string, AgentMessage[]>,
	to: Destination,
): PlannedMessage[] {
	const readStored = messageReaderFor(entries);
	const rejectedAt = lastRejectionIndex(entries, to.route);
	const lastUpdate = entries.findLast((entry) => isEffortUpdate(entry, to.route));
	const effort = lastUpdate && String(fieldsOf(lastUpdate).effort);

	const planned: PlannedMessage[] = [];
	/** Entries are written while tools run, but nothing may stand between a call and its result. */
	let waiting: PlannedMessage[] = [];
	for (const [index, entry] of entries.entries()) {
		if (isEffortUpdate(entry, to.route)) {
			const { initialEffort, effort } = fieldsOf(entry);
			waiting.push(sealedMessage("effort", `${initialEffort} ${effort}`));
		} else if (entry.type === "custom") waiting.push(...planDeveloperEntry(entry, to));
		else if (entry.type !== "compaction") {
			for (const message of fromPi.get(entry.id) ?? readStored(entry)) {
				if (message.role !== "toolResult" && waiting.length > 0) {
					planned.push(...waiting);
					waiting = [];
				}
				const source = fromPi.has(entry.id) ? { fromPi: true } : { storedKey: entry.id };
				planned.push({ message, ...source, rejected: index < rejectedAt, effort });
			}
		}
	}
	return planned.concat(waiting);
}

function sealedMessage(kind: "checkpoint" | "effort", value: string): PlannedMessage {
	return { message: { role: "user", content: seal(kind, value), timestamp: 0 } };
}

/** A change of reasoning effort that pi-codex-conversion recorded for this model. */
function isEffortUpdate(entry: SessionEntry, { provider, api, model }: Route): boolean {
	const isUpdate = "customType" in entry && entry.customType === REASONING_ENTRY;
	return isUpdate && fieldsOf(entry).lane === JSON.stringify([provider, api, model]);
}

/** The developer message that a plain custom entry stands for, if any. */
function planDeveloperEntry(entry: SessionEntry & { customType: string }, to: Destination): PlannedMessage[] {
	const { customType } = entry;
	if (
		!DEVELOPER_ENTRIES.has(customType) ||
		(to.developerRole === "user" && !(to.adapted && customType === COMPACTION_RECORD_ENTRY))
	)
		return [];
	const { content, time } = fieldsOf(entry);
	const date = customType === TIME_ENTRY && new Date(Number(time)).toJSON();
	const text = date ? `Current time: ${date.slice(0, 19).replace("T", " ")} UTC` : content;
	if (typeof text !== "string" || !text) return [];
	const message = { role: "custom", customType: DEVELOPER_MESSAGE_TYPE, content: text, display: false } as const;
	return [
		{ message: { ...message, details: { protocol: 1 }, timestamp: Date.parse(entry.timestamp) }, storedKey: entry.id },
	];
}
