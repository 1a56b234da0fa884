/** The sandbox of one Pi session: it starts on first use, and again whenever the policy changes. */
import { tmpdir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { explainError, UserError } from "../../src/common/errors.ts";
import { expandHome } from "../../src/common/paths.ts";
import { lazy } from "../../src/common/values.ts";
import type { PlannedPatch } from "../../src/patch/apply.ts";
import { realPath } from "../../src/sandbox/paths.ts";
import { allowedImageFolder, buildPolicy, mayWrite } from "../../src/sandbox/policy.ts";
import type { Policy } from "../../src/sandbox/protocol.ts";
import { refuseSecret } from "../../src/sandbox/secrets.ts";
import { type RunningSandbox, requireSupportedSystem, startSandbox } from "../../src/sandbox/start.ts";
import { policyGuidance } from "../../src/sandbox/wording.ts";
import type { Host } from "../host/host.ts";
import { type CommandRequest, createApprovals } from "./approvals.ts";

export type SandboxSession = ReturnType<typeof createSandboxSession>;

/** The parts of a policy that a running sandbox cannot change. */
const fixedParts = (policy: Policy | undefined) =>
	JSON.stringify(policy && [policy.mode, policy.network, policy.project, policy.writable, policy.repositoryId]);

export function createSandboxSession(host: Host) {
	const approvals = createApprovals(host);
	let policy: Policy | undefined;
	/** The settings that `policy` was built from. */
	let builtFrom: string | undefined;
	/** The settings that the footer and the approved prefixes belong to. */
	let followed: string | undefined;
	/** The repository may have changed since the policy was built. */
	let reviewDue = false;
	let current: { starting: Promise<RunningSandbox>; policy: Policy } | undefined;
	let closing: Promise<unknown> = Promise.resolve();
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
		reviewDue = false;
		if (policy?.mode === "workspace-write") warnOfUnusedRoots(host, policy);
		if (fixedParts(policy) !== fixedParts(current?.policy)) void stop();
		return policy;
	}

	function policyInForce(): Policy {
		requireSupportedSystem();
		const isCurrent = !reviewDue && builtFrom === JSON.stringify(host.settings().sandbox);
		const inForce = (isCurrent && policy) || rebuildPolicy();
		if (!inForce || !host.context()) throw new Error("The session has ended.");
		return inForce;
	}

	function stop(): Promise<unknown> {
		const stopped = current?.starting.then((sandbox) => sandbox.close());
		current = undefined;
		closing = Promise.allSettled([closing, stopped]);
		return closing;
	}

	/** Registered late, so that it runs after the shell and the kernel have ended their processes in good order. */
	const stopWithSession = lazy(() =>
		host.pi.on("session_shutdown", async () => {
			followed = undefined;
			await stop();
		}),
	);

	function start(wanted: Policy): NonNullable<typeof current> {
		stopWithSession();
		const attempt = { policy: wanted, starting: closing.then(() => startSandbox(wanted, host.helperCommand())) };
		const forget = () => void (current === attempt && stop());
		attempt.starting.then(async ({ ended }) => {
			const cause = await ended;
			if (current === attempt) host.tell(`pi-codex: the sandbox ended, with its commands. ${cause.message}`, "warning");
			forget();
		}, forget);
		return attempt;
	}

	/** The running sandbox, once its protections are known to be in place. */
	async function ready(): Promise<RunningSandbox> {
		try {
			const wanted = policyInForce();
			current ??= start(wanted);
			const sandbox = await current.starting;
			await sandbox.refresh(wanted.protected);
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
		// The command may be a `git init` or a `git config`.
		reviewDue = true;
	}

	return {
		policy: policyInForce,
		allowedPrefixes: approvals.allowedPrefixes,
		enter: async () => (await ready()).inside,

		followSettings(): void {
			const { sandbox } = host.settings();
			if (followed === JSON.stringify(sandbox)) return;
			followed = JSON.stringify(sandbox);
			approvals.forget();
			showStatus(false);
			if (sandbox.mode === "off") rebuildPolicy();
			// Starting now tells the user of a missing package before they have typed a prompt.
			else ready().catch(() => {});
		},

		reviewPolicy(): void {
			reviewDue = true;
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

/** The build, and the program and source that the helpers run from. */
function ownCode(host: Host): string[] {
	return [host.buildDir, ...host.helperCommand().filter((word) => isAbsolute(word))];
}
