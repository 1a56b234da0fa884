/**
 * Registers `exec_command` and `write_stdin`. The engine (`src/shell`) loads and starts with the first prompt.
 *
 * A call goes from `parameters` through `tools` and `launch` to `sessions`, which talks to the engine. `wait-limits` and
 * `polls` decide how long it waits, and `explain` what its result explains. `exits` and `history` tell the model of commands that ended.
 * `command-row`, `title`, `row-errors`, `notices`, `widget`, `viewer` and `leaving` are what the user sees.
 */
import type { KeyId } from "@earendil-works/pi-tui";
import type { Static, TObject } from "typebox";
import { plural, resultText } from "../../src/common/text.ts";
import { lazy } from "../../src/common/values.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { ShellDetails } from "../../src/shell/result.ts";
import type { Guards } from "../guards/index.ts";
import type { Host } from "../host/host.ts";
import { type RowView, rowRenderers } from "../host/rows.ts";
import type { Patcher } from "../patch/index.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { createBackgroundCells, type TrackedCell, type YieldedCell } from "./cells.ts";
import { type CommandRow, drawCommandRow } from "./command-row.ts";
import { trackHistory } from "./history.ts";
import { warnBeforeLeaving } from "./leaving.ts";
import { registerNotices, STOPPED_BY_USER } from "./notices.ts";
import { EXEC, prepareArgs, RESULT_SCHEMA, WRITE } from "./parameters.ts";
import { piShell, shellGuidance } from "./pi-shell.ts";
import { type Polls, trackPolls } from "./polls.ts";
import type { LiveSession } from "./sessions.ts";
import type { ShellResult, ShellToolCall, ShellTools } from "./tools.ts";

export type { CommandRow, LiveSession, Polls, TrackedCell };

export interface Shells {
	/** The commands that still run in the background, oldest first. */
	live(): LiveSession[];
}

export interface ShellService extends Shells {
	/** Runs whenever `live()` changes. */
	onChange(listener: () => void): void;
	/** Ends a background command for the user. An id that is gone is ignored. */
	stop(id: number): Promise<void>;
	/** How long a poll waits, for cells as for commands. */
	readonly polls: Polls;
	/** Lists a cell that has yielded beside the background commands, and tells the model when it ends. */
	trackCell(cell: YieldedCell): TrackedCell;
	/** The lines of a command's row, for a command that a cell ran. */
	drawCommand(row: CommandRow, view: RowView): string[];
}

const SHORTCUTS = [
	["backgroundShellToggleShortcut", "open", "Watch and type into a background shell"],
	["backgroundShellPrevShortcut", "previous", "Select the previous background shell"],
	["backgroundShellNextShortcut", "next", "Select the next background shell"],
	["backgroundShellCloseShortcut", "stop", "Stop the selected background shell"],
] as const;

/** In print mode the helper starts this much later, so that it does not hold up the first request. */
const PRINT_MODE_DELAY_MS = 100;

const usesOurShell = (profile: Profile) => profile.adapter === "full";

