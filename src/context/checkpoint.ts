/** Encrypted checkpoints, as we and the replaced packages store them in compaction entries, and who can read them. */
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../common/values.ts";
import { fieldsOf, type Item, WINDOW_MESSAGE } from "./entries.ts";

export const CHECKPOINT_STRATEGY = "openai-responses-compaction-v2";
export const CHECKPOINT_PLACEHOLDER = "[OpenAI native compaction checkpoint]";
export const WINDOW_PLACEHOLDER = "[New context window: earlier work is in notes and history]";

/** Where a request goes. */
export interface Route {
	provider: string;
	api: string;
	model: string;
	baseUrl?: string;
	/** The SHA-256 of the ChatGPT account id, where there is one. */
	accountScope?: string;
}

export interface Checkpoint extends Route {
	id: string;
	/** The request items that are sent in place of the compacted conversation. Empty when the entry is damaged. */
	items: Item[];
	/** Set when the checkpoint was made with a readable summary beside it. */
	summary?: string;
	/** Only the model that made it may read it. */
	singleModel: boolean;
	/** Old checkpoints of pi-codex-minimal-tools cover only what precedes this entry. */
	sourceEntryId?: unknown;
}

export function readCheckpoint(entry: CompactionEntry): Checkpoint | undefined {
	const details = fieldsOf(entry);
	const singleModel = details.kind === "openai-native-compaction";
	const known = details.strategy === CHECKPOINT_STRATEGY || details.strategy === "openai-native-compact-v1";
	const placeholder = entry.summary === CHECKPOINT_PLACEHOLDER;
	if (!known && !singleModel && !placeholder) return undefined;
	const items = singleModel ? details.output : details.compactedWindow;
	return {
		...(details as unknown as Route),
		id: entry.id,
		items: Array.isArray(items) ? items : [],
		summary: singleModel || placeholder ? undefined : entry.summary,
		singleModel,
		sourceEntryId: singleModel ? details.sourceEntryId : undefined,
	};
}

/** A compaction entry that starts a window with no summary at all. */
export function isWindowCut(entry: CompactionEntry): boolean {
	return fieldsOf(entry).strategy === WINDOW_MESSAGE;
}

/** The entry's summary, unless that is a placeholder. */
export function summaryOf(entry: CompactionEntry): string | undefined {
	return isWindowCut(entry) ? undefined : (readCheckpoint(entry) ?? entry).summary;
}

/** Models before GPT-5.6 use another checkpoint format. */
const isOlderModel = (id: string) => /gpt-(4|5(?!\.[6-9]|\.\d\d))/i.test(id);
const bareUrl = (url = "") => url.replace(/(\/codex(\/responses)?)?\/*$/, "");

/** Why `route` cannot read the checkpoint, if it cannot. Facts that an older entry lacks are left for the server. */
export function whyUnreadable(checkpoint: Checkpoint, route: Route): string | undefined {
	if (checkpoint.items.length === 0) return "is damaged";
	if (checkpoint.provider !== route.provider || checkpoint.api !== route.api) return "belongs to another provider";
	if (checkpoint.baseUrl && bareUrl(checkpoint.baseUrl) !== bareUrl(route.baseUrl)) return "belongs to another server";
	if (checkpoint.accountScope && checkpoint.accountScope !== route.accountScope) return "belongs to another account";
	const fits = checkpoint.singleModel
		? checkpoint.model === route.model
		: isOlderModel(checkpoint.model) === isOlderModel(route.model);
	return fits ? undefined : "belongs to another model";
}

export function routeKey({ provider, api, model, baseUrl, accountScope }: Route): string {
	return JSON.stringify([provider, api, model, bareUrl(baseUrl), accountScope]);
}

export function isCheckpointItem(item: Item): boolean {
	const typed = item.type === "compaction" || item.type === "compaction_summary";
	return typed && typeof item.encrypted_content === "string" && item.encrypted_content !== "";
}

/** The name by which people know the method that made an entry. */
export function methodName(entry: Pick<CompactionEntry, "summary" | "details">): string {
	const { strategy, mode } = isRecord(entry.details) ? entry.details : {};
	if (strategy !== CHECKPOINT_STRATEGY) return "Pi summary";
	const native = mode === "responses-compact" ? "Responses compact" : "Codex V2";
	return entry.summary === CHECKPOINT_PLACEHOLDER ? native : `${native} and Pi summary`;
}
