/** Runs `exec` and `wait`. */
import type { AgentToolResult, AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { Cell, type Watcher } from "../../src/code-mode/cell.ts";
import type { Engine } from "../../src/code-mode/runner.ts";
import { parseSource } from "../../src/code-mode/source.ts";
import { oneLine } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { DEFAULT_OUTPUT_TOKENS } from "../../src/shell/truncate.ts";
import { modelLimits, skipResize } from "../view-image/fitted.ts";
import type { Catalog, Tools } from "./catalog.ts";
import type { ExecArgs, WaitArgs } from "./declare.ts";
import type { CellDetails } from "./entries.ts";
import { NestedCalls } from "./nested.ts";
import { resultContent, resultHeader } from "./result.ts";
import type { Services } from "./runtime.ts";

/** One call of `exec` or `wait`. */
export interface Call {
	id: string;
	signal: AbortSignal | undefined;
	onUpdate: AgentToolUpdateCallback<unknown> | undefined;
	ctx: ExtensionToolContext;
}

type Result = AgentToolResult<CellDetails | undefined>;
type Live = { cell: Cell; nested: NestedCalls };

const YIELD_MS = { exec: 30_000, wait: 10_000 };
const MAX_RUNNING = 16;

/** The longest time that a tool named in the code asks for. It beats the pragma. */
function toolYield(code: string, tools: Tools): number | undefined {
	const times = [...tools.values()].flatMap(({ name, yieldMs }) =>
		yieldMs !== undefined && code.split(/[^\w$]+/).includes(name) ? yieldMs : [],
	);
	return times.length > 0 ? Math.max(...times) : undefined;
}

function catalogJson(tools: Tools): string {
	return JSON.stringify([...tools.values()].map(({ name, help }) => ({ name, description: help })));
}

export function createCells(
	{ host, shells, hooks, names }: Services,
	catalog: Catalog,
	engine: (ctx: ExtensionToolContext) => Promise<Engine>,
) {
	const cells = new Map<string, Live>();
	const running = () => [...cells.values()].flatMap(({ cell }) => (cell.end ? [] : cell));
	const canWait = () => host.context() !== undefined && host.pi.getActiveTools().includes(names.wait ?? "");
	let lastId = 0;
	let dialogs = 0;
	/** The kernel runs one cell at a time, so parallel calls take turns. */
	let turn: Promise<unknown> = Promise.resolve();
	host.pi.on("ui_prompt_start", () => void dialogs++);
	host.pi.on("ui_prompt_end", () => void dialogs--);

	function watcher(nested: NestedCalls, { ctx }: Call): Watcher {
		return {
			// Yielding while a guard asks the user would only make the model poll. Without `wait` it would strand the cell.
			holds: () => nested.holding > 0 || (nested.open > 0 && dialogs > 0) || !canWait(),
			async call(name, input, signal) {
				const outcome = await nested.call(name, input, signal, ctx);
				const id = name === "write_stdin" && isRecord(input) ? String(input.session_id) : "";
				if (outcome.error === undefined || !cells.has(id)) return outcome;
				return { error: `${outcome.error}\n${id} is an exec cell: use the ${names.wait} tool for it.` };
			},
		};
	}

	function missingTool(error = ""): string[] {
		const name = /^TypeError: tools\.([\w$]+) is not a function/.exec(error)?.[1];
		return name ? [catalog.whyMissing(name)] : [];
	}

	function liveSessions(): string[] {
		const sessions = shells.live().map(({ id, command }) => `${id} (${oneLine(command).slice(0, 60).toWellFormed()})`);
		return sessions.length > 0 ? [`Shell sessions still running: ${sessions.join(", ")}`] : [];
	}

	async function watch(
		{ cell, nested }: Live,
		call: Call,
		yieldMs: number,
		maxTokens = DEFAULT_OUTPUT_TOKENS,
	): Promise<Result> {
		const startedAt = performance.now();
		const { id, signal, onUpdate, ctx } = call;
		const limits = modelLimits(ctx);
		// The listener stays after a yield, so that stopping the run also stops its cells.
		signal?.addEventListener("abort", cell.terminate);
		void cell.ended.then(() => signal?.removeEventListener("abort", cell.terminate));
		if (signal?.aborted) cell.terminate();

		const details = (): CellDetails => ({
			cellId: cell.id,
			status: cell.end?.status ?? "running",
			...nested.snapshot(),
		});
		const watched = await nested.reporting(
			() => onUpdate?.({ content: [], details: details() }),
			cell.watch(watcher(nested, call), yieldMs),
		);
		const status = watched.end?.status;
		const result = {
			details: details(),
			...(status === "failed" && { isError: true }),
			...(nested.terminate && { terminate: true }),
		};
		nested.turnPage();
		if (status) cells.delete(String(cell.id));
		const header = resultHeader(status ?? `running with cell ID ${cell.id}`, startedAt);
		const lastNotes = [...missingTool(watched.end?.error), ...liveSessions()];
		const extras = { viewed: nested.viewed, limits, lastNotes };
		const content = await resultContent(host, header, watched, maxTokens, extras);
		return skipResize(host.pi, ctx, id, { ...result, content });
	}

	function refuseWhileRunning(limit: number): void {
		const ids = running().map(({ id }) => id);
		if (ids.length < limit) return;
		const which = ids.length === 1 ? `Cell ${ids} is` : `Cells ${ids.join(", ")} are`;
		throw new Error(`${which} still running. Use ${names.wait} to finish or terminate first.`);
	}

	async function start(input: string, call: Call, limit: number): Promise<Result> {
		const { code, yieldMs = YIELD_MS.exec, maxTokens } = parseSource(input);
		const [tools, runner] = [await catalog.current(call.ctx), await engine(call.ctx)];
		call.signal?.throwIfAborted();
		refuseWhileRunning(limit);
		const nested = new NestedCalls(catalog, hooks, tools);
		const cell = new Cell(runner, { id: ++lastId, code, catalog: catalogJson(tools) }, watcher(nested, call));
		cells.set(String(cell.id), { cell, nested });
		return watch({ cell, nested }, call, toolYield(code, tools) ?? yieldMs, maxTokens);
	}

	function inTurn<T>(work: () => Promise<T>): Promise<T> {
		const result = turn.then(work);
		turn = result.catch(() => {});
		return result;
	}

	return {
		inTurn,
		refuseWhileRunning,
		/** Cells whose end the model has not seen. */
		awaited: () => [...cells.keys()],

		exec: ({ code }: ExecArgs, call: Call): Promise<Result> =>
			host.profile().mode === "notebook" ? inTurn(() => start(code, call, 1)) : start(code, call, MAX_RUNNING),

		async wait(
			{ cell_id, yield_time_ms = YIELD_MS.wait, max_tokens, terminate }: WaitArgs,
			call: Call,
		): Promise<Result> {
			if (yield_time_ms < 0 || (max_tokens ?? 0) < 0)
				throw new Error("yield_time_ms and max_tokens must be 0 or more.");
			const live = cells.get(cell_id.trim());
			if (live && terminate) live.cell.terminate();
			if (live) return watch(live, call, yield_time_ms, max_tokens);
			const shell = shells.live().some(({ id }) => String(id) === cell_id.trim());
			const hint = shell
				? `\n${cell_id} is a shell session: in exec, use tools.write_stdin({session_id: ${cell_id}}).`
				: "";
			const text = `${resultHeader("failed", performance.now())}Script error:\nexec cell ${cell_id} not found${hint}`;
			return { content: [{ type: "text", text }], details: undefined, isError: true };
		},

		async terminateAll(): Promise<void> {
			const open = running();
			for (const cell of open) cell.terminate();
			await Promise.all(open.map(({ ended }) => ended));
		},
	};
}
