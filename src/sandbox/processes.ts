/** The processes that bubblewrap makes, as seen from outside: finding them in /proc, and ending them. */
import type { ChildProcess } from "node:child_process";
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
	const killed = [...wrappers.flatMap(childrenOf), ...wrappers];
	for (const pid of killed) {
		try {
			process.kill(pid, "SIGKILL");
		} catch {
			// It has ended by itself.
		}
	}
	// The state follows the name in brackets. Z and X mean that the process is dead.
	const isRunning = (pid: number) => /\) [^ZX] [^)]*$/.test(readProc(`${pid}/stat`));
	const deadline = Date.now() + END_TIMEOUT_MS;
	// This also runs in an exit handler, which cannot await a timer.
	while (killed.some(isRunning) && Date.now() < deadline)
		Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
}

/** Resolves when a bubblewrap process has ended. `failure` is what to report if that was not expected. */
export function outcomeOf(child: ChildProcess): Promise<{ code: number | null; failure: string }> {
	let stderr = "";
	child.stderr?.on("data", (bytes) => {
		stderr += bytes;
	});
	return new Promise((resolve) => {
		child.on("error", (error) => resolve({ code: null, failure: error.message }));
		child.on("close", (code) => resolve({ code, failure: stderr.trim() || `bubblewrap exited with code ${code}.` }));
	});
}
