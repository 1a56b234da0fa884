/** What the service is reported to answer when it turns a request down, and the capabilities that it may lack. */
import type { IncomingHttpHeaders } from "node:http";
import { LITE_HEADER } from "../transport/headers.ts";
import { declaredTools, isLite, type ModelRequest, textOf, toolNames } from "./inspect.ts";
import type { Item } from "./replies.ts";

export interface Refusal {
	status: number;
	error: { type?: string; code?: string; message: string; [field: string]: unknown };
	headers?: Record<string, string>;
	/** Sent over HTTP in place of the JSON error. */
	html?: string;
	/** For a scripted 400, 403, 404 or 422: accept the same conversation when the client sends it in another form. */
	once?: boolean;
}

export function badRequest(message: string, fields: Partial<Refusal["error"]> = {}): Refusal {
	return { status: 400, error: { type: "invalid_request_error", message, ...fields } };
}

function htmlPage(status: number, title: string, headers: Record<string, string> = {}): Refusal {
	const html = `<!DOCTYPE html><html><head><title>${title}</title></head><body><h1>${title}</h1></body></html>`;
	return { status, error: { message: title }, html, headers: { "content-type": "text/html", ...headers } };
}

export const CHALLENGE = htmlPage(403, "Just a moment...", { "cf-mitigated": "challenge" });
export const TOO_LARGE = htmlPage(413, "Request Entity Too Large");
export const WRONG_REGION: Refusal = { status: 401, error: { message: "Workspace is not authorized in this region" } };
export const ROUTE_NOT_SHARED: Refusal = {
	status: 403,
	error: { code: "subscription_sharing_route_not_supported", message: "This route is not supported." },
};

export function hasLibraryUserAgent(headers: IncomingHttpHeaders): boolean {
	return /^(node|undici|bun)?(\/|$)/i.test(headers["user-agent"] ?? "");
}

function bodyField(name: string) {
	return {
		usedBy: ({ body }: ModelRequest) => body[name] !== undefined,
		refusal: badRequest(`Unsupported parameter: ${name}`),
	};
}

/** What a model, an account or a proxy may not take. */
export const CAPABILITIES = {
	socket: {
		usedBy: ({ transport }) => transport === "websocket",
		refusal: { status: 403, error: { message: "Forbidden" } },
	},
	delta: {
		usedBy: ({ body }) => body.previous_response_id !== undefined,
		refusal: badRequest("Invalid `previous_response_id`."),
	},
	lite: {
		usedBy: isLite,
		refusal: badRequest(`This model is not supported when using ${LITE_HEADER}.`, { code: "unsupported_value" }),
	},
	service_tier: bodyField("service_tier"),
	max_output_tokens: bodyField("max_output_tokens"),
	compaction_trigger: {
		usedBy: ({ input }) => input.at(-1)?.type === "compaction_trigger",
		refusal: badRequest("Invalid value: 'compaction_trigger'.", { code: "invalid_value" }),
	},
	tool_search: {
		usedBy: (request) => toolNames(request).includes("tool_search"),
		refusal: badRequest("Function 'tool_search' is reserved for use by this model."),
	},
	hosted_tools: {
		usedBy: ({ body }) => ((body.tools ?? []) as Item[]).some(({ name }) => name === undefined),
		refusal: badRequest("Bad Request"),
	},
	strict: {
		usedBy: (request) => declaredTools(request).some(({ strict }) => strict === false),
		refusal: badRequest("Unknown parameter: 'tools[0].strict'."),
	},
	verbosity: {
		usedBy: ({ body }) => Object(body.text).verbosity !== undefined,
		refusal: badRequest("Unsupported value.", { param: "text.verbosity" }),
	},
	metadata: {
		usedBy: ({ headers }) => headers["x-codex-routing-hint"] !== undefined,
		refusal: badRequest("Bad Request"),
	},
} satisfies Record<string, { usedBy(request: ModelRequest): boolean; refusal: Refusal }>;

export type Capability = keyof typeof CAPABILITIES;

/**
 * A service that refuses a conversation refuses it in every form: in full, over SSE or without Lite. So one scripted
 * refusal also answers each plainer form of that request. Any other request ends it.
 */
export function refusalStands(refusal: Refusal, refused: ModelRequest, next: ModelRequest): boolean {
	if (refusal.once || ![400, 403, 404, 422].includes(refusal.status)) return false;
	const [before, now] = [refused, next].map(capabilitiesOf) as [Set<Capability>, Set<Capability>];
	return now.size < before.size && now.isSubsetOf(before) && conversationOf(next) === conversationOf(refused);
}

function capabilitiesOf(request: ModelRequest): Set<Capability> {
	// Without Lite a request has an output cap again, which must not make it count as less plain.
	const names = (Object.keys(CAPABILITIES) as Capability[]).filter((name) => name !== "max_output_tokens");
	return new Set(names.filter((name) => CAPABILITIES[name].usedBy(request)));
}

function conversationOf({ body, input }: ModelRequest): string {
	const items = input.filter(({ role }) => role !== "developer" && role !== "system");
	return JSON.stringify([body.model, items.map((item) => [item.call_id, textOf(item), item.encrypted_content])]);
}
