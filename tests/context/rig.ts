/** Real Pi before a model that compacts and summarises on request, and otherwise follows a script. */
import { join } from "node:path";
import { call, declaredTools, messages, sandbox, say, textOf, toolOutputs } from "../support/index.ts";

export const PLACEHOLDER = /OpenAI native compaction checkpoint|New context window: earlier/;
export const REJECTION = {
	status: 400,
	error: { type: "invalid_request_error", code: "invalid_encrypted_content", message: "It could not be verified." },
};
/** A refusal that no other form of the request can get around. */
export const POLICY = { status: 400, error: { code: "invalid_prompt", message: "not today" } };
export const OVERFLOW = {
	status: 400,
	error: {
		type: "invalid_request_error",
		code: "context_length_exceeded",
		message: "Your input exceeds the context window.",
	},
};

export const text = (request) => JSON.stringify(request.input);
export const checkpointsIn = (request) =>
	request.input.filter((item) => item.type === "compaction").map((item) => item.encrypted_content);
export const using = (input, ...items) => ({ items, usage: { input } });
export const write = (path, text) => call("notes", { action: "write_file", path, text });

export function kindOf(request) {
	if (request.input.at(-1).type === "compaction_trigger") return "compaction";
	return declaredTools(request).length === 0 ? "summary" : "turn";
}

/** `compaction` is that section of the settings. `script.<kind>` queues answers for one kind of request. */
export async function rig(compaction = {}, { settings: given, ...options } = {}) {
	// Rewind would add notices of its own, and a warning on a machine without git.
	const settings = { rewind: { enabled: false }, ...given };
	const box = await sandbox({
		settings: { compaction, ...settings },
		extensions: (ours) => [ours, join(import.meta.dir, "probe.ts")],
		...options,
	});
	const script = { turn: [], compaction: [], summary: [] };
	const sent = (kind) => box.backend.requests.filter((request) => kindOf(request) === kind);
	const defaults = {
		turn: () => say("done"),
		compaction: () => ({
			type: "compaction",
			id: "cmp_1",
			encrypted_content: `checkpoint-${sent("compaction").length}`,
		}),
		summary: () => say(`summary-${sent("summary").length}`),
	};
	box.backend.fallback = (request) => {
		const step = script[kindOf(request)].shift() ?? defaults[kindOf(request)];
		return typeof step === "function" ? step(request) : step;
	};
	const start = async (args = []) => drive(await box.rpc(args), box, script, settings);
	return Object.assign(box, { script, sent, defaults, start });
}

function drive(pi, box, script, settings) {
	async function probe(name, ...args) {
		const told = await pi.command(`/${name} ${JSON.stringify(args)}`);
		const { value, error } = JSON.parse(/^probe (.*)$/m.exec(told)[1]);
		if (error) throw new Error(error);
		return value;
	}
	/** Sends a prompt that the model answers with these steps, and resolves to the last request. */
	async function turn(prompt, ...steps) {
		script.turn.push(...steps);
		await pi.prompt(prompt);
		return box.sent("turn").at(-1);
	}
	return Object.assign(pi, {
		probe,
		turn,
		/** The result of one tool call: parsed if it is JSON. */
		async use(name, input) {
			const item = call(name, input);
			const output = textOf(toolOutputs(await turn(`use ${name}`, item)).find((at) => at.call_id === item.call_id));
			return output.startsWith("{") ? JSON.parse(output) : output;
		},
		async configure(compaction, more = {}) {
			box.writeAgent({ "pi-codex-conversion.json": { compaction, ...settings, ...more } });
			await pi.prompt("/reload-now");
		},
		switchTo(name) {
			const [provider, modelId] = name.split("/");
			return pi.send("set_model", { provider, modelId });
		},
		told: () => pi.notices.filter((notice) => !notice.startsWith("probe ")).join("\n"),
	});
}

export const userTexts = (request) => messages(request, "user");
export const developerText = (request) => messages(request, "developer").slice(1).join("\n");

/** Codex's history and notes service, which keeps notes by family and path. Returns the calls that it gets. */
export function serveRemote(box, files = new Map()) {
	const calls = [];
	const actions = {
		notes: ["thread_hint", "write_file", "read_file"],
		history: ["list_windows", "search_contents"],
	};
	for (const [namespace, names] of Object.entries(actions)) {
		for (const action of names) {
			box.backend.routes.set(`POST /backend-api/codex/alpha/${namespace}/v2/${action}`, async (request) => {
				const body = await request.json();
				calls.push({ name: `${namespace}.${action}`, body, headers: Object.fromEntries(request.headers) });
				const { session_id, current_agent_name } = body.context;
				const key = session_id + (body.path?.startsWith("/") ? body.path : `${current_agent_name}/notes/${body.path}`);
				if (action === "thread_hint") return Response.json({ text: `${files.size} remote notes` });
				if (action === "write_file") files.set(key, body.text);
				return Response.json({ encrypted_output: `sealed:${files.get(key) ?? action}` });
			});
		}
	}
	return calls;
}

export const remoteCall = (namespace, name, input) => ({ ...call(name, input), namespace });
