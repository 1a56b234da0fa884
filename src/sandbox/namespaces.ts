/** The holder: an idle bubblewrap process that owns the user, mount and network namespaces of a session's sandbox. */
import { spawn } from "node:child_process";
import { UserError } from "../common/errors.ts";
import { mountNamespaceOf, outcomeOf } from "./processes.ts";

export const NAMESPACE_REMEDY =
	"It needs the bubblewrap package, Linux 5.12 or newer, and user namespaces. Containers often forbid those, and Ubuntu 24.04 needs AppArmor's bwrap-userns-restrict profile.";

/** The holder is root in its own user namespace only. That lets the keeper mount there, and grants nothing outside. */
export async function startHolder(bwrap: string, network: boolean) {
	const namespaces = ["--unshare-user", "--uid", "0", "--gid", "0", ...(network ? [] : ["--unshare-net"])];
	const idle = ["/bin/sh", "-c", "echo $$; read -r never"];
	const child = spawn(bwrap, [...namespaces, "--cap-drop", "ALL", "--dev-bind", "/", "/", "--", ...idle], {
		cwd: "/",
		detached: true,
	});
	const ended = outcomeOf(child);
	const started = new Promise<number>((resolve) => child.stdout.once("data", (line) => resolve(Number(String(line)))));
	const pid = await Promise.race([started, ended]);
	if (typeof pid !== "number") throw new UserError(pid.failure, NAMESPACE_REMEDY);
	const mountNamespace = mountNamespaceOf(pid);
	// Every process in that namespace is killed at the end, so there must be no doubt that it is a new one.
	if (!mountNamespace || mountNamespace === mountNamespaceOf(process.pid)) {
		child.stdin.destroy();
		throw new UserError("bubblewrap made no namespace.", NAMESPACE_REMEDY);
	}
	for (const handle of [child, ...child.stdio]) (handle as { unref?(): void } | null)?.unref?.();
	return {
		pid,
		mountNamespace,
		ended,
		isAlive: () => child.exitCode === null && child.signalCode === null,
		// It also ends when this process dies, since that closes its input too.
		stop: () => void child.stdin.destroy(),
	};
}
