import { textOf, toolOutputs } from "../../src/selftest/inspect.ts";
import { call } from "../../src/selftest/replies.ts";
import { until } from "./wait.ts";

/** Real Pi in RPC mode. */
export class RpcPi {
	/** Every record that Pi has written. */
	events = [];
	stderr = "";
	process;
	#backend;
	#lastId = 0;

	constructor(argv, options, backend) {
		this.#backend = backend;
		this.process = Bun.spawn(argv, { ...options, stdin: "pipe", stdout: "pipe", stderr: "pipe" });
		void this.#read();
		void (async () => {
			for await (const text of this.process.stderr.pipeThrough(new TextDecoderStream())) this.stderr += text;
		})();
	}

	async #read() {
		let rest = "";
		for await (const text of this.process.stdout.pipeThrough(new TextDecoderStream())) {
			const lines = text.split("\n");
			lines[0] = rest + lines[0];
			rest = lines.pop();
			for (const line of lines) this.events.push(JSON.parse(line));
		}
	}

	/** The first record from index `from` on that has this type, or that `match` accepts. */
	event(match, from = 0) {
		const accepts = typeof match === "string" ? (event) => event.type === match : match;
		return until(
			() => {
				const found = this.events.slice(from).find(accepts);
				if (!found && this.process.exitCode !== null) throw new Error(`Pi exited: ${this.stderr}`);
				return found;
			},
			() => `${match}\n${this.stderr}\n${JSON.stringify(this.events.slice(-3)).slice(0, 2000)}`,
		);
	}

	write(record) {
		this.process.stdin.write(`${JSON.stringify(record)}\n`);
		this.process.stdin.flush();
	}

	/** Sends a command and resolves to its data. Throws if Pi refuses it. */
	async send(type, fields = {}) {
		const id = `request-${++this.#lastId}`;
		const from = this.events.length;
		this.write({ id, type, ...fields });
		const response = await this.event((event) => event.type === "response" && event.id === id, from);
		if (!response.success) throw new Error(response.error);
		return response.data;
	}

	/** Sends a prompt or a slash command, waits until it has settled, and resolves to the records in between. */
	async prompt(message, fields = {}) {
		const from = this.events.length;
		const data = await this.send("prompt", { message, ...fields });
		if (data?.disposition !== "handled") await this.event("agent_settled", from);
		return this.events.slice(from);
	}

	/** Has the model call one tool, and resolves to the output item that it gets back. */
	async toolOutput(name, input) {
		const item = call(name, input);
		this.#backend.reply(item);
		await this.prompt(`use ${name}`);
		const outputIn = (request) => toolOutputs(request).find((output) => output.call_id === item.call_id);
		// The latest request may be another Pi's, such as a background agent's.
		const request = this.#backend.requests.findLast(outputIn);
		return request && outputIn(request);
	}

	/** The same, as text. */
	async tool(name, input) {
		return textOf(await this.toolOutput(name, input));
	}

	/** Runs a slash command and resolves to what it told the user. */
	async command(line) {
		return notices(await this.prompt(line)).join("\n");
	}

	get notices() {
		return notices(this.events);
	}

	async close() {
		if (this.process.exitCode === null && this.process.signalCode === null) this.process.stdin.end();
		return this.process.exited;
	}
}

function notices(events) {
	return events.filter((event) => event.method === "notify").map((event) => event.message);
}
