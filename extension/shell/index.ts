/** Registers `exec_command` and `write_stdin`. The engine loads and starts with the first prompt. */
import type { KeyId } from "@earendil-works/pi-tui";
import type { Static, TObject } from "typebox";
import { lazy } from "../../src/common/values.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { trackHistory } from "./history.ts";
import { piShell, shellGuidance } from "./launch.ts";
import { EXEC, prepareArgs, RESULT_SCHEMA, WRITE } from "./parameters.ts";
import { type CommandCall, commandRenderers, registerExitNotice } from "./render.ts";
import type { LiveSession } from "./sessions.ts";
import type { ShellResult, ShellTools, ToolCall } from "./tools.ts";

export interface Shells {
	/** The commands that still run in the background, oldest first. */
	live(): LiveSession[];
}

const SHORTCUTS = [
	["backgroundShellToggleShortcut", "open", "Watch and type into a background shell"],
	["backgroundShellPrevShortcut", "previous", "Select the previous background shell"],
	["backgroundShellNextShortcut", "next", "Select the next background shell"],
	["backgroundShellCloseShortcut", "stop", "Stop the selected background shell"],
] as const;

const FIRST_REQUEST_MS = 100;

const adapted = (profile: Profile) => profile.adapter === "full";

export function registerShell(host: Host, patcher: Patcher): Shells {
	const { pi } = host;
	const shell = piShell(host);
	/** Calls that a script has made and that have not yet run. Pi tells only its hooks which these are. */
	const nested = new Set<string>();
	let loaded: ShellTools | undefined;
	const live = () => [...(loaded?.sessions.live.values() ?? [])];
	const history = trackHistory(host, live);
	const load = lazy(async () => {
		loaded = (await import("./tools.ts")).createShellTools(host, patcher, shell, history);
		return loaded;
	});

	function register<Schema extends TObject>(
		{ usage, ...tool }: { name: CommandCall["tool"]; description: string; usage: string; parameters: Schema },
		pick: (tools: ShellTools) => (args: Static<Schema>, call: ToolCall) => Promise<ShellResult>,
	): void {
		pi.registerTool({
			...tool,
			...commandRenderers(tool.name, host.settings),
			label: tool.name,
			outputSchema: RESULT_SCHEMA,
			defaultActive: false,
			prepareArguments: (args) => prepareArgs(tool.parameters, args),
			execute: async (id, args, signal, onUpdate, ctx) =>
				pick(await load())(args, { nested: nested.delete(id), signal, onUpdate, ctx }),
		});
		host.offerTool({ name: tool.name, when: adapted, usage });
	}

	register(EXEC, (tools) => tools.exec);
	register(WRITE, (tools) => tools.write);
	host.addGuidance((profile) => (adapted(profile) ? [shellGuidance(shell)] : []));

	pi.on("tool_call", ({ toolName, toolCallId, parentToolCallId }) => {
		if (parentToolCallId && (toolName === EXEC.name || toolName === WRITE.name)) nested.add(toolCallId);
	});
	let warming: NodeJS.Timeout | undefined;
	// The helper starts while the model thinks. A one-off run gets its first request out before that.
	pi.on("agent_start", (_event, { hasUI }) => {
		if (!adapted(host.profile())) return;
		const warm = async () => (await load()).sessions.engine();
		warming ??= setTimeout(() => warm().catch(() => {}), hasUI ? 0 : FIRST_REQUEST_MS).unref();
	});
	pi.on("session_shutdown", async () => {
		clearTimeout(warming);
		await (await load.peek())?.close();
	});
	registerExitNotice(host);

	// Registered with the session, because a project's settings may choose the keys.
	host.onChange(
		lazy(() => {
			for (const [setting, action, description] of SHORTCUTS) {
				const keys = host.settings().ui[setting].toLowerCase() as KeyId;
				pi.registerShortcut(keys, { description, handler: async (ctx) => (await load()).widget[action](ctx) });
			}
		}),
	);

	return { live };
}
