/** The one pure function from a session branch to the messages of a request. */
import type { ProjectedSessionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Checkpoint, type Route, readCheckpoint, routeKey, whyUnreadable } from "./checkpoint.ts";
import { DEVELOPER_MESSAGE_TYPE } from "./developer.ts";
import {
	type AgentMessage,
	BRIEFING_ENTRY,
	fieldsOf,
	isCustom,
	isRequest,
	REASONING_ENTRY,
	REJECTION_ENTRY,
	replyOf,
	SPOKEN_ENTRIES,
	STAND_IN_ENTRY,
	TIME_ENTRY,
} from "./entries.ts";
import { conversationOf, messagesOf, type View, viewOf } from "./log.ts";
import { merge, type Slot } from "./merge.ts";
import type { Audience } from "./present.ts";
import { seal } from "./seal.ts";
import type { Storage } from "./strategy.ts";
import { clipMiddle } from "./text.ts";

/** A longer request is cut in the middle when it is repeated beside a summary. */
const REPEATED_REQUEST_BYTES = 32_000;

export interface Session {
	/** The branch, unfolded. */
	log: SessionEntry[];
	/** What Pi itself puts in context. */
	shown: ProjectedSessionEntry[];
	/** Recalled messages as other extensions' hooks left them, by name. Undefined for one that they removed. */
	screened: ReadonlyMap<string, AgentMessage | undefined>;
}

export interface Destination extends Audience {
	route: Route;
	/** Set while the model has notes and history. */
	storage: Storage | undefined;
	/** Whose history the model reads under Remote storage. */
	family?: string;
}

export interface Projection {
	messages: AgentMessage[];
	/** The checkpoint that is sealed into the messages. */
	checkpoint?: Checkpoint;
	/** A checkpoint that the destination cannot read and that has no summary yet. The messages must not be sent. */
	unreadable?: { checkpoint: Checkpoint; reason: string };
	/** The messages taken from the stored session that other extensions' hooks have yet to see, by name. */
	unscreened: Map<string, AgentMessage>;
}

/** `messages` are Pi's, after other extensions' `context` hooks. */
export function project(messages: AgentMessage[], session: Session, to: Destination): Projection {
	const view = viewOf(session.log);
	const shown = new Map(session.shown.map((entry) => [entry.sourceEntry.id, entry.messages]));
	const { slots: first, entries, ...state } = opening(view, session.log, shown, to);
	const unscreened = new Map<string, AgentMessage>();
	const slots = [...first, ...conversation(entries, shown, to)].flatMap((slot) => {
		if (!slot.recalled) return slot;
		if (!session.screened.has(slot.recalled)) unscreened.set(slot.recalled, slot.message);
		const message = unscreened.get(slot.recalled) ?? session.screened.get(slot.recalled);
		return message ? { ...slot, message } : [];
	});
	const merged = merge(messages, [...shown.values()].flat(), slots, to, to.storage === "remote");
	return { messages: merged, unscreened, ...state };
}

/** The index of the latest entry by which `route` refused what came before, or -1. */
export function refusedAt(entries: SessionEntry[], route: Route): number {
	const key = routeKey(route);
	return entries.findLastIndex((entry) => isCustom(entry, REJECTION_ENTRY) && fieldsOf(entry).route === key);
}

/** The checkpoint's own summary, or the one made for it later. */
export function readableSummary(checkpoint: Checkpoint, entries: SessionEntry[]): string | undefined {
	const made = entries.findLast((at) => isCustom(at, STAND_IN_ENTRY) && fieldsOf(at).checkpointId === checkpoint.id);
	return checkpoint.summary ?? (made && String(fieldsOf(made).summary));
}

/** What stands for the compacted part, and the entries that follow it. */
function opening(
	{ base, kept, later, cutAt }: View,
	log: SessionEntry[],
	shown: Map<string, AgentMessage[]>,
	to: Destination,
): Pick<Projection, "checkpoint" | "unreadable"> & { slots: Slot[]; entries: SessionEntry[] } {
	const outdated = (entry: SessionEntry) => isCustom(entry, BRIEFING_ENTRY) || isEffortUpdate(entry, to.route);
	const entries = [...kept.filter((entry) => !outdated(entry)), ...later];
	if (!base) {
		// A window that opened in the middle of a task leaves its request to notes and history, which may be gone.
		const first = entries.find((entry) => isRequest(entry) || replyOf(entry));
		const cut = log[cutAt];
		const stranded = cut && !reachesBack(cut, to) && !(first && isRequest(first));
		return { slots: stranded ? repeatedRequest(log.slice(0, cutAt)) : [], entries };
	}
	const timestamp = Date.parse(base.timestamp);
	const checkpoint = readCheckpoint(base);
	let summary: string | undefined = base.summary;
	if (checkpoint) {
		const reason = refusedAt(later, to.route) >= 0 ? "was rejected by the server" : whyUnreadable(checkpoint, to.route);
		if (!reason) {
			const sourceAt = kept.findIndex((entry) => entry.id === checkpoint.sourceEntryId);
			const slots: Slot[] = [sealedSlot("checkpoint", base.id)];
			return { checkpoint, slots, entries: sourceAt < 0 ? later : [...kept.slice(sourceAt), ...later] };
		}
		summary = readableSummary(checkpoint, later);
		if (summary === undefined) return { unreadable: { checkpoint, reason }, slots: [], entries };
	}

	const slots: Slot[] = [];
	// A session that we have never compacted is sent as Pi would send it.
	const ours = checkpoint || cutAt >= 0 || log.some((entry) => isCustom(entry, BRIEFING_ENTRY));
	if (ours && !kept.some(isRequest)) slots.push(...repeatedRequest(log.slice(0, log.length - later.length)));
	const message: AgentMessage = { role: "compactionSummary", summary, tokensBefore: base.tokensBefore, timestamp };
	slots.push(
		summary === base.summary && shown.has(base.id) ? { message, shown: true } : { message, recalled: base.id },
	);
	return { slots, entries };
}

