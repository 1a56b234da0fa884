/** Seeded random sessions through real Pi, checked after every step against a model of what must be reachable. */
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { call, requestValue, say, toolOutputs } from "../support/index.ts";
import { checkpointsIn, OVERFLOW, PLACEHOLDER, remoteCall, rig, serveRemote, text, using, write } from "./rig.ts";

const SEEDS = (process.env.PI_CODEX_TEST_SEEDS ?? "1,3,8,21").split(",").map(Number);
const MODELS = ["openai-codex/gpt-6-sol", "openai-codex/gpt-6-luna", "listed/plain", "other/plain"];
const KINDS = [
	"prompt",
	"tool",
	"note",
	"compact",
	"threshold",
	"overflow",
	"window",
	"fork",
	"jump",
	"model",
	"settings",
];

/** After any other step, a request must begin with the one before it. */
const REWRITING = ["compact", "threshold", "overflow", "window", "jump", "model", "settings"];

const settings = fc.record({
	continuity: fc.constantFrom("compaction", "notes", "notes-and-compaction"),
	historyStorage: fc.constantFrom("local", "tree", "remote"),
	method: fc.constantFrom("pi", "v2", "both"),
});
const step = fc.record({
	kind: fc.oneof({ arbitrary: fc.constantFrom(...KINDS), weight: 15 }, { arbitrary: fc.constant("resume"), weight: 1 }),
	pick: fc.nat(),
	settings,
	executionMode: fc.constantFrom("normal", "code", "notebook"),
});
const metadataOf = (request) => JSON.parse(requestValue(request, "x-codex-turn-metadata") ?? "{}");

class Run {
	/** What the current branch must hold. */
	state = { request: undefined, notes: {} };
	/** Leaves that can be jumped to, with their state. */
	points = [];
	/** Remote notes belong to the family, whatever the branch. */
	remoteNotes = {};
	previous;
	#count = 0;

	model = MODELS[0];
	executionMode = "normal";

	constructor(box, pi, settings) {
		Object.assign(this, { box, pi, settings });
	}

	async ask(...replies) {
		this.state = { ...this.state, request: `request-${++this.#count}.` };
		return this.pi.turn(this.state.request, ...replies);
	}

	get isRemote() {
		return this.settings.historyStorage === "remote";
	}

	get hasNotes() {
		const reachable = this.isRemote ? this.model.startsWith("openai-codex/") : this.model !== "other/plain";
		return this.settings.continuity !== "compaction" && reachable;
	}

	saveNote(pick) {
		const [path, text] = [`note-${pick % 3}`, `content-${++this.#count}`];
		if (!this.isRemote) {
			this.state = { ...this.state, notes: { ...this.state.notes, [path]: text } };
			return write(path, text);
		}
		this.remoteNotes[path] = text;
		return remoteCall("notes", "write_file", { path, text });
	}

	command() {
		const input = { cmd: "echo hello" };
		const inCell = this.executionMode !== "normal" && this.model !== "other/plain";
		return inCell ? call("exec", `await tools.exec_command(${JSON.stringify(input)})`) : call("exec_command", input);
	}

	async take({ kind, pick, settings, executionMode }) {
		const { pi, box } = this;
		if (kind === "prompt") await this.ask();
		else if (kind === "tool") await this.ask(this.command());
		else if (kind === "threshold") await this.ask(using(260_000, this.command()));
		else if (kind === "overflow") await this.ask(this.command(), OVERFLOW);
		else if (kind === "note" && this.hasNotes) await this.ask(this.saveNote(pick));
		else if (kind === "window" && this.hasNotes) await this.ask(call("new_context"));
		else if (kind === "compact") {
			if (this.hasNotes) await this.ask(this.saveNote(pick));
			await pi.send("compact");
		} else if (kind === "fork") {
			await pi.send("clone");
			this.remoteNotes = {};
			await pi.switchTo(this.model);
			const kept = new Set((await pi.probe("branch")).map((entry) => entry.id));
			this.points = this.points.filter((point) => kept.has(point.id));
		} else if (kind === "jump") {
			const point = this.points[pick % this.points.length];
			expect(await pi.probe("jump", point.id, pick % 2 === 0)).toMatchObject({ cancelled: false });
			this.state = point.state;
		} else if (kind === "model") {
			this.model = MODELS[pick % MODELS.length];
			await pi.switchTo(this.model);
		} else if (kind === "settings") {
			Object.assign(this, { settings, executionMode });
			await pi.configure(settings, { executionMode });
		} else if (kind === "resume") {
			const { sessionFile } = await pi.send("get_state");
			await pi.close();
			this.pi = await box.start(["--session", sessionFile, "--model", this.model]);
		}
	}

