/** What the service is reported to answer when it turns a request down, and the capabilities that it may lack. */
import type { IncomingHttpHeaders } from "node:http";
import { LITE_HEADER } from "../transport/frames.ts";
import type { ModelRequest } from "./backend.ts";
import { isLite, textOf, toolNames } from "./inspect.ts";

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

function page(status: number, title: string, headers: Record<string, string> = {}): Refusal {
	const html = `<!DOCTYPE html><html><head><title>${title}</title></head><body><h1>${title}</h1></body></html>`;
	return { status, error: { message: title }, html, headers: { "content-type": "text/html", ...headers } };
}

export const CHALLENGE = page(403, "Just a moment...", { "cf-mitigated": "challenge" });
export const TOO_LARGE = page(413, "Request Entity Too Large");
export const WRONG_REGION: Refusal = { status: 401, error: { message: "Workspace is not authorized in this region" } };
export const ROUTE_NOT_SHARED: Refusal = {
	status: 403,
	error: { code: "subscription_sharing_route_not_supported", message: "This route is not supported." },
};

export function hasLibraryUserAgent(headers: IncomingHttpHeaders): boolean {
	return /^(node|undici|bun)?(\/|$)/i.test(headers["user-agent"] ?? "");
}

function field(name: string) {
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
	service_tier: field("service_tier"),
	max_output_tokens: field("max_output_tokens"),
	compaction_trigger: {
		usedBy: ({ input }) => input.at(-1)?.type === "compaction_trigger",
		refusal: badRequest("Invalid value: 'compaction_trigger'.", { code: "invalid_value" }),
	},
	tool_search: {
		usedBy: (request) => toolNames(request).includes("tool_search"),
		refusal: badRequest("Function 'tool_search' is reserved for use by this model."),
	},
	metadata: {
		usedBy: ({ headers }) => headers["x-codex-routing-hint"] !== undefined,
		refusal: badRequest("Bad Request"),
	},
} satisfies Record<string, { usedBy(request: ModelRequest): boolean; refusal: Refusal }>;

export type Capability = keyof typeof CAPABILITIES;

/**
 * A service that refuses a conversation refuses it in every form: in full, over SSE or without Lite. So one scripted
 * refusal answers all of a client's other forms too. A form that comes a second time begins a new try.
 */
export class StandingRefusal {
	readonly refusal: Refusal;
	readonly #conversation: string;
	readonly #forms: Set<string>;

	static of(refusal: Refusal, request: ModelRequest): StandingRefusal | undefined {
		const stands = !refusal.once && [400, 403, 404, 422].includes(refusal.status);
		return stands ? new StandingRefusal(refusal, request) : undefined;
	}

	private constructor(refusal: Refusal, request: ModelRequest) {
		this.refusal = refusal;
		this.#conversation = conversationOf(request);
		this.#forms = new Set([formOf(request)]);
	}

	covers(request: ModelRequest): boolean {
		const form = formOf(request);
		const covered = !this.#forms.has(form) && conversationOf(request) === this.#conversation;
		this.#forms.add(form);
		return covered;
	}
}

function conversationOf({ body, input }: ModelRequest): string {
	const items = input.filter(({ role }) => role !== "developer" && role !== "system");
	return JSON.stringify([body.model, items.map((item) => [item.call_id, textOf(item), item.encrypted_content])]);
}

function formOf(request: ModelRequest): string {
	const used = Object.values(CAPABILITIES).map(({ usedBy }) => usedBy(request));
	const fields = Object.entries(request.body).map(([name, value]) =>
		name === "reasoning" || name === "text" ? value : name,
	);
	return JSON.stringify([used, fields, toolNames(request)]);
}