export function registerShell(host: Host, patcher: Patcher, guards: Guards, sandbox: Sandbox): ShellService {
	const { pi } = host;
	const shell = piShell(host);
	const polls = trackPolls(host);
	const cells = createBackgroundCells();
	/** The ids of pending calls that a script made. Pi tells the `tool_call` hook who made a call, but not the tool. */
	const nested = new Set<string>();
	const changeListeners: (() => void)[] = [];
	let loaded: ShellTools | undefined;
	const live = () => [...(loaded?.sessions.live.values() ?? [])];
	const history = trackHistory(host, live);
	const load = lazy(async () => {
		loaded = (await import("./tools.ts")).createShellTools({
			host,
			patcher,
			guards,
			sandbox,
			shell,
			history,
			polls,
			cells,
		});
		loaded.sessions.listeners.add({
			changed() {
				for (const listener of changeListeners) listener();
			},
		});
		return loaded;
	});
	const drawCommand: ShellService["drawCommand"] = (row, view) => drawCommandRow(row, view, patcher.draw);

	function register<Schema extends TObject>(
		{ name, description, parameters }: { name: CommandRow["tool"]; description: string; parameters: Schema },
		pick: (tools: ShellTools) => (args: Static<Schema>, call: ShellToolCall) => Promise<ShellResult>,
	): void {
		pi.registerTool({
			name,
			description,
			parameters,
			...rowRenderers<ShellDetails>(host.settings, ({ result, ...row }, view) =>
				drawCommand({ ...row, tool: name, text: result && resultText(result), details: result?.details }, view),
			),
			label: name,
			outputSchema: RESULT_SCHEMA,
			defaultActive: false,
			prepareArguments: (args) => prepareArgs(parameters, args),
			execute: async (id, args, signal, onUpdate, ctx) =>
				pick(await load())(args, { id, nested: nested.delete(id), signal, onUpdate, ctx }),
		});
	}

	/** `exec_command` has more parameters while the sandbox is on. */
	let declaredForSandbox: boolean | undefined;
	function declareExec(): void {
		if (declaredForSandbox === sandbox.on) return;
		declaredForSandbox = sandbox.on;
		if (sandbox.on) warnOfUnconfined();
		register(sandbox.declareExec(EXEC), (tools) => tools.exec);
	}
	function warnOfUnconfined(): void {
		const unconfined = live().filter(({ id }) => !loaded?.sessions.find(id)?.place);
		if (unconfined.length === 0) return;
		const { backgroundShellToggleShortcut: open, backgroundShellCloseShortcut: stop } = host.settings().ui;
		const count = plural(unconfined.length, "background command");
		const ids = unconfined.map(({ id }) => id).join(", ");
		const remedy = `${open} shows a command, and ${stop} stops it.`;
		host.tell(`${count} started before the sandbox, and can still do all that you can: ${ids}. ${remedy}`, "warning");
	}
	declareExec();
	host.onChange(declareExec);
	register(WRITE, (tools) => tools.write);
	host.offerTool({
		name: EXEC.name,
		when: usesOurShell,
		get usage() {
			return sandbox.declareExec(EXEC).usage;
		},
	});
	host.offerTool({ name: WRITE.name, when: usesOurShell, usage: WRITE.usage });
	host.addGuidance((profile) => (usesOurShell(profile) ? [shellGuidance(shell)] : []));

	pi.on("tool_call", ({ toolName, toolCallId, parentToolCallId }) => {
		if (parentToolCallId && (toolName === EXEC.name || toolName === WRITE.name)) nested.add(toolCallId);
	});
	let helperTimer: NodeJS.Timeout | undefined;
	// The helper starts while the model thinks, so that the first command does not wait for it.
	pi.on("agent_start", (_event, { hasUI }) => {
		if (!usesOurShell(host.profile())) return;
		const startHelper = async () => (await load()).sessions.engine(await sandbox.enter());
		helperTimer ??= setTimeout(() => startHelper().catch(() => {}), hasUI ? 0 : PRINT_MODE_DELAY_MS).unref();
	});
	warnBeforeLeaving(host, () => [
		...live().map(({ command }) => command),
		...[...cells.running.values()].map(({ source }) => source),
	]);
	pi.on("session_shutdown", async () => {
		clearTimeout(helperTimer);
		cells.listeners.clear();
		await (await load.peek())?.sessions.close();
	});
	registerNotices(host);

	// Registered with the session, because a project's settings may choose the keys.
	host.onChange(
		lazy(() => {
			for (const [setting, action, description] of SHORTCUTS) {
				const keys = host.settings().ui[setting].toLowerCase() as KeyId;
				pi.registerShortcut(keys, { description, handler: async (ctx) => (await load()).widget[action](ctx) });
			}
		}),
	);

	return {
		live,
		onChange: (listener) => void changeListeners.push(listener),
		stop: async (id) => loaded?.sessions.stop(id, STOPPED_BY_USER),
		polls,
		trackCell(yielded) {
			// The widget and the announcements must be loaded first, or they would miss this cell.
			const tracked = load().then(() => cells.track(yielded));
			return {
				ended: (end) => void tracked.then((cell) => cell.ended(end)).catch(() => {}),
				reported: () => void tracked.then((cell) => cell.reported()).catch(() => {}),
			};
		},
		drawCommand,
	};
}
