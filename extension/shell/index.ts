/** Registers `exec_command` and `write_stdin`. The engine loads and starts once a model begins to answer. */
import type { KeyId } from "@earendil-works/pi-tui";
import type { Static, TSchema } from "typebox";
import { lazy } from "../../src/common/values.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { piShell, shellGuidance } from "./launch.ts";
import { EXEC, normalizeArgs, RESULT_SCHEMA, WRITE } from "./parameters.ts";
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

const adapted = (profile: Profile) => profile.adapter === "full";

export function registerShell(host: Host, patcher: Patcher): Shells {
	const { pi } = host;
	const shell = piShell(host);
	/** The calls that have called our tools. Pi numbers theirs `<caller>/<n>`, and a provider's ids can look the same. */
	const callers = new Set<string>();
	const isNested = (id: string) => callers.has(id.slice(0, Math.max(0, id.lastIndexOf("/"))));
	let loaded: ShellTools | undefined;
	const load = lazy(async () => {
		loaded = (await import("./tools.ts")).createShellTools(host, patcher, shell);
		return loaded;
	});

	function register<Schema extends TSchema>(
		{ usage, ...tool }: { name: CommandCall["tool"]; description: string; usage: string; parameters: Schema },
		pick: (tools: ShellTools) => (args: Static<Schema>, call: ToolCall) => Promise<ShellResult>,
	): void {
		pi.registerTool({
			...tool,
			...commandRenderers(tool.name, host.settings),
			label: tool.name,
			outputSchema: RESULT_SCHEMA,
			defaultActive: false,
			prepareArguments: normalizeArgs<Static<Schema>>,
			execute: async (id, args, signal, onUpdate, ctx) =>
				pick(await load())(args, { nested: isNested(id), signal, onUpdate, ctx }),
		});
		host.offerTool({ name: tool.name, when: adapted, usage });
	}

	register(EXEC, (tools) => tools.exec);
	register(WRITE, (tools) => tools.write);
	host.addGuidance((profile) => (adapted(profile) ? [shellGuidance(shell)] : []));

	pi.on("tool_call", ({ toolName, parentToolCallId }) => {
		if (parentToolCallId && (toolName === EXEC.name || toolName === WRITE.name)) callers.add(parentToolCallId);
	});
	// Starting the helper now hides its start-up behind the model's first reply.
	const stopWarming = pi.on("message_start", ({ message }) => {
		if (message.role !== "assistant" || !adapted(host.profile())) return;
		stopWarming();
		load()
			.then((tools) => tools.sessions.engine())
			.catch(() => {});
	});
	pi.on("session_shutdown", async () => (await load.peek())?.close());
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

	return { live: () => [...(loaded?.sessions.live.values() ?? [])] };
}
