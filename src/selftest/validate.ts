/** The loopback backend's refusals. Each function gives the reason why the service would refuse, if it would. */
import type { IncomingHttpHeaders } from "node:http";
import { isDeepStrictEqual } from "node:util";
import { RESIDENCY_HEADER, tokenClaims } from "../common/codex-login.ts";
import { isRecord } from "../common/values.ts";
import { isLite, type ModelRequest } from "./inspect.ts";
import { badRequest, type Refusal, WRONG_REGION } from "./refusals.ts";
import type { Item } from "./replies.ts";

type Fault = string | undefined;

const REQUIRED_FIELDS: Record<string, string[]> = {
	message: ["role", "content"],
	reasoning: ["summary"],
	function_call: ["call_id", "name", "arguments"],
	custom_tool_call: ["call_id", "name", "input"],
	function_call_output: ["call_id", "output"],
	custom_tool_call_output: ["call_id", "output"],
	tool_search_call: ["arguments"],
	tool_search_output: ["tools"],
	additional_tools: ["role", "tools"],
	configuration_update: ["reasoning"],
	compaction: ["encrypted_content"],
	compaction_summary: ["encrypted_content"],
	compaction_trigger: [],
	web_search_call: ["id"],
	image_generation_call: ["id"],
};
const ID_PREFIXES: Record<string, string> = { function_call: "fc", custom_tool_call: "ctc", reasoning: "rs" };
const ROLES = ["system", "developer", "user", "assistant"];
const PART_FIELDS: Record<string, string> = {
	input_text: "text",
	input_image: "image_url",
	encrypted_content: "encrypted_content",
	output_text: "text",
	refusal: "refusal",
};
const IMAGE = /^data:image\/(png;base64,iVBORw0KGg|jpeg;base64,\/9j\/|gif;base64,R0lGOD|webp;base64,UklGR)/;
const NAME = /^[\w-]{1,64}$/;
/** A request that continues another must repeat these. */
const CONTINUED_FIELDS = ["model", "service_tier", "reasoning", "instructions", "tools", "prompt_cache_key"];
const MAX_ARGUMENTS_LENGTH = 2 ** 20;
/** The service measures an image in patches of 32 by 32 pixels. */
const MAX_IMAGE_PATCHES = 30_000;
const NOT_STORED = "was not found, as items are not stored";

export function refusalFor(fault: string): Refusal {
	return { ...badRequest(fault, { code: "invalid_value" }), status: fault.endsWith(NOT_STORED) ? 404 : 400 };
}

/** A workspace that is pinned to a region must name it in every request. */
export function findRegionFault(path: string, headers: IncomingHttpHeaders): Refusal | undefined {
	const claims: Item = { ...tokenClaims(headers.authorization ?? "") };
	const region = claims.chatgpt_compute_residency ?? claims.chatgpt_data_residency ?? "no_constraint";
	const needed = region === "no_constraint" ? undefined : region;
	return path.startsWith("/backend-api/") && headers[RESIDENCY_HEADER] !== needed ? WRONG_REGION : undefined;
}

function firstFault(rules: [broken: unknown, fault: string][]): Fault {
	return rules.find(([broken]) => broken)?.[1];
}

function findIn(list: unknown, name: string, check: (item: Item, index: number) => Fault): Fault {
	if (!Array.isArray(list)) return `${name} is not a list`;
	for (const [index, item] of list.entries()) {
		const fault = isRecord(item) ? check(item, index) : "is not an object";
		if (fault) return `${name}[${index}] ${fault}`;
	}
	return undefined;
}

export function findRequestFault(request: ModelRequest, continued?: ModelRequest): Fault {
	const { body, headers, path, transport } = request;
	const lite = isLite(request);
	const codex = path.includes("/codex/");
	const token = /^Bearer (.+)/.exec(headers.authorization ?? "")?.[1];
	const account = headers["chatgpt-account-id"];
	const socket = transport === "websocket";
	const changed = continued && CONTINUED_FIELDS.find((name) => !isDeepStrictEqual(body[name], continued.body[name]));
	return (
		firstFault([
			[!token && !headers["api-key"], "The request has no credentials"],
			[
				codex && (!account || account !== tokenClaims(token ?? "").chatgpt_account_id),
				"The account is not the token's",
			],
			[socket && !headers["openai-beta"]?.includes("responses_websockets"), "The socket lacks its beta header"],
			[socket !== (body.type === "response.create"), "A frame, and only a frame, has the type response.create"],
			[!socket && body.stream !== true, "stream must be true"],
			[typeof body.model !== "string", "model is missing"],
			[codex && body.store !== false, "store must be false"],
			[changed, `${changed} differs from the request that this one continues`],
			[lite && body.parallel_tool_calls !== false, "Lite has no parallel tool calls"],
			[lite && Object(body.reasoning).context !== "all_turns", "Lite needs reasoning.context all_turns"],
			[lite && (body.tools || body.instructions), "Lite takes tools and prompt as input items"],
			[lite && body.max_output_tokens, "Lite has no output cap"],
			[request.input?.length === 0 && body.generate !== false, "input is empty"],
		]) ??
		toolsFault(body.tools ?? [], false) ??
		findFault(request.input, lite)
	);
}

