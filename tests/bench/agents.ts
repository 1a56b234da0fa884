/**
 * Real agents, each held at its next request by its own backend, so that their steps can be interleaved.
 * A step's time is what the model's side sees: from the end of a reply to the next request.
 */
import { startCodex } from "../support/codex.ts";
import { sandbox, textOf, toolOutputs } from "../support/index.ts";
import { interleave, mapValues, treeMemory } from "./report.ts";

export class Agent {
	/** The request that waits for a reply. */
	request;
	/** From the start of the process to its first request. */
	startupMs;
	box;
	process;
	#arrival = Promise.withResolvers();
	#answer;

	/** `ours` and `pi` take the sandbox's options and Pi's `args`. `codex` takes `model` and `files`. */
	static async start(name, { args = [], ...options } = {}) {
		const agent = new Agent();
		const box = await sandbox({ ...(name === "pi" && { extensions: () => [] }), ...options });
		agent.box = box;
		box.backend.fallback = (request) =>
			new Promise((resolve) => {
				agent.#answer = resolve;
				agent.#arrival.resolve(request);
			});
		const launch =
			name === "codex" ? await startCodex(box, options.model) : () => box.spawn(box.piArgv([...args, "-p", "go"]));
		await agent.restart(launch);
		return agent;
	}

	#launch;

	/** Starts the process, or ends it and starts it again with its caches warm. */
	async restart(launch = this.#launch) {
		this.#launch = launch;
		this.process?.kill();
		await this.process?.exited;
		this.#arrival = Promise.withResolvers();
		const start = performance.now();
		this.process = launch();
		this.startupMs = (await this.#next()).receivedAt - start;
	}

	async #next() {
		const ended = this.process.exited.then(
			async (code) => new Error(`The agent exited with ${code}: ${await this.process.stderr.text()}`),
		);
		const next = await Promise.race([this.#arrival.promise, ended]);
		if (next instanceof Error) throw next;
		this.#arrival = Promise.withResolvers();
		this.request = next;
		return next;
	}

	/** Sends a reply, in any form that the backend takes, and resolves to the gap and the latest tool output. */
	async step(reply) {
		const answered = this.request;
		const sentAt = performance.now();
		this.#answer(reply);
		const next = await this.#next();
		const output = toolOutputs(next).at(-1);
		return { ms: next.receivedAt - (answered.completedAt ?? sentAt), output: output ? textOf(output) : "" };
	}

	/** Peak resident memory of the agent and its children, in MB. */
	get memory() {
		return treeMemory(this.process.pid);
	}
}

/** `await using agents = await startAgents({ ours: {}, codex: { model: "gpt-5.5" }, pi: {} })`. */
export async function startAgents(contenders) {
	const agents = {};
	for (const [name, options] of Object.entries(contenders)) agents[name] = await Agent.start(name, options);
	const dispose = () => Promise.all(Object.values(agents).map((agent) => agent.box[Symbol.asyncDispose]()));
	return Object.assign(agents, { [Symbol.asyncDispose]: dispose });
}

/**
 * Races one step. `replies` gives each contender's `(round, agent) => reply`, which may also prepare files.
 * `check(output, agent, round)` throws on a wrong result. Gives a row's `values` and `memory`.
 */
export async function race(agents, replies, { check, rounds = 21, warmups = 3 }) {
	const measures = mapValues(replies, (reply, name) => async (round) => {
		const agent = agents[name];
		const prepared = await reply(round, agent);
		// Lets the previous contender's background work finish, as a model's thinking time would.
		await Bun.sleep(15);
		const { ms, output } = await agent.step(prepared);
		await check(output, agent, round);
		return ms;
	});
	const values = await interleave(measures, rounds, warmups);
	return { values, memory: mapValues(replies, (_, name) => agents[name].memory) };
}
