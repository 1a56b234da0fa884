/** The processes that bubblewrap makes, as Linux's /proc shows them from outside. */
import { readdirSync, readFileSync } from "node:fs";
import { linkTarget } from "./paths.ts";

const END_TIMEOUT_MS = 3000;

function readProc(path: string): string {
	try {
		return readFileSync(`/proc/${path}`, "latin1");
	} catch {
		return "";
	}
}

function childrenOf(pid: number): number[] {
	return readProc(`${pid}/task/${pid}/children`).split(" ").filter(Boolean).map(Number);
}

export const mountNamespaceOf = (pid: number) => linkTarget(`/proc/${pid}/ns/mnt`);

/** bubblewrap starts an init process in the sandbox, whose first child is the program. */
export function programPid(wrapperPid: number): number {
	const [init] = childrenOf(wrapperPid);
	return (init && childrenOf(init)[0]) || wrapperPid;
}

/**
 * Kills every sandbox that was started from this mount namespace, and blocks until they are gone. The system ends all
 * of a sandbox's processes with its init process, which is the last to go.
 */
export function endSandboxes(mountNamespace: string): void {
	const wrappers = readdirSync("/proc")
		.map(Number)
		.filter((pid) => pid && pid !== process.pid && mountNamespaceOf(pid) === mountNamespace);
	const doomed = [...wrappers.flatMap(childrenOf), ...wrappers];
	for (const pid of doomed) {
		try {
			process.kill(pid, "SIGKILL");
		} catch {
			// It has ended by itself.
		}
	}
	const runs = (pid: number) => /\) [^ZX] [^)]*$/.test(readProc(`${pid}/stat`));
	const deadline = Date.now() + END_TIMEOUT_MS;
	while (doomed.some(runs) && Date.now() < deadline) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
}
