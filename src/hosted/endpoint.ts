/** The search and image endpoints that stand beside a Responses route. */
import { errorMessage } from "../common/errors.ts";
import { isRecord } from "../common/values.ts";
import { type HostedName, IMAGE_TOOL, rejectsTool, SEARCH_TOOL } from "./declare.ts";

export interface Endpoint {
	/** The URL that `/responses` hangs under. */
	baseUrl: string;
	headers: Record<string, string>;
	signal: AbortSignal | undefined;
}

/** The endpoint does not have the tool at all. */
export class Rejection extends Error {}

const TIMEOUT_MS = 300_000;
const MAX_OUTPUT_TOKENS = 10_000;

async function post(tool: HostedName, { baseUrl, headers, signal }: Endpoint, path: string, body: object) {
	const deadline = AbortSignal.timeout(TIMEOUT_MS);
	const response = await fetch(`${baseUrl.replace(/\/+$/, "")}/${path}`, {
		method: "POST",
		headers: { ...headers, "content-type": "application/json" },
		body: JSON.stringify(body),
		// The credentials are for this host alone.
		redirect: "error",
		signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
	}).catch((error: Error) => {
		throw new Error(`${tool} failed: ${errorMessage(error.cause ?? error)}`);
	});
	const text = await response.text();
	const answer = parseObject(text);
	if (response.ok) return answer;

	const { status } = response;
	const reason = String((isRecord(answer.error) && answer.error.message) || answer.detail || text).slice(0, 500);
	const absent = status === 405 || status === 501 || (status === 404 && !/model|ref|page/i.test(reason));
	const Failure = absent || rejectsTool(tool, status, reason) ? Rejection : Error;
	throw new Failure(`${tool} failed with HTTP ${status}${reason && `: ${reason}`}`);
}

function parseObject(text: string): Record<string, unknown> {
	try {
		return Object(JSON.parse(text));
	} catch {
		return {};
	}
}

export interface SearchRequest {
	/** The conversation, within which `ref_id`s hold. */
	id: string;
	model: string;
	/** What the user last asked, which helps the service rank. */
	question: string;
	commands: object;
}

export async function search(endpoint: Endpoint, { question, ...request }: SearchRequest): Promise<string> {
	const { output } = await post(SEARCH_TOOL, endpoint, "alpha/search", {
		...request,
		input: [{ type: "message", role: "user", content: [{ type: "input_text", text: question }] }],
		settings: { allowed_callers: ["direct"], external_web_access: true },
		max_output_tokens: MAX_OUTPUT_TOKENS,
	});
	if (typeof output !== "string") throw new Error(`${SEARCH_TOOL} failed: the answer holds no output`);
	return output;
}

export interface ImageRequest {
	prompt: string;
	model: string;
	background: string;
	/** Data URLs of images to edit. */
	sources: string[];
}

/** Resolves to the image as base64. */
export async function generate(endpoint: Endpoint, { sources, ...request }: ImageRequest): Promise<string> {
	const edits = sources.length > 0 && { images: sources.map((url) => ({ image_url: url })) };
	const body = { ...request, quality: "auto", size: "auto", ...edits };
	const { data } = await post(IMAGE_TOOL, endpoint, edits ? "images/edits" : "images/generations", body);
	const image: unknown = Array.isArray(data) && data[0]?.b64_json;
	if (typeof image !== "string") throw new Error(`${IMAGE_TOOL} failed: the answer holds no image`);
	return image;
}
