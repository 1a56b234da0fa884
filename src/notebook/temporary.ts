/**
 * Where a session without a file (`--no-session`) keeps its checkpoints. It needs them to recover from a crash of its
 * kernel, but they must not outlive it. They are removed when the session ends or Pi goes away. After a power cut, the
 * next Notebook of any session removes them.
 */
import { spawn } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { ifPresent } from "../common/files.ts";
import { statePath } from "../common/paths.ts";

const temporaryRoot = (agentDir: string) => statePath(agentDir, "notebook", "temporary");
const remove = (dir: string) => ifPresent(() => rmSync(dir, { recursive: true, force: true, maxRetries: 2 }));

/** The folders that this process removes when it exits. A reload keeps this module, and so this set. */
const removedAtExit = new Set<string>();

/** Holds the temporary state of every session in this Pi process. */
export function processFolder(agentDir: string): string {
	return join(temporaryRoot(agentDir), String(process.pid));
}

export function temporaryFolder(agentDir: string, sessionId: string): string {
	return join(processFolder(agentDir), Buffer.from(sessionId).toString("base64url"));
}

export function removeTemporaryState(agentDir: string, sessionId: string): void {
	remove(temporaryFolder(agentDir, sessionId));
}

export function removeTemporaryStateAtExit(agentDir: string): void {
	const dir = processFolder(agentDir);
	if (removedAtExit.has(dir)) return;
	removedAtExit.add(dir);
	process.once("exit", () => remove(dir));
	if (process.platform === "win32") return;
	// No handler runs when Pi is killed, but this shell's input ends.
	const cleaner = spawn("/bin/sh", ["-c", 'read -r never; rm -rf -- "$FOLDER"'], {
		cwd: "/",
		env: { PATH: process.env.PATH, FOLDER: dir },
		stdio: ["pipe", "ignore", "ignore"],
		detached: true,
	});
	cleaner.on("error", () => {}).unref();
	(cleaner.stdin as { unref?(): void } | null)?.unref?.();
}

/** Removes what Pi processes that no longer run have left behind. */
export function removeAbandonedState(agentDir: string): void {
	const root = temporaryRoot(agentDir);
	for (const pid of ifPresent(() => readdirSync(root)) ?? []) if (!isRunning(Number(pid))) remove(join(root, pid));
}
