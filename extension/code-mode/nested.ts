/** A cell's tool calls: through the guards, through Pi, and into the record that is drawn. */

import type { ImageContent } from "@earendil-works/pi-ai";
import type { ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import type { ToolResult } from "../../src/api/internal/cell-tools.ts";
import { MAX_IMAGES } from "../../src/code-mode/output.ts";
import type { CallOutcome } from "../../src/code-mode/protocol.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { resultText } from "../../src/common/text.ts";
import { VIEW_TOOL } from "../../src/image/detail.ts";
import type { Catalog, Tools } from "./catalog.ts";
import type { CellDetails, NestedCall } from "./entries.ts";
import type { Hooks } from "./hooks.ts";

/** Sessions keep this much of each result's calls. */
const KEPT = { calls: 50, text: 2000, json: 32_000 };
const PROGRESS_MS = 100;

const clip = (text: string) =>
	text.length <= KEPT.text ? text : `${text.slice(0, KEPT.text / 2)}\n…\n${text.slice(-KEPT.text / 2)}`.toWellFormed();

/** Cuts long strings, and the rows of a patch's diff. */
function abridge(key: string, value: unknown): unknown {
	return key === "rows" ? [] : typeof value === "string" ? clip(value) : value;
}

/** A copy of a value that is small enough to keep, if need be an abridged one. */
function keepable(value: unknown): unknown {
	try {
		const whole = JSON.stringify(value);
		const json = whole?.length > KEPT.json ? JSON.stringify(value, abridge) : whole;
		return json?.length <= KEPT.json ? JSON.parse(json) : undefined;
	} catch {
		return undefined;
	}
}

export class NestedCalls {
	/** Open calls, and those of them that keep the cell from yielding. */
	open = 0;
	holding = 0;
	/** A tool or a guard asked that the run end. */
	terminate = false;
	/** The latest images that `view_image` has decoded and fitted. */
	viewed: ImageContent[] = [];

	readonly #catalog: Catalog;
	readonly #hooks: Hooks;
	#tools: Tools;
	#record: NestedCall[] = [];
	#earlier = 0;
	#report: (() => void) | undefined;
	#reportTimer: NodeJS.Timeout | undefined;

	constructor(catalog: Catalog, hooks: Hooks, tools: Tools) {
		this.#catalog = catalog;
		this.#hooks = hooks;
		this.#tools = tools;
	}

	snapshot(): Pick<CellDetails, "calls" | "earlierCalls"> {
		return { calls: this.#record.map((call) => ({ ...call })), earlierCalls: this.#earlier || undefined };
	}

	/** Calls `report` soon after each change, until `work` is done. */
	async reporting<T>(report: () => void, work: Promise<T>): Promise<T> {
		this.#report ??= report;
		this.#changed();
		try {
			return await work;
		} finally {
			if (this.#report === report) this.#report = undefined;
		}
	}

	#changed(): void {
		if (!this.#report || this.#record.length === 0) return;
		this.#reportTimer ??= setTimeout(() => {
			this.#reportTimer = undefined;
			this.#report?.();
		}, PROGRESS_MS).unref();
	}

	/** Starts the next result's record, with the calls that are still open. */
	turnPage(): void {
		this.#record = this.#record.filter(({ state }) => state === "running");
		this.#earlier = 0;
	}

	/** Never rejects. */
	async call(name: string, input: unknown, signal: AbortSignal, ctx: ExtensionToolContext): Promise<CallOutcome> {
		const drawn: NestedCall = { name, input: keepable(input), state: "running" };
		if (this.#record.push(drawn) > KEPT.calls && this.#record.shift()) this.#earlier++;
		this.open++;
		this.#changed();
		try {
			return { json: JSON.stringify(await this.#run(drawn, input, signal, ctx)) };
		} catch (error) {
			Object.assign(drawn, { state: "failed", text: clip(errorMessage(error)) });
			return { error: errorMessage(error) };
		} finally {
			this.open--;
			this.#changed();
		}
	}

	#keepViewed({ content }: ToolResult): void {
		this.viewed = [...this.viewed, ...content.filter((part) => part.type === "image")].slice(-MAX_IMAGES);
	}

	async #run(drawn: NestedCall, input: unknown, signal: AbortSignal, ctx: ExtensionToolContext): Promise<unknown> {
		const { name } = drawn;
		// Its server may have connected since the cell began.
		if (!this.#tools.has(name)) this.#tools = await this.#catalog.current(ctx);
		const tool = this.#tools.get(name);
		if (!tool) throw new Error(this.#catalog.whyMissing(name));

		const call = {
			toolName: name,
			input,
			toolCallId: crypto.randomUUID(),
			cwd: ctx.cwd,
			extensionContext: ctx,
			signal,
		};
		const show = (result: ToolResult) => {
			Object.assign(drawn, { text: clip(resultText(result)), details: keepable(result.details) });
			this.#changed();
		};
		const hold = tool.holds?.(input) ? 1 : 0;
		let phase: "preflight" | "execution" = "preflight";
		let observed: unknown;
		this.holding += hold;
		try {
			await this.#hooks.preflight(call);
			phase = "execution";
			this.#catalog.install(tool);
			// Preparation may change the input in place, and observers are owed it as it was.
			const args = tool.prepare(structuredClone(input));
			const { result, isError } = await ctx.executeTool(tool.piName, args, { signal, onUpdate: show });
			observed = tool.observed ? tool.observed(result, isError) : result;
			show(result);
			drawn.state = isError ? "failed" : "done";
			if (result.terminate && (tool.terminates || isError)) this.terminate = true;
			const value = tool.value(result, isError);
			if (name === VIEW_TOOL) this.#keepViewed(result);
			await this.#hooks.completed({ ...call, status: "success", result: observed });
			return value;
		} catch (error) {
			await this.#hooks.completed({ ...call, status: "error", result: observed, phase, error: errorMessage(error) });
			throw error;
		} finally {
			this.holding -= hold;
		}
	}
}
