/**
 * Web search and image generation. Each is either "hosted", a tool that the provider runs inside a response, or
 * "standalone", a function tool that we run by calling an endpoint beside the Responses route. This file has those calls.
 *
 * - `declare.ts`: puts hosted tools into a request, and recognises their refusal.
 * - `arguments.ts`: drops the filler values from a standalone call.
 * - `activity.ts`: what a search did, for the person watching. `save.ts`: writes a generated image.
 */
import { fetchBackend } from "../common/backend-fetch.ts";
import { type HostedName, IMAGE_TOOL, rejectsTool, SEARCH_TOOL } from "./declare.ts";

export interface Endpoint {
	/** The URL that `/responses` hangs under. */
	baseUrl: string;
	headers: Record<string, string>;
	signal: AbortSignal | undefined;
}

/** The endpoint does not have the tool at all, or not for this login. */
export class ToolUnavailable extends Error {}
/** The endpoint has the tool, but not the model that was asked for. */
class ModelUnavailable extends Error {}

const TIMEOUT_MS = 300_000;
const MAX_OUTPUT_TOKENS = 10_000;

async function post(
	tool: HostedName,
	endpoint: Endpoint,
	path: string,
	body: object,
): Promise<Record<string, unknown>> {
	const { ok, status, reason, json } = await fetchBackend(endpoint, path, {
		body,
		timeoutMs: TIMEOUT_MS,
		signal: endpoint.signal,
	});
	if (ok) return Object(json);

	const message = `HTTP ${status}${reason && `: ${reason}`}`;
	const { code, param } = Object(Object(json).error);
	const blamesModel =
		code === "model_not_found" ||
		param === "model" ||
		/\bmodel\b.*(not (exist|found|supported|available)|deprecated|retired|shut down)|access to (the )?model|(unknown|invalid|unsupported) model/i.test(
			reason,
		);
	if (blamesModel && [400, 403, 404, 410].includes(status)) throw new ModelUnavailable(message);
	const absent =
		status === 405 ||
		status === 501 ||
		(status === 404 && !/model|ref|page/i.test(reason)) ||
		code === "subscription_sharing_route_not_supported";
	throw absent || rejectsTool(tool, status, reason) ? new ToolUnavailable(message) : new Error(message);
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
	if (typeof output !== "string") throw new Error("The answer holds no output.");
	return output;
}

export interface ImageRequest {
	prompt: string;
	model: string;
	background: string;
	/** Data URLs of images to edit. */
	sources: string[];
}

const CURRENT_IMAGE_MODEL = "gpt-image-2";
/** OpenAI has shut these down, though a proxy may still serve them. */
const RETIRED_IMAGE_MODELS = ["gpt-image-1.5", "gpt-image-1"];

/**
 * Resolves to the image as base64. A retired model's successor is asked first, and the retired one only if the endpoint
 * refuses the successor.
 */
export async function generate(endpoint: Endpoint, { sources, model, ...request }: ImageRequest): Promise<string> {
	const edits = sources.length > 0 && { images: sources.map((url) => ({ image_url: url })) };
	const draw = (name: string) =>
		post(IMAGE_TOOL, endpoint, edits ? "images/edits" : "images/generations", {
			...request,
			model: name,
			quality: "auto",
			size: "auto",
			...edits,
		});
	const { data } = await draw(RETIRED_IMAGE_MODELS.includes(model) ? CURRENT_IMAGE_MODEL : model).catch((error) => {
		if (error instanceof ModelUnavailable && RETIRED_IMAGE_MODELS.includes(model)) return draw(model);
		throw error;
	});
	const image: unknown = Array.isArray(data) && data[0]?.b64_json;
	if (typeof image !== "string") throw new Error("The answer holds no image.");
	return image;
}
