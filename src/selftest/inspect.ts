/** Reads a recorded request the way a model would, in any of the body layouts. */
import type { IncomingHttpHeaders } from "node:http";
import type { Item } from "./replies.ts";

export interface ModelRequest {
	transport: "sse" | "websocket";
	path: string;
	/** Which socket carried it, counted from 1. */
	socket?: number;
	headers: IncomingHttpHeaders;
	/** As it was sent. */
	body: { input: Item[]; previous_response_id?: string; generate?: boolean; [field: string]: unknown };
	/** The whole conversation, with a delta laid on what it continues. */
	input: Item[];
	/** `performance.now()` when it arrived, and when its reply was written. */
	receivedAt: number;
	completedAt?: number;
}

/** Every tool declared so far, with namespaces opened. */
export function declaredTools({ body, input }: ModelRequest): Item[] {
	const lists = [
		body.tools ?? [],
		...input.filter((item) => item.type === "additional_tools").map((item) => item.tools),
	];
	return (lists.flat() as Item[]).flatMap<Item>((tool) =>
		tool.type === "namespace" ? (tool.tools as Item[]) : [tool],
	);
}

export function toolNames(request: ModelRequest): string[] {
	return declaredTools(request).map((tool) => String(tool.name ?? tool.type));
}

/** The text of a message or a tool output. */
export function textOf(item: Item): string {
	const content = item.output ?? item.content ?? "";
	return typeof content === "string" ? content : (content as Item[]).map((part) => part.text ?? "").join("");
}

export function toolOutputs({ input }: ModelRequest): Item[] {
	return input.filter((item) => item.type?.endsWith("_call_output"));
}

/** The texts of the messages of one role. The system prompt is the first developer text. */
export function messages({ body, input }: ModelRequest, role: "developer" | "user" | "assistant"): string[] {
	const texts = input.filter((item) => item.role === role && item.content).map(textOf);
	return role === "developer" && body.instructions ? [String(body.instructions), ...texts] : texts;
}

/** Whether the request carries the Responses Lite marker of its transport. */
export function isLite({ transport, headers, body }: ModelRequest): boolean {
	return transport === "sse"
		? headers["x-openai-internal-codex-responses-lite"] === "true"
		: Object(body.client_metadata).ws_request_header_x_openai_internal_codex_responses_lite === "true";
}

/** A value that SSE sends as a header and a socket in each frame, such as `x-codex-window-id`. */
export function requestValue({ transport, headers, body }: ModelRequest, name: string): string | undefined {
	return (transport === "sse" ? headers : Object(body.client_metadata))[name];
}
