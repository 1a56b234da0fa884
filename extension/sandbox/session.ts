/** The sandbox of one Pi session: keeps its policy up to date, and holds each command, patch and write to it. */
import { tmpdir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { explainError, UserError } from "../../src/common/errors.ts";
import { expandHome } from "../../src/common/paths.ts";
import type { PlannedPatch } from "../../src/patch/apply.ts";
import { policyGuidance } from "../../src/sandbox/model-texts.ts";
import { realPath } from "../../src/sandbox/paths.ts";
import { allowedImageFolder, buildPolicy, mayWrite } from "../../src/sandbox/policy.ts";
import type { Policy } from "../../src/sandbox/protocol.ts";
import { refuseSecret } from "../../src/sandbox/secrets.ts";
import { type RunningSandbox, requireSupportedSystem } from "../../src/sandbox/start.ts";
import type { Host } from "../host/host.ts";
import { type CommandRequest, createApprovals } from "./approvals.ts";
import { createLifecycle } from "./lifecycle.ts";

export type SandboxSession = ReturnType<typeof createSandboxSession>;

export function createSandboxSession(host: Host) {
	const approvals = createApprovals(host);
	const lifecycle = createLifecycle(host);
	let policy: Policy | undefined;
	/** The settings that `policy` was built from. */
	let builtFrom: string | undefined;
	/** The settings that the footer and the approved prefixes belong to. */
	let appliedSettings: string | undefined;
	/** The repository may have changed since the policy was built. */
	let isPolicyStale = false;
	let hasApprovedInTurn = false;
	let shownStatus: string | undefined;

	/** Builds the policy again. If the running sandbox cannot follow the change, it ends with all its processes. */
	function rebuildPolicy(): Policy | undefined {
		const { sandbox } = host.settings();
		const { mode } = sandbox;
		const cwd = host.context()?.cwd;
		policy =
			mode === "off" || !cwd
				? undefined
				: buildPolicy({ ...sandbox, mode, cwd, temp: tmpdir(), agentDir: host.agentDir, ownCode: ownCode(host) });
		builtFrom = JSON.stringify(sandbox);
		isPolicyStale = false;
		if (policy?.mode === "workspace-write") warnOfUnusedRoots(host, policy);
		lifecycle.stopIfOutdated(policy);
		return policy;
	}

	function policyInForce(): Policy {
		requireSupportedSystem();
		const isCurrent = !isPolicyStale && builtFrom === JSON.stringify(host.settings().sandbox);
		const inForce = (isCurrent && policy) || rebuildPolicy();
		if (!inForce || !host.context()) throw new Error("The session has ended.");
		return inForce;
	}

	/** The running sandbox. If it cannot start, this tells the user and rejects. */
	async function ready(): Promise<RunningSandbox> {
		try {
			const sandbox = await lifecycle.ready(policyInForce());
			showStatus(false);
			return sandbox;
		} catch (error) {
			if (!host.context() || host.settings().sandbox.mode === "off") throw error;
			const text = `The sandbox cannot start, so the model can run nothing. ${explainError(error).replace("\n", " ")}`;
			host.warnOnce(text);
			showStatus(true);
			throw new UserError(text);
		}
	}

	function showStatus(failed: boolean): void {
		const { mode, network } = host.settings().sandbox;
		const text = failed ? "sandbox cannot start" : `sandbox: ${mode}${network ? " + network" : ""}`;
		const status = mode === "off" ? undefined : text;
		if (status !== shownStatus) host.setStatus("sandbox", status, failed ? "error" : "dim");
		shownStatus = status;
	}

	/** Throws for a login file, and returns the paths that need the user's approval. */
	function outsideRoots(paths: string[]): string[] {
		const inForce = policyInForce();
		for (const path of paths) refuseSecret(host.agentDir, path);
		return paths.filter((path) => !mayWrite(inForce, path));
	}

	async function approveCommand(request: CommandRequest, workdir: string, signal: AbortSignal | undefined) {
		await approvals.approveCommand(request, realPath(workdir), policyInForce().project, signal);
		// The command may be a `git init` or a `git config`, which changes the policy. A new repository restarts the
		// sandbox, so in Notebook mode that waits for the next turn: it would kill the kernel in the middle of this cell.
		if (host.profile().mode !== "notebook") isPolicyStale = true;
		hasApprovedInTurn = true;
	}

	// In the other modes too, because a call that ran beside the approved command may have rebuilt the policy too early.
	host.pi.on("turn_end", () => {
		isPolicyStale ||= hasApprovedInTurn;
		hasApprovedInTurn = false;
	});
	host.pi.on("session_shutdown", () => {
		appliedSettings = undefined;
	});

	return {
		policy: policyInForce,
		allowedPrefixes: approvals.allowedPrefixes,
		enter: async () => (await ready()).inside,

		/** After a change of the sandbox's settings: forgets the allowed prefixes, and starts or ends the sandbox. */
		applySettings(): void {
			const { sandbox } = host.settings();
			if (appliedSettings === JSON.stringify(sandbox)) return;
			appliedSettings = JSON.stringify(sandbox);
			approvals.forgetPrefixes();
			showStatus(false);
			if (sandbox.mode === "off") rebuildPolicy();
			// Starting now tells the user of a missing package before they have typed a prompt.
			else ready().catch(() => {});
		},

		markPolicyStale(): void {
			isPolicyStale = true;
		},

		guidance(): string[] {
			try {
				return policyGuidance(policyInForce(), host.context()?.hasUI ?? false);
			} catch (error) {
				return [`The sandbox cannot start, so no command or patch will run: ${explainError(error)}`];
			}
		},

		approveCommand,

		async placeCommand(request: CommandRequest, workdir: string, signal: AbortSignal | undefined) {
			const sandbox = await ready();
			if (request.sandbox_permissions !== "require_escalated") return sandbox.inside;
			await approveCommand(request, workdir, signal);
			return sandbox.outside;
		},

		/** Returns a promise only when it has to ask. */
		checkPatch({ paths, files }: PlannedPatch, signal: AbortSignal | undefined): Promise<void> | undefined {
			const outside = outsideRoots(paths);
			return outside.length > 0 ? approvals.approvePatch(outside, files, signal) : undefined;
		},

		/** `paths` are real paths. */
		async approveWrite(paths: string[], reason: string, signal: AbortSignal | undefined): Promise<void> {
			const outside = outsideRoots(paths);
			if (outside.length > 0) await approvals.approveWrite(outside, reason, signal);
		},

		imageFolder(wanted: string): string | undefined {
			try {
				return allowedImageFolder(policyInForce(), wanted);
			} catch {
				// Without a policy nothing is allowed. The user has been told why when the sandbox tried to start.
				return undefined;
			}
		},
	};
}

function warnOfUnusedRoots(host: Host, { project, writable }: Policy): void {
	for (const root of host.settings().sandbox.writableRoots) {
		if (writable.includes(realPath(resolve(project, expandHome(root))))) continue;
		const rule =
			"It must be an existing folder that is not protected, and not behind a link that the model could change.";
		host.warnOnce(`sandbox.writableRoots: ${root} is left out. ${rule}`);
	}
}

/** pi-codex's own files: its build, and the program and source that the helpers run from. */
function ownCode(host: Host): string[] {
	return [host.buildDir, ...host.helperCommand().filter((word) => isAbsolute(word))];
}
