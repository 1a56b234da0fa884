/** Whether a request extends the one before it, and if not, what changed. */
import type { Item, RequestBody } from "./types.ts";

/** A finished request and its response. */
export interface Baseline {
	responseId?: string;
	body: RequestBody;
	output: Item[];
	/** The request was a compaction, so nothing can continue it. */
	compacted?: boolean;
}

/** `detail` names a field or an item's place and type, never content. */
export interface Change {
	reason: "body mismatch" | "input prefix mismatch" | "compacted";
	detail?: string;
}

/** The output cap shrinks as the context grows, and the metadata changes with each turn. */
const FIELDS_THAT_MAY_CHANGE = new Set(["input", "max_output_tokens", "client_metadata"]);

type Fields = Record<string, unknown>;

/** Whether two values would serialise to the same JSON, in any order of keys. It serialises nothing. */
export function sameJson(a: unknown, b: unknown): boolean {
	if (a === b) return true;
	if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
	if (Array.isArray(a) || Array.isArray(b))
		return Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((at, i) => sameJson(at, b[i]));
	for (const key in a) if (!sameJson((a as Fields)[key], (b as Fields)[key])) return false;
	for (const key in b) if ((a as Fields)[key] === undefined && (b as Fields)[key] !== undefined) return false;
	return true;
}

function parsedArguments(text: unknown): unknown {
	try {
		return JSON.parse(String(text || "{}"));
	} catch {
		return text;
	}
}

/** The parts of an output item that survive Pi's replay, which reformats arguments, joins text and drops annotations. */
function replayedParts(item: Item): unknown[] {
	const { type, call_id, name, namespace = "functions" } = item;
	if (type === "function_call") return [type, call_id, namespace, name, parsedArguments(item.arguments)];
	if (type === "custom_tool_call") return [type, call_id, namespace, name, item.input];
	if (type !== "message") return [type, item.id, item.encrypted_content ?? null];
	const parts: Item[] = Array.isArray(item.content) ? item.content : [{ text: item.content }];
	return [type, parts.map((part) => part.text ?? part.refusal).join("")];
}

function describeItem(index: number, was: Item, now: Item | undefined): string {
	const label = was.type && was.type !== "message" ? was.type : `${was.role} message`;
	return `input[${index}] ${label} ${now ? "changed" : "removed"}`;
}

/** Undefined when `body` is the baseline's request, then its response, then only new items. */
export function findChange({ body: before, output, compacted }: Baseline, body: RequestBody): Change | undefined {
	if (compacted) return { reason: "compacted" };
	const fields = Object.keys({ ...before, ...body }).filter(
		(field) => !FIELDS_THAT_MAY_CHANGE.has(field) && !sameJson(before[field], body[field]),
	);
	if (fields.length > 0) return { reason: "body mismatch", detail: `${fields.join(", ")} changed` };

	const sent = before.input.length;
	for (let index = 0; index < sent + output.length; index++) {
		const was = before.input[index] ?? (output[index - sent] as Item);
		const now = body.input[index];
		if (!now || !(index < sent ? sameJson(was, now) : sameJson(replayedParts(was), replayedParts(now))))
			return { reason: "input prefix mismatch", detail: describeItem(index, was, now) };
	}
	return undefined;
}

/** The body that sends only what follows the baseline. `findChange` must have found nothing. */
export function toDelta({ responseId, body: before, output }: Baseline, body: RequestBody): RequestBody {
	return { ...body, previous_response_id: responseId, input: body.input.slice(before.input.length + output.length) };
}
