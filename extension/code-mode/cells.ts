/** Runs the `exec` and `wait` tools, and keeps the cells whose end the model has not yet seen. */
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { AgentToolResult, AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { Cell, type Watched, type Watcher } from "../../src/code-mode/cell.ts";
import type { ExecArgs, WaitArgs } from "../../src/code-mode/declarations.ts";
import type { CellDetails } from "../../src/code-mode/entries.ts";
import { checkImages } from "../../src/code-mode/images.ts";
import { NestedCalls, type ParentCall } from "../../src/code-mode/nested-calls.ts";
import { describeShellSessions, formatCellResult, missingToolIn } from "../../src/code-mode/result.ts";
import type { Engine } from "../../src/code-mode/runner.ts";
import { DEFAULT_YIELD_MS, parseSource } from "../../src/code-mode/source.ts";
import { withoutUnprintedOutput } from "../../src/code-mode/stored-calls.ts";
import { catalogJson, yieldTimeOfTools } from "../../src/code-mode/tool-set.ts";
import { isRecord } from "../../src/common/values.ts";
import { DEFAULT_OUTPUT_TOKENS } from "../../src/shell/truncate.ts";
import { modelLimits } from "../host/images.ts";
import { executeToolAfterReturn } from "../pi-compat/late-tool-calls.ts";
import type { TrackedCell } from "../shell/index.ts";
import type { Catalog } from "./catalog.ts";
import type { Services } from "./services.ts";

/** One call of `exec` or `wait` by the model. */
export interface CellToolCall {
	id: string;
	signal: AbortSignal | undefined;
	onUpdate: AgentToolUpdateCallback<unknown> | undefined;
	ctx: ExtensionToolContext;
}

type CellResult = AgentToolResult<Partial<CellDetails>>;

interface OpenCell {
	cell: Cell;
	nested: NestedCalls;
	source: string;
	inKernel: boolean;
	/** Set once it has yielded: its entry among the background jobs. */
	background?: TrackedCell;
	/** We stopped it together with its run or its kernel, so its end is no news that should wake the model. */
	stoppedQuietly?: boolean;
}

interface WatchOptions {
	yieldMs: number;
	maxTokens: number | undefined;
	/** A message from the user ends the watch, but not before this much time has passed. */
	graceMs: number;
	/** Added to the details of the result and of each progress update. */
	details?: Partial<CellDetails>;
}

const MAX_RUNNING_CELLS = 16;
/** A quick cell gets to finish although a message from the user is waiting. */
const QUICK_CELL_MS = 1000;
const SHOWN_SOURCE_LENGTH = 200;

export function createCells(
	{ host, shells, sandbox, hooks, names }: Services,
	catalog: Catalog,
	engine: (ctx: ExtensionToolContext) => Promise<Engine>,
) {
	const openCells = new Map<string, OpenCell>();
	const running = () => [...openCells.values()].filter(({ cell }) => !cell.end);
	const canWait = () => host.context() !== undefined && host.pi.getActiveTools().includes(names.wait ?? "");
	/** The calls of `exec` and `wait` that have returned. A yielded cell still calls tools through the latest. */
	const returnedCalls = new WeakSet<CellToolCall>();
	let lastId = 0;
	let openDialogs = 0;
	let kernelQueue: Promise<unknown> = Promise.resolve();
	host.pi.on("ui_prompt_start", () => void openDialogs++);
	host.pi.on("ui_prompt_end", () => void openDialogs--);

	function createWatcher(nested: NestedCalls, call: CellToolCall): Watcher {
		const { id, ctx } = call;
		const executeLate = executeToolAfterReturn(ctx, host.warnOnce);
		const parent: ParentCall = {
			ctx,
			executeTool: (...args) => (returnedCalls.has(call) ? executeLate(...args) : ctx.executeTool(...args)),
		};
		return {
			blocksYield() {
				// Without the `wait` tool, the model could never come back to the cell.
				if (nested.blocking > 0 || !canWait()) return true;
				// Yielding while a guard asks the user, or during a poll whose wait has grown, would only add a poll.
				return nested.open > 0 && (openDialogs > 0 || shells.polls.isRepeatedPoll(id));
			},
			async call(name, input, signal) {
				const outcome = await nested.call(name, input, signal, parent);
				const sessionId = name === "write_stdin" && isRecord(input) ? String(input.session_id) : "";
				if (outcome.error === undefined || !openCells.has(sessionId)) return outcome;
				return { error: `${outcome.error}\n${sessionId} is an exec cell: use the ${names.wait} tool for it.` };
			},
		};
	}

	function stopQuietly(open: OpenCell): void {
		open.stoppedQuietly = true;
		open.cell.terminate();
	}

	/** The listener stays after a yield, so that stopping the run also stops its cells. */
	function stopWithRun(open: OpenCell, signal: AbortSignal | undefined): void {
		const stop = () => stopQuietly(open);
		signal?.addEventListener("abort", stop);
		void open.cell.ended.then(() => signal?.removeEventListener("abort", stop));
		if (signal?.aborted) stop();
	}

	/** Lists the cell in the widget, and has its end announced to the model unless a `wait` returns that first. */
	function moveToBackground(open: OpenCell): TrackedCell {
		const { cell, source } = open;
		const tracked = shells.trackCell({ id: cell.id, source, stop: cell.terminate });
		void cell.ended.then(() => {
			const isNews = openCells.has(String(cell.id)) && !open.stoppedQuietly;
			if (isNews && cell.end) tracked.ended({ status: cell.end.status, output: cell.peek(DEFAULT_OUTPUT_TOKENS) });
			else tracked.reported();
		});
		return tracked;
	}

	async function watchUntilUserSpeaks(
		{ cell, nested }: OpenCell,
		call: CellToolCall,
		{ yieldMs, graceMs }: WatchOptions,
	) {
		const startedAt = performance.now();
		const watched = cell.watch(createWatcher(nested, call), yieldMs);
		let timer: NodeJS.Timeout | undefined;
		const stopListening = shells.polls.onUserMessage(() => {
			timer ??= setTimeout(() => cell.requestYield(), Math.max(0, startedAt + graceMs - performance.now()));
		});
		try {
			return await watched;
		} finally {
			stopListening();
			clearTimeout(timer);
		}
	}

	async function watch(open: OpenCell, call: CellToolCall, options: WatchOptions): Promise<CellResult> {
		const { cell, nested, inKernel } = open;
		const startedAt = performance.now();
		const details = (): CellDetails => ({
			cellId: cell.id,
			status: cell.end?.status ?? "running",
			...(inKernel && { inKernel }),
			...options.details,
			...nested.snapshot(),
		});
		const reportProgress = () => call.onUpdate?.({ content: [], details: details() });
		stopWithRun(open, call.signal);
		if (options.details) reportProgress();
		const watched = await nested.reportWhile(reportProgress, watchUntilUserSpeaks(open, call, options));
		const seconds = (performance.now() - startedAt) / 1000;
		const final = { ...details(), status: watched.end?.status ?? ("running" as const), seconds: +seconds.toFixed(1) };
		nested.startNextRecord();
		if (watched.end) {
			openCells.delete(String(cell.id));
			open.background?.reported();
		} else open.background ??= moveToBackground(open);

		const { content, layout } = await formatWatched(open, watched, seconds, options.maxTokens, call.ctx);
		const calls = final.calls.map((nestedCall) => withoutUnprintedOutput(nestedCall, content[0].text));
		if (calls.some((stored, index) => stored !== final.calls[index]))
			call.onUpdate?.({ content: [], details: { ...final, unstoredCalls: final.calls } });
		returnedCalls.add(call);
		return {
			content,
			details: { ...final, calls, layout },
			...(final.status === "failed" && { isError: true }),
			...(nested.terminate && { terminate: true }),
		};
	}

	async function formatWatched(
		{ cell, nested }: OpenCell,
		{ output, end }: Watched,
		seconds: number,
		maxTokens: number | undefined,
		ctx: ExtensionToolContext,
	) {
		const { agentDir, helperCommand } = host;
		const { images, notes } = await checkImages(output, {
			viewed: nested.viewed,
			limits: modelLimits(ctx),
			agentDir,
			helperCommand,
		});
		const missingTool = missingToolIn(end?.error);
		const advice = [
			missingTool && catalog.explainMissing(missingTool),
			end?.error && sandbox.explainFailure(end.error, 1),
			...describeShellSessions(shells.live()),
		];
		const { content, layout } = formatCellResult({
			status: end?.status ?? `running with cell ID ${cell.id}`,
			seconds,
			output: output.text(maxTokens ?? DEFAULT_OUTPUT_TOKENS),
			error: end?.error,
			notes: [...(end?.notes ?? []), ...notes],
			advice: advice.flatMap((line) => line || []),
			notifications: output.notifications,
		});
		return { content: [content, ...images] satisfies [TextContent, ...ImageContent[]], layout };
	}

	/** Throws when `limit` cells are running already. */
	function refuseWhileRunning(limit: number): void {
		const ids = running().map(({ cell }) => cell.id);
		if (ids.length < limit) return;
		const which = ids.length === 1 ? `Cell ${ids} is` : `Cells ${ids.join(", ")} are`;
		throw new Error(`${which} still running. Use ${names.wait} to finish or terminate first.`);
	}

	async function start(input: string, call: CellToolCall, inKernel: boolean): Promise<CellResult> {
		const { code, yieldMs = DEFAULT_YIELD_MS.exec, maxTokens } = parseSource(input);
		const [tools, runner] = [await catalog.current(call.ctx), await engine(call.ctx)];
		call.signal?.throwIfAborted();
		refuseWhileRunning(inKernel ? 1 : MAX_RUNNING_CELLS);
		const nested = new NestedCalls(catalog, hooks, tools);
		const cell = new Cell(runner, { id: ++lastId, code, catalog: catalogJson(tools) }, createWatcher(nested, call));
		const open = { cell, nested, inKernel, source: code.trim().slice(0, SHOWN_SOURCE_LENGTH).toWellFormed() };
		openCells.set(String(cell.id), open);
		return watch(open, call, { yieldMs: yieldTimeOfTools(code, tools) ?? yieldMs, maxTokens, graceMs: QUICK_CELL_MS });
	}

	/** The kernel runs one cell at a time, so parallel calls that need it take turns. */
	function queueForKernel<T>(work: () => Promise<T>): Promise<T> {
		const result = kernelQueue.then(work);
		kernelQueue = result.catch(() => {});
		return result;
	}

	function cellNotFound(id: string): CellResult {
		const isShell = shells.live().some((session) => String(session.id) === id);
		const { content, layout } = formatCellResult({
			status: "failed",
			seconds: 0,
			error: `exec cell ${id} not found`,
			advice: isShell ? [`${id} is a shell session: in exec, use tools.write_stdin({session_id: ${id}}).`] : [],
		});
		return { content: [content], details: { layout }, isError: true };
	}

	return {
		queueForKernel,
		refuseWhileRunning,
		/** The ids of the cells whose end the model has not seen. */
		openIds: () => [...openCells.keys()],

		exec: ({ code }: ExecArgs, call: CellToolCall): Promise<CellResult> =>
			host.profile().mode === "notebook" ? queueForKernel(() => start(code, call, true)) : start(code, call, false),

		async wait(args: WaitArgs, call: CellToolCall): Promise<CellResult> {
			const { yield_time_ms: askedMs = DEFAULT_YIELD_MS.wait, max_tokens: maxTokens, terminate } = args;
			if (askedMs < 0 || (maxTokens ?? 0) < 0) throw new Error("yield_time_ms and max_tokens must be 0 or more.");
			const id = args.cell_id.trim();
			const open = openCells.get(id);
			if (!open) return cellNotFound(id);
			if (terminate) open.cell.terminate();
			const yieldMs = terminate ? askedMs : shells.polls.waitMs(call.id, `cell ${id}`, askedMs);
			const details = { source: open.source, longestWaitSeconds: yieldMs / 1000 };
			return watch(open, call, { yieldMs, maxTokens, graceMs: 0, details });
		},

		async terminateAll(): Promise<void> {
			const stopping = running();
			for (const open of stopping) stopQuietly(open);
			await Promise.all(stopping.map(({ cell }) => cell.ended));
		},
	};
}
