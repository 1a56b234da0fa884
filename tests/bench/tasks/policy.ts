/**
 * The scripted model. It uses the tools that a request declares and reacts to what their results say. It never learns
 * which agent it drives, and it leaves every wait at the tool's default unless `pollMs` is given.
 */
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { call, declaredTools, textOf, toolNames, toolOutputs } from "../../support/index.ts";

/** Pi's `bash` never returns by itself from a command that hangs. This is above the longest job of the tasks. */
const BASH_TIMEOUT_SECONDS = 120;

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The tokens that the model reads in a request: all of it, whether it was sent whole or as a delta. */
function inputTokens(request) {
	const items = request.input.map((item) => item.arguments ?? item.input ?? textOf(item));
	const texts = [JSON.stringify(declaredTools(request)), request.body.instructions ?? "", ...items];
	return texts.reduce((sum, text) => sum + countTokens(text), 0);
}

export class Policy {
	/** Every request so far. The last is the one that the final answer would go to. */
	#requests;
	#calls = 0;
	/** The calls that only waited for a running program. */
	#polls = 0;
	#waitedMs = 0;
	#agent;
	#pollMs;
	/** Each call with its result, to read when a task goes wrong. */
	transcript = [];

	constructor(agent, { pollMs } = {}) {
		this.#agent = agent;
		this.#pollMs = pollMs;
		this.#requests = [agent.request];
	}

	/** Counting tokens takes time, so it waits until the task is over. */
	cost() {
		const tokens = this.#requests.map(inputTokens);
		return {
			requests: tokens.length,
			calls: this.#calls,
			polls: this.#polls,
			tokens: tokens.reduce((sum, count) => sum + count),
			promptTokens: tokens[0],
			waitedSeconds: this.#waitedMs / 1000,
		};
	}

	#has(tool) {
		return toolNames(this.#agent.request).includes(tool);
	}

	/** Sends one reply with these calls, and resolves to their results' text. */
	async #reply(...calls) {
		const { ms } = await this.#agent.step(calls);
		this.#waitedMs += ms;
		this.#calls += calls.length;
		this.#requests.push(this.#agent.request);
		const outputs = toolOutputs(this.#agent.request).filter((output) =>
			calls.some((each) => each.call_id === output.call_id),
		);
		const text = outputs.map(textOf).join("\n");
		this.transcript.push(
			`> ${calls.map((each) => `${each.name} ${each.arguments ?? each.input}`).join("\n> ")} (${Math.round(ms)} ms)\n${text.slice(0, 700)}`,
		);
		return text;
	}

	/** Polls while the result names a running session and `until` has not shown. `most` bounds the polls. */
	async #follow(first, until, most = Infinity) {
		let [output, latest] = [first, first];
		const running = () => Number(/running with session ID (\d+)/.exec(latest)?.[1]) || undefined;
		for (let polls = 0; running() && !until?.test(output) && polls < most; polls++) {
			this.#polls++;
			latest = await this.#reply(call("write_stdin", { session_id: running(), yield_time_ms: this.#pollMs }));
			output += `\n${latest}`;
		}
		return { output, session: running() };
	}

	/** Runs a command to its end, or until its output matches `stuck`, and then stops it. */
	async run(cmd, stuck) {
		if (!this.#has("exec_command")) return this.#reply(call("bash", { command: cmd, timeout: BASH_TIMEOUT_SECONDS }));
		const first = await this.#reply(call("exec_command", { cmd, yield_time_ms: this.#pollMs }));
		const { output, session } = await this.#follow(first, stuck);
		if (session) await this.stop({ session, cmd });
		return output;
	}

	/** Starts a program that keeps running, and waits until it has printed `ready`. */
	async start(cmd, ready) {
		if (this.#has("exec_command"))
			return { cmd, ...(await this.#follow(await this.#reply(call("exec_command", { cmd })), ready)) };
		const job = { cmd, log: `job${this.#calls}.log`, seen: 0 };
		const first = await this.#reply(
			call("bash", { command: `${cmd} > ${job.log} 2>&1 & echo pid $!; sleep 1; cat ${job.log}` }),
		);
		job.pid = /pid (\d+)/.exec(first)[1];
		job.seen = first.split("\n").length - 2;
		return Object.assign(job, { output: ready.test(first) ? first : await this.read(job, ready) });
	}

	/** Waits until a running program has printed `wanted`. */
	async read(job, wanted) {
		if (job.session) return (await this.#follow(`running with session ID ${job.session}`, wanted)).output;
		for (;;) {
			this.#polls++;
			const output = await this.#reply(call("bash", { command: `sleep 1; tail -n +${job.seen + 1} ${job.log}` }));
			if (wanted.test(output)) return output;
		}
	}

	/** Interrupts a program. If it lives on, ends it with the session's own means if there are any, else by name. */
	async stop({ session, pid, cmd }) {
		if (pid) return this.#reply(call("bash", { command: `kill -9 ${pid}` }));
		const said = await this.#reply(call("write_stdin", { session_id: session, chars: "\x03" }));
		if (!said.includes("running with session ID")) return said;
		const tool = declaredTools(this.#agent.request).find(({ name }) => name === "write_stdin");
		if (tool.parameters.properties.terminate)
			return this.#reply(call("write_stdin", { session_id: session, terminate: true }));
		const found = await this.run(
			`for p in $(pgrep -f ${quoted(cmd)}); do [ /proc/$p/cwd -ef . ] && [ $p != $$ ] && echo pid $p; done`,
		);
		return this.run(`kill -9 ${[...found.matchAll(/^pid (\d+)/gm)].map(([, id]) => id).join(" ")}`);
	}

	/**
	 * Starts a program that prompts, and gives `type(line, prompt)`. Without a terminal, each line reruns the program with
	 * all the lines so far on its input.
	 */
	async converse(cmd, prompt) {
		if (!this.#has("exec_command")) {
			const lines = [];
			const type = (line) =>
				this.#reply(
					call("bash", { command: `printf '%s\\n' ${[...lines, line].map(quoted).join(" ")} | ${cmd}` }),
				).finally(() => lines.push(line));
			return { type };
		}
		const { session } = await this.#follow(await this.#reply(call("exec_command", { cmd, tty: true })), prompt);
		const type = async (line, next = prompt) =>
			(await this.#follow(await this.#reply(call("write_stdin", { session_id: session, chars: `${line}\n` })), next))
				.output;
		return { type };
	}

	/** Makes all the changes in one reply. Each is `[path, whole lines before, whole lines after]`. */
	edit(...changes) {
		if (!this.#has("apply_patch"))
			return this.#reply(
				...changes.map(([path, oldText, newText]) => call("edit", { path, edits: [{ oldText, newText }] })),
			);
		const signed = (sign, text) => text.replace(/^/gm, sign);
		const sections = changes.map(
			([path, from, to]) => `*** Update File: ${path}\n@@\n${signed("-", from)}\n${signed("+", to)}\n`,
		);
		return this.#reply(call("apply_patch", `*** Begin Patch\n${sections.join("")}*** End Patch`));
	}

	/** Runs a cell to its end. */
	async cell(code) {
		const header = this.#pollMs ? `// @exec: {"yield_time_ms": ${this.#pollMs}}\n` : "";
		let said = await this.#reply(call("exec", header + code));
		for (let cell_id = /cell ID (\w+)/.exec(said)?.[1]; said.startsWith("Script running"); )
			said = await this.#reply(call("wait", { cell_id, yield_time_ms: this.#pollMs }));
		return said;
	}
}
