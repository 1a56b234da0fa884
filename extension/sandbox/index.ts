/**
 * The sandbox as other features see it. While it is off, nothing but this file and its small imports is loaded.
 *
 * - session.ts: keeps the policy up to date, and checks commands and patches against it
 * - lifecycle.ts: starts and stops the sandbox
 * - approvals.ts: the questions to the user
 * - pi-tools.ts: holds Pi's own tools to the policy
 * - command.ts: `/codex sandbox`
 */
import { type TObject, Type } from "typebox";
import { statePath } from "../../src/common/paths.ts";
import { lazy } from "../../src/common/values.ts";
import { explainFailure } from "../../src/sandbox/model-texts.ts";
import { realPath } from "../../src/sandbox/paths.ts";
import type { Place } from "../../src/sandbox/place.ts";
import { refuseSecret } from "../../src/sandbox/secrets.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import type { CommandRequest } from "./approvals.ts";
import type { SandboxSession } from "./session.ts";

export interface Sandbox {
	/** Whether the settings in force ask for a sandbox. */
	readonly on: boolean;
	/**
	 * Where to start a process for the model, or undefined while the sandbox is off. Call it before each use of that
	 * process too. Rejects when the sandbox cannot start, and then nothing may run.
	 */
	enter(): Promise<Place | undefined>;
	/** Like `enter`, but asks the user about a command that wants to run outside. A refusal rejects with text for the model. */
	placeCommand(request: CommandRequest, workdir: string, signal: AbortSignal | undefined): Promise<Place | undefined>;
	/** For a write that Pi's process makes for the model. Asks the user if the sandbox forbids it, and rejects on a no. */
	approveWrite(path: string, reason: string, signal: AbortSignal | undefined): Promise<void>;
	/** `exec_command`'s declaration, with the approval parameters added while the sandbox is on. */
	declareExec<Tool extends { usage: string; parameters: TObject }>(tool: Tool): Tool;
	/** A remark for the model if a confined process's output looks like the sandbox's doing. */
	explainFailure(output: string, exitCode: number | undefined): string | undefined;
	/**
	 * Where generated images go: the folder in the settings, or one of our own if the sandbox forbids that one. While
	 * the sandbox is on it is a real path, and a link that appears in it later must not be followed.
	 */
	imageFolder(): string;
}

const APPROVAL_PARAMETERS = {
	sandbox_permissions: Type.Optional(
		Type.Unsafe<string>({
			type: "string",
			enum: ["use_default", "require_escalated"],
			description: "require_escalated asks the user to run it outside the sandbox.",
		}),
	),
	justification: Type.Optional(
		Type.String({ description: "With require_escalated: why, in a sentence for the user." }),
	),
	prefix_rule: Type.Optional(
		Type.Array(Type.String(), {
			description:
				'With require_escalated: leading words that the user may allow for the session, like ["git", "push"].',
		}),
	),
};
const APPROVAL_USAGE = 'sandbox_permissions?: "require_escalated", justification?, prefix_rule?: string[]';
/** Those of Pi's own tools that can run a program, or read or write a file's contents. */
const PI_TOOLS = ["bash", "powershell", "read", "grep", "edit", "write"];

export function registerSandbox(host: Host, patcher: Patcher): Sandbox {
	const { pi } = host;
	const isOn = () => host.settings().sandbox.mode !== "off";
	/** Set once loaded, for the callers that cannot wait. */
	let session: SandboxSession | undefined;
	const loaded = lazy(async () => {
		session = (await import("./session.ts")).createSandboxSession(host);
		return session;
	});

	host.onChange(() => {
		if (isOn() || session) void loaded().then((each) => each.applySettings());
	});
	// The user may have changed the repository between runs. This also loads the session before the prompt is built.
	pi.on("before_agent_start", async () => void (isOn() && (await loaded()).markPolicyStale()));
	host.addGuidance((profile) => (isOn() && profile.adapter === "full" && session?.guidance()) || []);
	// A patch that does not match quotes the file's nearest lines, so it must not even read a login file.
	patcher.addReadCheck((path) => {
		if (isOn()) refuseSecret(host.agentDir, path);
	});
	patcher.addCheck((patch, signal) => {
		if (!isOn()) return undefined;
		return session ? session.checkPatch(patch, signal) : loaded().then((each) => each.checkPatch(patch, signal));
	});
	pi.on("tool_call", async (event, ctx) => {
		if (!isOn() || !PI_TOOLS.includes(event.toolName)) return undefined;
		return (await import("./pi-tools.ts")).checkPiTool(await loaded(), event, ctx);
	});
	host.addCommand({
		name: "sandbox",
		description: "Show or switch the sandbox",
		actions: ["off", "workspace-write", "read-only", "network"],
		run: async (words, ctx) => (await import("./command.ts")).runSandboxCommand(host, await loaded(), words, ctx),
	});

	return {
		get on() {
			return isOn();
		},
		enter: async () => (isOn() ? (await loaded()).enter() : undefined),
		placeCommand: async (...args) => (isOn() ? (await loaded()).placeCommand(...args) : undefined),
		async approveWrite(path, reason, signal) {
			if (isOn()) await (await loaded()).approveWrite([realPath(path)], reason, signal);
		},
		declareExec(tool) {
			if (!isOn()) return tool;
			const parameters = Type.Object({ ...tool.parameters.properties, ...APPROVAL_PARAMETERS });
			return { ...tool, parameters, usage: tool.usage.replace("})", `, ${APPROVAL_USAGE}})`) };
		},
		explainFailure(output, exitCode) {
			const { mode, network } = host.settings().sandbox;
			if (mode === "off") return undefined;
			return explainFailure({ mode, network }, host.context()?.hasUI ?? false, output, exitCode);
		},
		imageFolder() {
			const wanted = host.settings().tools.imageOutputDir;
			return isOn() ? (session?.imageFolder(wanted) ?? realPath(statePath(host.agentDir, "images"))) : wanted;
		},
	};
}
