/** Writes session files in the layout of Codex CLI's, old and new, and keeps the true totals of what they hold. */
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CIPHER, DAY, emptyTruth, HOUR, SOURCE, seededRandom } from "./sessions.ts";

/** Dollars per million input tokens. Output costs five times that, a cache read a tenth. */
const PRICES = { "gpt-6-sol": 2, "gpt-6-astra": 10, "gpt-6-luna": 0.1 };

const idAt = (at) =>
	crypto.randomUUID().replace(/^.{15}/, `${at.toString(16).padStart(12, "0").replace(/.{8}/, "$&-")}-7`);

const wireUsage = ({ input, cacheRead, output }) => ({
	input_tokens: input + cacheRead,
	cached_input_tokens: cacheRead,
	cache_write_input_tokens: 0,
	output_tokens: output,
	reasoning_output_tokens: output >> 1,
	total_tokens: input + cacheRead + output,
});

export class CodexSession {
	lines = [];
	totals = { input: 0, cacheRead: 0, output: 0 };
	model = "gpt-6-sol";

	/** With `old`, it writes only running totals. Set `old` later to go on as another release. */
	constructor({ at = Date.now() - HOUR, old = false, truth = emptyTruth(), header = {} } = {}) {
		Object.assign(this, { at, old, truth, id: idAt(at), started: new Date(at).toISOString() });
		this.add("session_meta", {
			id: this.id,
			timestamp: this.started,
			cwd: "/work/app",
			model_provider: "openai",
			...header,
		});
	}

	add(type, payload) {
		const ordinal = this.old ? undefined : this.lines.length;
		this.lines.push(JSON.stringify({ timestamp: new Date(this.at).toISOString(), ordinal, type, payload }));
		return this;
	}

	prompt(model = this.model) {
		this.at += 5000;
		Object.assign(this, { model, turnId: idAt(this.at) });
		this.add("event_msg", { type: "task_started", turn_id: this.turnId });
		this.add("turn_context", { turn_id: this.turnId, cwd: "/work/app", model, effort: "high" });
		return this.add("response_item", { type: "message", role: "user", content: [{ text: "a secret prompt" }] });
	}

	/** A response that calls a tool, and the tool's output. */
	response({ input = 1000, cacheRead = 0, output = 100 } = {}, { name = "exec_command", args = {}, text = "" } = {}) {
		this.at += 2000;
		this.last = { input, cacheRead, output };
		for (const [field, count] of Object.entries(this.last)) {
			this.totals[field] += count;
			this.truth[field] += count;
		}
		this.truth.usd += ((PRICES[this.model] ?? 0) * (input + cacheRead / 10 + output * 5)) / 1e6;
		this.truth.requests++;
		this.add("response_item", { type: "function_call", name, arguments: JSON.stringify(args), call_id: "call_1" });
		if (!this.old) {
			const [usage, total] = [wireUsage(this.last), wireUsage(this.totals)];
			const ids = { thread_id: this.id, turn_id: this.turnId, session_id: this.id, root_turn_id: this.turnId };
			const record = { response_id: `resp_${crypto.randomUUID()}`, model: this.model, usage };
			this.add("token_usage_record", { ...ids, ...record, turn_token_usage: total, thread_token_usage: total });
		}
		return this.add("response_item", { type: "function_call_output", call_id: "call_1", output: text }).tokenCount();
	}

	/** Codex also repeats this event whenever the rate limits change. */
	tokenCount() {
		const info = this.last && { total_token_usage: wireUsage(this.totals), last_token_usage: wireUsage(this.last) };
		const primary = { used_percent: 12, window_minutes: 300, resets_at: 1_800_000_000 };
		return this.add("event_msg", {
			type: "token_count",
			info: info ?? null,
			rate_limits: { primary, secondary: primary },
		});
	}

	/** An old release copies the history with the time of the fork. A new one refers to it. */
	fork() {
		const { old, truth, model, last } = this;
		const header = { forked_from_id: this.id, history_base: old ? undefined : { thread_id: this.id } };
		const fork = new CodexSession({ at: this.at + 60_000, old, truth, header });
		if (old) fork.lines.push(...this.lines.map((line) => line.replace(/\d{4}-[^"]+/, fork.started)));
		return Object.assign(fork, { model, last, totals: { ...this.totals } });
	}

	get text() {
		return `${this.lines.join("\n")}\n`;
	}

	save(root, text = this.text) {
		const stamp = this.started.slice(0, 19).replaceAll(":", "-");
		const path = join(root, ...stamp.slice(0, 10).split("-"), `rollout-${stamp}-${this.id}.jsonl`);
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, text);
		return path;
	}
}

/** About `bytes` of sessions over 90 days, the first third from an old release. Content is as in `writeCorpus`. */
export function writeCodexCorpus(root, bytes, { seed = 1, days = 90 } = {}) {
	const { random, upTo, pick } = seededRandom(seed);
	const truth = emptyTruth();
	for (let written = 0; written < bytes; ) {
		const at = Math.floor(Date.now() - DAY / 4 - days * DAY * (1 - written / bytes) - upTo(6 * HOUR));
		const header = { base_instructions: { text: SOURCE.slice(0, 20_000) } };
		const session = new CodexSession({ at, old: written < bytes / 3, truth, header });
		session.prompt(pick("gpt-6-sol", "gpt-6-sol", "gpt-6-astra", "gpt-6-luna"));
		for (let left = 10 + upTo(180), prompt = 0; left > 0; left--) {
			if (left % 12 === 0) session.prompt();
			if (session.old) session.tokenCount();
			const counts = { input: 200 + upTo(4000), cacheRead: prompt, output: 20 + upTo(900) };
			prompt = (counts.input + prompt) % 200_000;
			session.add("response_item", { type: "reasoning", encrypted_content: CIPHER.slice(0, 1000 + upTo(3000)) });
			const text = SOURCE.slice(0, random() < 0.1 ? upTo(70_000) : upTo(4000));
			const poll = { name: "write_stdin", args: { session_id: 1, chars: "" } };
			session.response(counts, { ...(random() < 0.1 ? poll : { args: { cmd: SOURCE.slice(0, upTo(800)) } }), text });
			session.at += upTo(40_000);
		}
		const { text } = session;
		session.save(root, text);
		written += Buffer.byteLength(text);
	}
	return truth;
}
