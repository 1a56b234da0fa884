/** Runs a cell's tool calls through the guards and through Pi, and records them for the screen. */

import type { ImageContent } from "@earendil-works/pi-ai";
import type { ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import type { CodeModeToolCompletionCall, CodeModeToolPreflightCall } from "../api/code-mode-hooks.ts";
import type { ToolResult } from "../api/internal/cell-tools.ts";
import { errorMessage } from "../common/errors.ts";
import { resultText } from "../common/text.ts";
import { VIEW_TOOL } from "../image/detail.ts";
import type { CellTool, CellTools } from "./cell-tool.ts";
import type { CellDetails, NestedCall } from "./entries.ts";
import { MAX_IMAGES } from "./output.ts";
import type { CallOutcome } from "./protocol.ts";
import { MAX_STORED_CALLS, storableCopy, storableText } from "./stored-calls.ts";

/** The guards and observers that other extensions have registered for nested calls. */
export interface NestedCallHooks {
	/** Rejects with the reason when a guard blocks the call or fails. */
	preflight(call: CodeModeToolPreflightCall): Promise<void>;
	completed(call: CodeModeToolCompletionCall): Promise<void>;
}

export interface ToolFinder {
	current(ctx: ExtensionToolContext): Promise<CellTools>;
	/** Makes sure that Pi can run the tool. */
	ensureProxy(tool: CellTool): void;
	explainMissing(name: string): string;
}

/** The `exec` or `wait` call on whose behalf Pi runs a cell's tool call. */
export interface ParentCall {
	ctx: ExtensionToolContext;
	executeTool: ExtensionToolContext["executeTool"];
}

const PROGRESS_MS = 100;

export class NestedCalls {
	/** How many calls have no result yet. */
	open = 0;
	/** How many open calls keep the cell from yielding. */
	blocking = 0;
	/** A tool or a guard asked that the run end. */
	terminate = false;
	/** The latest images that `view_image` has decoded and fitted. */
	viewed: ImageContent[] = [];

	readonly #catalog: ToolFinder;
	readonly #hooks: NestedCallHooks;
	#tools: CellTools;
	#record: NestedCall[] = [];
	/** How many calls have been dropped from the start of the record. */
	#earlier = 0;
	#report: (() => void) | undefined;
	#reportTimer: NodeJS.Timeout | undefined;

	constructor(catalog: ToolFinder, hooks: NestedCallHooks, tools: CellTools) {
		this.#catalog = catalog;
		this.#hooks = hooks;
		this.#tools = tools;
	}

	snapshot(): Pick<CellDetails, "calls" | "earlierCalls"> {
		return { calls: this.#record.map((call) => ({ ...call })), earlierCalls: this.#earlier || undefined };
	}

	/** Calls `report` soon after each change, until `work` is done. */
	async reportWhile<T>(report: () => void, work: Promise<T>): Promise<T> {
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
	startNextRecord(): void {
		this.#record = this.#record.filter(({ state }) => state === "running");
		this.#earlier = 0;
	}

	/** Runs and records one call. A failure is returned, never thrown. */
	async call(name: string, input: unknown, signal: AbortSignal, parent: ParentCall): Promise<CallOutcome> {
		const recorded: NestedCall = { name, input: storableCopy(input), state: "running", startedAt: Date.now() };
		if (this.#record.push(recorded) > MAX_STORED_CALLS && this.#record.shift()) this.#earlier++;
		this.open++;
		this.#changed();
		try {
			return { json: JSON.stringify(await this.#run(recorded, input, signal, parent)) };
		} catch (error) {
			Object.assign(recorded, { state: "failed", text: storableText(errorMessage(error)) });
			return { error: errorMessage(error) };
		} finally {
			recorded.startedAt = undefined;
			this.open--;
			this.#changed();
		}
	}

	#keepViewed({ content }: ToolResult): void {
		this.viewed = [...this.viewed, ...content.filter((part) => part.type === "image")].slice(-MAX_IMAGES);
	}

	async #run(recorded: NestedCall, input: unknown, signal: AbortSignal, parent: ParentCall): Promise<unknown> {
		const { ctx, executeTool } = parent;
		const { name } = recorded;
		// An MCP server may have connected since the cell began.
		if (!this.#tools.has(name)) this.#tools = await this.#catalog.current(ctx);
		const tool = this.#tools.get(name);
		if (!tool) throw new Error(this.#catalog.explainMissing(name));

		const call = {
			toolName: name,
			input,
			toolCallId: crypto.randomUUID(),
			cwd: ctx.cwd,
			extensionContext: ctx,
			signal,
		};
		const show = (result: ToolResult) => {
			Object.assign(recorded, { text: storableText(resultText(result)), details: storableCopy(result.details) });
			this.#changed();
		};
		const blocks = tool.blocksYield?.(input) ? 1 : 0;
		let phase: "preflight" | "execution" = "preflight";
		let observed: unknown;
		this.blocking += blocks;
		try {
			await this.#hooks.preflight(call);
			phase = "execution";
			this.#catalog.ensureProxy(tool);
			// Preparation may change the input in place, and observers must get it as the cell gave it.
			const args = tool.prepare(structuredClone(input));
			const { result, isError } = await executeTool(tool.piName, args, { signal, onUpdate: show });
			observed = tool.observed ? tool.observed(result, isError) : result;
			show(result);
			recorded.state = isError ? "failed" : "done";
			if (result.terminate && (tool.terminates || isError)) this.terminate = true;
			const value = tool.value(result, isError);
			if (name === VIEW_TOOL) this.#keepViewed(result);
			await this.#hooks.completed({ ...call, status: "success", result: observed });
			return value;
		} catch (error) {
			await this.#hooks.completed({ ...call, status: "error", result: observed, phase, error: errorMessage(error) });
			throw error;
		} finally {
			this.blocking -= blocks;
		}
	}
}