/** A tool with a reserved name must have the reserved schema, down to the order of its `required` list. */
function hasReservedWriters(tools: unknown): boolean {
	const writers = (tools as Item[]).filter(({ name }) => name === "write_file" || name === "append_to_file");
	return writers.every(({ parameters }) => isDeepStrictEqual(Object(parameters).required, ["text", "path"]));
}

function toolsFault(tools: unknown, namespacesOnly: boolean): Fault {
	const names = new Set<unknown>();
	return findIn(tools, "tools", ({ type, name = type, parameters, format, tools: inner }) => {
		const repeated = names.has(name);
		names.add(name);
		return (
			firstFault([
				[namespacesOnly && type !== "namespace", "is outside a namespace, which Lite forbids"],
				[!/^(function|custom|namespace|web_search|image_generation|tool_search)$/.test(`${type}`), `has type ${type}`],
				[!NAME.test(String(name)), `has the invalid name ${name}`],
				[repeated, `declares ${name} again`],
				[type === "function" && Object(parameters).type !== "object", "needs an object schema"],
				[isRecord(format) && format.type === "grammar" && !(format.syntax && format.definition), "lacks its grammar"],
				[type === "namespace" && name === "notes" && !hasReservedWriters(inner), "does not match its reserved schema"],
			]) ?? (type === "namespace" ? toolsFault(inner, false) : undefined)
		);
	});
}

/** Of a PNG, whose header has its size at a fixed place. Other formats count as small. */
function patchesOf(url: string): number {
	const header = Buffer.from(/^data:image\/png;base64,(.{32})/.exec(url)?.[1] ?? "", "base64");
	return header.length < 24 ? 0 : Math.ceil(header.readUInt32BE(16) / 32) * Math.ceil(header.readUInt32BE(20) / 32);
}

function partFault(part: Item, fromModel: boolean, lite: boolean): Fault {
	const { type = "", image_url: url } = part;
	const image = type === "input_image";
	const patches = image ? patchesOf(String(url)) : 0;
	return firstFault([
		[typeof part[PART_FIELDS[type] ?? ""] !== "string", `is not a whole ${type} part`],
		[fromModel !== (type === "output_text" || type === "refusal"), `cannot be ${type} here`],
		[image && !IMAGE.test(String(url)) && (lite || !/^https?:/.test(String(url))), "is not a valid image"],
		[
			patches > MAX_IMAGE_PATCHES,
			`requires ${patches} patches after processing, exceeding the limit of ${MAX_IMAGE_PATCHES}`,
		],
		[image && lite && part.detail, "has a detail, which Lite forbids"],
	]);
}

/** Whether the reasoning at `index` leads, perhaps through more reasoning, to a message or a call of the model. */
function isFollowed(input: Item[], index: number): boolean {
	let next = index;
	while (input[next]?.type === "reasoning") next++;
	return input[next]?.role === "assistant" || Boolean(input[next]?.type?.endsWith("_call"));
}

function itemFault(item: Item, isLast: boolean, lite: boolean): Fault {
	const { type = "message", id, role, call_id = "" } = item;
	const missing = REQUIRED_FIELDS[type]?.find((field) => item[field] === undefined || item[field] === null);
	const parts = type === "message" ? item.content : item.output;
	const text = item.arguments ?? item.input ?? "";
	const fault = firstFault([
		[!REQUIRED_FIELDS[type], `has the unknown type ${type}`],
		[missing, `(${type}) lacks ${missing}`],
		[type === "message" && !ROLES.includes(String(role)), `has the unknown role ${role}`],
		[id && !String(id).startsWith(ID_PREFIXES[type] ?? ""), `(${type}) cannot have the id ${id}`],
		[String(call_id).length > 64, "has a call_id over 64 characters"],
		[type !== "tool_search_call" && typeof text !== "string", "has arguments that are not text"],
		[String(text).length > MAX_ARGUMENTS_LENGTH, "has arguments over 1 MiB"],
		[
			type.endsWith("_call") && "name" in item && !/^[\w-]+$/.test(String(item.name)),
			`has the invalid name ${item.name}`,
		],
		[type === "reasoning" && !item.encrypted_content, NOT_STORED],
		[type === "compaction_trigger" && !isLast, "is a compaction_trigger before the end"],
	]);
	if (fault) return fault;
	if (type === "additional_tools") return toolsFault(item.tools, lite);
	if (parts === undefined || typeof parts === "string") return undefined;
	return findIn(parts, "content", (part) => partFault(part, role === "assistant", lite));
}

export function findFault(input: Item[], lite = false): Fault {
	const unanswered = new Map<unknown, string>();
	const answered = new Set<unknown>();
	const fault = findIn(input, "input", (item, index) => {
		const { type = "", call_id } = item;
		if (type === "reasoning" && !isFollowed(input, index)) return "is reasoning without its required following item";
		if (type.endsWith("_call_output")) {
			const isNotice = type === "custom_tool_call_output" && item.name && answered.has(call_id);
			if (!isNotice && `${unanswered.get(call_id)}_output` !== type) return `No tool call found for ${type} ${call_id}`;
			if (type === "custom_tool_call_output") answered.add(call_id);
			unanswered.delete(call_id);
		} else if (REQUIRED_FIELDS[type]?.includes("call_id")) unanswered.set(call_id, type);
		return itemFault(item, item === input.at(-1), lite);
	});
	const [open] = unanswered.keys();
	return fault ?? (open === undefined ? undefined : `No tool output found for call ${open}`);
}
