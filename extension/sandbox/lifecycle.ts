/** Starts and stops a session's sandbox. At most one runs at a time. */
import { lazy } from "../../src/common/values.ts";
import type { Policy } from "../../src/sandbox/protocol.ts";
import { type RunningSandbox, startSandbox } from "../../src/sandbox/start.ts";
import type { Host } from "../host/host.ts";

/** The parts of a policy that a running sandbox cannot change. */
const fixedParts = (policy: Policy | undefined) =>
	JSON.stringify(policy && [policy.mode, policy.network, policy.project, policy.writable, policy.repositoryId]);

export function createLifecycle(host: Host) {
	let current: { starting: Promise<RunningSandbox>; policy: Policy } | undefined;
	/** Settles once every earlier sandbox has cleaned up. */
	let closing: Promise<unknown> = Promise.resolve();

	function stop(): Promise<unknown> {
		const stopped = current?.starting.then((sandbox) => sandbox.close());
		current = undefined;
		closing = Promise.allSettled([closing, stopped]);
		return closing;
	}

	/** Registered late, so that it runs after the shell and the kernel have ended their processes in good order. */
	const stopWithSession = lazy(() => host.pi.on("session_shutdown", async () => void (await stop())));

	function start(policy: Policy): NonNullable<typeof current> {
		stopWithSession();
		const attempt = { policy, starting: closing.then(() => startSandbox(policy, host.helperCommand())) };
		// After a failure or an unexpected end, the next use starts a new one.
		const discard = () => void (current === attempt && stop());
		attempt.starting.then(async ({ ended }) => {
			const cause = await ended;
			if (current === attempt) host.tell(`pi-codex: the sandbox ended, with its commands. ${cause.message}`, "warning");
			discard();
		}, discard);
		return attempt;
	}

	return {
		/** The running sandbox, started if need be, once its protections are known to be in place. */
		async ready(policy: Policy): Promise<RunningSandbox> {
			current ??= start(policy);
			const sandbox = await current.starting;
			await sandbox.refresh(policy.protected);
			return sandbox;
		},

		/** Ends the running sandbox, with all its processes, if it cannot enforce this policy. */
		stopIfOutdated(policy: Policy | undefined): void {
			if (fixedParts(policy) !== fixedParts(current?.policy)) void stop();
		},
	};
}