/** Whether the model's history holds what precedes this cut. Codex has only what one family sent it. */
function reachesBack(cut: SessionEntry, { storage, family }: Destination): boolean {
	const { historyOf = family } = fieldsOf(cut);
	return storage === "remote" ? historyOf === family : storage !== undefined;
}

/** The latest request, word for word, so that the task does not rest on a summary alone. */
function repeatedRequest(before: SessionEntry[]): Slot[] {
	const at = before.findLastIndex(isRequest);
	const edits = before.slice(at + 1).filter((entry) => entry.type === "context_edit");
	const [request] = messagesOf([...before.slice(at, at + 1), ...edits]);
	if (request?.role !== "user") return [];
	const parts = typeof request.content === "string" ? [{ type: "text", text: request.content }] : request.content;
	const text = parts.map((part) => ("text" in part ? part.text : "[image]")).join("\n");
	return [{ message: { ...request, content: clipMiddle(text, REPEATED_REQUEST_BYTES) }, recalled: `request ${at}` }];
}

function conversation(entries: SessionEntry[], shown: Map<string, AgentMessage[]>, to: Destination): Slot[] {
	const offBranch = conversationOf(entries);
	const refusal = refusedAt(entries, to.route);
	const lastUpdate = entries.findLast((entry) => isEffortUpdate(entry, to.route));
	const effort = lastUpdate && String(fieldsOf(lastUpdate).effort);

	const slots: Slot[] = [];
	/** Entries are written while tools run, but nothing may stand between a call and its result. */
	let held: Slot[] = [];
	for (const [index, entry] of entries.entries()) {
		if (isEffortUpdate(entry, to.route)) {
			const { initialEffort, effort } = fieldsOf(entry);
			held.push(sealedSlot("effort", `${initialEffort} ${effort}`));
		} else if (entry.type === "custom") held.push(...spoken(entry, to));
		else if (entry.type !== "compaction") {
			for (const message of shown.get(entry.id) ?? offBranch(entry)) {
				if (message.role !== "toolResult" && held.length > 0) {
					slots.push(...held);
					held = [];
				}
				const source = shown.has(entry.id) ? { shown: true } : { recalled: entry.id };
				slots.push({ message, ...source, refused: index < refusal, effort });
			}
		}
	}
	return slots.concat(held);
}

function sealedSlot(kind: "checkpoint" | "effort", value: string): Slot {
	return { message: { role: "user", content: seal(kind, value), timestamp: 0 } };
}

/** A change of reasoning effort that pi-codex-conversion recorded for this model. */
function isEffortUpdate(entry: SessionEntry, { provider, api, model }: Route): boolean {
	const isUpdate = "customType" in entry && entry.customType === REASONING_ENTRY;
	return isUpdate && fieldsOf(entry).lane === JSON.stringify([provider, api, model]);
}

/** The developer message that a plain custom entry stands for, if any. */
function spoken(entry: SessionEntry & { customType: string }, to: Destination): Slot[] {
	const { customType } = entry;
	if (
		!SPOKEN_ENTRIES.has(customType) ||
		(to.developerRole === "user" && !(to.adapted && customType === BRIEFING_ENTRY))
	)
		return [];
	const { content, time } = fieldsOf(entry);
	const date = customType === TIME_ENTRY && new Date(Number(time)).toJSON();
	const text = date ? `Current time: ${date.slice(0, 19).replace("T", " ")} UTC` : content;
	if (typeof text !== "string" || !text) return [];
	const message = { role: "custom", customType: DEVELOPER_MESSAGE_TYPE, content: text, display: false } as const;
	return [
		{ message: { ...message, details: { protocol: 1 }, timestamp: Date.parse(entry.timestamp) }, recalled: entry.id },
	];
}