	/** Starts a run without a user message, so that the latest request stays what it was. */
	async nudge(...replies) {
		const { pi, box } = this;
		const from = pi.events.length;
		box.script.turn.push(...replies);
		await pi.probe("send", { customType: "probe", content: "go on", display: false }, { triggerTurn: true });
		await pi.event("agent_settled", from);
		expect(
			pi.events.slice(from).filter((event) => event.message?.errorMessage || event.type === "extension_error"),
		).toEqual([]);
		return box.sent("turn").at(-1);
	}

	/** Codex's history holds what the family's requests asked it to take in. */
	async checkRemote(sent) {
		const { session_id } = metadataOf(sent);
		const isIngested = (metadata) => metadata.history_ingest_requested && metadata.session_id === session_id;
		const history = this.box.sent("turn").filter((request) => isIngested(metadataOf(request)));
		expect(history.some((request) => text(request).includes(this.state.request))).toBe(true);
		for (const [path, content] of Object.entries(this.remoteNotes)) {
			this.previous = await this.nudge(remoteCall("notes", "read_file", { path }));
			expect(toolOutputs(this.previous).at(-1).output[0].encrypted_content).toBe(`sealed:${content}`);
		}
	}

	async check(rewritten) {
		const { request, notes } = this.state;
		const sent = await this.nudge();
		if (!rewritten) expect(sent.input.slice(0, this.previous.input.length)).toEqual(this.previous.input);
		for (const name of checkpointsIn(sent))
			expect(sent.path).toBe(this.box.sent("compaction")[name.split("-")[1] - 1].path);
		this.previous = sent;

		if (this.hasNotes && this.isRemote) await this.checkRemote(sent);
		else if (this.hasNotes) {
			const reads = Object.keys(notes).map((path) => call("notes", { action: "read_file", path }));
			const search = call("history", { action: "search_contents", query: request, role: "user" });
			this.previous = await this.nudge([search, ...reads]);
			const results = toolOutputs(this.previous)
				.slice(-1 - reads.length)
				.map((item) => JSON.parse(item.output));
			expect(results[0].items.map((item) => item.truncated_content)).toEqual([request]);
			expect(results.slice(1).map((result) => result.file.content)).toEqual(Object.values(notes));
		} else expect(text(sent)).toContain(request);
		this.points.push({ id: (await this.pi.probe("branch")).at(-1).id, state: this.state });
	}
}

test.each(SEEDS)("session %i never loses its request or a note", async (seed) => {
	const steps = await fc.sample(step, { seed, numRuns: 40, unbiased: true });
	const listed = (origin) => ({
		listed: {
			baseUrl: `${origin}/listed/v1`,
			api: "openai-responses",
			apiKey: "key",
			models: [{ id: "plain", reasoning: true }],
		},
	});
	await using box = await rig(steps[0].settings, {
		providers: listed,
		settings: { scope: { additionalProviders: ["listed"] } },
	});
	serveRemote(box);
	const run = new Run(box, await box.start(), steps[0].settings);
	// Outside the adapter's scope the request rests on Pi's summary alone, so that one is faithful.
	box.defaults.summary = (request) =>
		say(`summary ${request.path.startsWith("/other/") ? text(request).match(/request-\d+\./g) : ""}`);
	await run.ask();
	await run.check(true);
	for (const [index, next] of steps.entries()) {
		try {
			await run.take(next);
			// A fork leaves its Remote family, and is then told the request again.
			await run.check(REWRITING.includes(next.kind) || (next.kind === "fork" && run.isRemote));
			expect(box.backend.refused).toEqual([]);
		} catch (cause) {
			throw new Error(
				`After ${steps
					.slice(0, index + 1)
					.map(({ kind }) => kind)
					.join(", ")}`,
				{ cause },
			);
		}
	}
	expect(box.backend.requests.map(text).join()).not.toMatch(PLACEHOLDER);
});
