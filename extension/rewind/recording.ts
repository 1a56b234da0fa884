/** Tells the recorder when runs and tool calls start and end, and sums up each run that changed files. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { identifyToSubagents } from "../../src/patch/subagents.ts";
import { PATCH_TOOL } from "../../src/patch/tool.ts";
import type { Recorder } from "../../src/rewind/recorder.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { pauseForQuestions } from "./questions.ts";
import type { Rewind } from "./service.ts";
import { changeEntriesFrom } from "./session-moves.ts";

/** The recorder loads this long after a run starts, so that the run's first request goes out before it. */
const LOAD_DELAY_MS = 100;
/** In the TUI, the first snapshot is taken while the user types the first prompt. */
const PREPARE_DELAY_MS = 1_000;

interface RunState {
	id: string;
	isRecorded: boolean;
	hasPatches: boolean;
	hasCalls: boolean;
}

export function recordRuns(
	host: Host,
	patcher: Patcher,
	rewind: () => Promise<Rewind>,
	warn: (error: unknown) => void,
): void {
	const { pi } = host;
	identifyToSubagents();
	const shouldRecord = () => host.settings().rewind.enabled && host.profile().adapter === "full";
	/** Whether each tool may change files. Patches do, but the journal records those. */
	const writers = new Map([[PATCH_TOOL, false]]);
	let loading: Promise<Recorder> | undefined;
	let loaded: Recorder | undefined;
	let timer: NodeJS.Timeout | undefined;
	let run: RunState | undefined;

	async function recorder(cwd: string): Promise<Recorder> {
		clearTimeout(timer);
		loading ??= rewind().then((service) => service.createRecorder(cwd));
		loaded = await loading;
		if (run?.isRecorded) loaded.startRun(run.id);
		return loaded;
	}

	function mayWrite(tool: string): boolean {
		if (!writers.has(tool))
			writers.set(tool, !pi.getAllTools().find(({ name }) => name === tool)?.annotations?.readOnlyHint);
		return writers.get(tool) === true;
	}

	async function stop(): Promise<void> {
		clearTimeout(timer);
		const stopping = loading;
		[loading, loaded] = [undefined, undefined];
		await (await stopping)?.close();
	}

	async function finish({ id, isRecorded, hasPatches, hasCalls }: RunState, ctx: ExtensionContext): Promise<void> {
		clearTimeout(timer);
		const hasRecords = await loaded?.endRun();
		if (!isRecorded) {
			// Without patches, undo passes over this run to an earlier one, if there is any, and must say so.
			if (!hasCalls || changeEntriesFrom(0, ctx).length === 0) return;
			const text = hasPatches
				? "Rewind was off for this run, so only its patches are covered."
				: "Rewind was off for a later run, so what that changed stays.";
			return (await rewind()).append({ kind: "note", text, run: id });
		}
		if (!hasPatches && !hasRecords) return;
		const service = await rewind();
		await (await import("./diff.ts")).announceChanges(service, id, ctx);
		service.records.prune();
	}

	pi.on("session_start", (_event, { mode, cwd }) => {
		if (mode !== "tui") return;
		const prepare = async () => shouldRecord() && (await recorder(cwd)).prepare();
		timer = setTimeout(() => prepare().catch(warn), PREPARE_DELAY_MS).unref();
	});
	pi.on("agent_start", (_event, { cwd }) => {
		if (run?.id === patcher.runId()) return;
		run = { id: patcher.runId(), isRecorded: shouldRecord(), hasPatches: false, hasCalls: false };
		clearTimeout(timer);
		if (!run.isRecorded) stop().catch(warn);
		else if (loaded) loaded.startRun(run.id);
		else timer = setTimeout(() => recorder(cwd).catch(warn), LOAD_DELAY_MS).unref();
	});
	pi.on("tool_execution_start", async ({ toolName, toolCallId, args }, ctx) => {
		if (toolName === PATCH_TOOL) await loaded?.patchStarting(ctx.signal).catch(warn);
		if (!run || !mayWrite(toolName)) return;
		run.hasCalls = true;
		const start = async () => (await recorder(ctx.cwd)).callStarting(toolCallId, args, ctx.signal);
		if (run.isRecorded) await start().catch(warn);
	});
	pauseForQuestions(host, () => loaded);
	pi.on("tool_execution_end", ({ toolCallId }) => loaded?.callEnded(toolCallId).catch(warn));
	host.callDialogs.listen({
		opened: () => void loaded?.pauseCalls().catch(warn),
		closed: async () => loaded?.resumeCalls().catch(warn),
	});
	pi.on("agent_settled", (_event, ctx) => run && finish(run, ctx).catch(warn));
	patcher.onApplied(({ id, paths }) => {
		if (run) run.hasPatches = true;
		loaded?.patchApplied(id, paths);
	});
	patcher.beforeClose(stop);
}
