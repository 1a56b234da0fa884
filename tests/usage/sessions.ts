/** Writes session files as Pi does, and keeps the true totals of what they hold. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Dollars per million input tokens. Output costs five times that, a cache read a tenth. */
const PRICES = { "gpt-6-sol": 2, "gpt-6-astra": 10, "gpt-6-luna": 0.1, "gpt-6.1-sol": 2, "claude-opus": 5 };

export function usage(
	{ input = 1000, output = 100, cacheRead = 0, cacheWrite = 0, ...rest } = {},
	model = "gpt-6-sol",
) {
	const rate = ((PRICES[model] ?? 0) * (rest.costMultiplier ?? 1)) / 1e6;
	const cost = {
		input: input * rate,
		output: output * rate * 5,
		cacheRead: cacheRead * rate * 0.1,
		cacheWrite: cacheWrite * rate * 1.25,
	};
	const { usd: total = cost.input + cost.output + cost.cacheRead + cost.cacheWrite, ...extra } = rest;
	const totalTokens = input + output + cacheRead + cacheWrite;
	const tokens = { input, output, cacheRead, cacheWrite, reasoning: output >> 1, totalTokens };
	return { ...tokens, cost: { ...cost, total, totalFromProvider: false }, ...extra };
}

export const emptyTruth = () => ({ usd: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, requests: 0 });

let serial = 0;
const nextId = () => (Math.imul(++serial, 0x9e3779b1) >>> 0).toString(16).padStart(8, "0");

export class Session {
	id = crypto.randomUUID();
	lines = [];
	leaf = null;
	route = { api: "openai-codex-responses", provider: "openai-codex", model: "gpt-6-sol" };
	#routes = new Map();

	/** Entries are a second apart from `at` on. Set `at` to move the clock. */
	constructor({ at = Date.now() - HOUR, cwd = "/work/app", truth = emptyTruth(), parentSession = undefined } = {}) {
		Object.assign(this, { at, cwd, truth, started: new Date(at).toISOString() });
		this.header = { type: "session", version: 3, id: this.id, timestamp: this.started, cwd, parentSession };
	}

	add(type, fields) {
		const id = nextId();
		const timestamp = new Date(this.at).toISOString();
		this.lines.push(JSON.stringify({ type, id, parentId: this.leaf, timestamp, ...fields }));
		this.#routes.set(id, this.route);
		this.leaf = id;
		this.at += 1000;
		return this;
	}

	#spend(counts) {
		const spent = usage(counts, this.route.model);
		if (this.route.api !== "openai-codex-responses") return spent;
		for (const field of ["input", "output", "cacheRead", "cacheWrite"]) this.truth[field] += spent[field];
		this.truth.usd += spent.cost.total;
		this.truth.requests++;
		return spent;
	}

	model(model, provider = "openai-codex", api = "openai-codex-responses") {
		this.route = { api, provider, model };
		return this.add("model_change", { provider, modelId: model });
	}

	thinking(thinkingLevel) {
		return this.add("thinking_level_change", { thinkingLevel });
	}

	user(text = "a secret prompt") {
		return this.add("message", { message: { role: "user", content: [{ type: "text", text }], timestamp: this.at } });
	}

	turn(counts = {}, { content = [{ type: "text", text: "a secret answer" }], ...fields } = {}) {
		const responseId = `resp_${nextId().repeat(6)}`;
		const tail = { usage: this.#spend(counts), stopReason: "stop", timestamp: this.at, responseId, durationMs: 900 };
		return this.add("message", { message: { role: "assistant", content, ...this.route, ...tail, ...fields } });
	}

	toolResult(text = "output", counts = undefined) {
		const head = { role: "toolResult", toolCallId: `call_${nextId()}`, toolName: "exec_command" };
		const tail = { details: {}, usage: counts && this.#spend(counts), isError: false, timestamp: this.at };
		return this.add("message", { message: { ...head, content: [{ type: "text", text }], ...tail } });
	}

	compaction(counts = {}) {
		const usage = this.#spend(counts);
		return this.add("compaction", { summary: "a secret summary", firstKeptEntryId: this.leaf, tokensBefore: 9, usage });
	}

	keepalive(counts = {}) {
		const { provider, model } = this.route;
		return this.add("usage", { kind: "cache_warm", provider, model, usage: this.#spend(counts) });
	}

	/** Abandons the branch and goes on from an earlier entry, with a summary if `counts` are given. */
	branch(id, counts = undefined) {
		const summary = counts && { fromId: this.leaf, summary: "a secret summary", usage: this.#spend(counts) };
		this.leaf = id;
		this.route = this.#routes.get(id);
		return summary ? this.add("branch_summary", summary) : this;
	}

	/** A new session that starts with copies of this one's entries. */
	fork() {
		const fork = new Session({ at: this.at + MINUTE, cwd: this.cwd, truth: this.truth, parentSession: this.name });
		fork.#routes = new Map(this.#routes);
		return Object.assign(fork, { lines: [...this.lines], leaf: this.leaf, route: this.route });
	}

	get name() {
		return join(`-${this.cwd.replaceAll("/", "-")}--`, `${this.started.replace(/[:.]/g, "-")}_${this.id}.jsonl`);
	}

	get text() {
		return `${[JSON.stringify(this.header), ...this.lines].join("\n")}\n`;
	}

	save(root, text = this.text) {
		const path = join(root, this.name);
		mkdirSync(join(path, ".."), { recursive: true });
		writeFileSync(path, text);
		return path;
	}
}

export const SOURCE = '\tconst { usage } = await read("src/main.ts", { "usage": {"input": 1} }); // größe\n'.repeat(
	1200,
);
export const CIPHER = "gAAAAABo9Xq3LmZk7Rt1Vw5Yc2Ne8Hs4Jd6Pf0Ub".repeat(200);

export function seededRandom(seed) {
	const random = () => {
		seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
		return seed / 2 ** 32;
	};
	const upTo = (max) => Math.floor(random() * max);
	return { random, upTo, pick: (...choices) => choices[upTo(choices.length)] };
}

/**
 * About `bytes` of sessions over the `days` before `end`, the same for one seed. A response with its tool output takes
 * about 10 KB. Every fifth session is a fork, and every tenth is not on Codex. Returns the true totals.
 */
export function writeCorpus(root, bytes, { seed = 1, days = 90, end = Date.now() } = {}) {
	const { random, upTo, pick } = seededRandom(seed);
	const truth = emptyTruth();
	let session;
	for (let written = 0, count = 0; written < bytes; count++) {
		const at = end - DAY / 4 - days * DAY * (1 - written / bytes) - upTo(6 * HOUR);
		const cwd = `/home/dev/${pick("shop", "shop", "shop", "api", "api", "infra", "blog")}`;
		session = count % 5 === 4 ? session.fork() : new Session({ at: Math.floor(at), cwd, truth });
		if (count % 10 === 7) session.model("claude-opus", "anthropic", "anthropic-messages");
		else session.model(pick("gpt-6-sol", "gpt-6-sol", "gpt-6.1-sol", "gpt-6.1-sol", "gpt-6-astra", "gpt-6-luna"));
		const thinkingLevel = pick("low", "medium", "medium", "high");
		const start = session.thinking(thinkingLevel).leaf;
		const tier = random() < 0.2 ? { serviceTier: "priority", costMultiplier: 2 } : {};
		for (let left = 10 + upTo(180), prompt = 0; left > 0; left--) {
			if (left % 12 === 0) session.user(SOURCE.slice(0, upTo(600)));
			const [cacheRead, input] = random() < 0.03 ? [0, prompt + 3000] : [prompt, 200 + upTo(4000)];
			prompt = cacheRead + input;
			const content = [
				{ type: "thinking", thinking: "Reading the code.", thinkingSignature: CIPHER.slice(0, 1000 + upTo(3000)) },
				{ type: "toolCall", id: "call_1", name: "exec_command", arguments: { cmd: SOURCE.slice(0, upTo(800)) } },
			];
			session.turn({ input, cacheRead, output: 20 + upTo(900), ...tier }, { content, thinkingLevel });
			session.toolResult(SOURCE.slice(0, random() < 0.1 ? upTo(70_000) : upTo(4000)));
			session.at += upTo(40_000);
			if (prompt > 200_000) {
				session.compaction({ input: 2000, cacheRead: prompt, output: 3000 });
				prompt = 0;
			} else if (random() < 0.01) session.keepalive({ input: 10, cacheRead: prompt, output: 1 });
			else if (random() < 0.004) session.branch(start, { input: 9000, output: 500 });
		}
		const { text } = session;
		session.save(root, text);
		written += Buffer.byteLength(text);
	}
	return truth;
}
