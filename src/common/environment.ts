import { existsSync } from "node:fs";
import { errorCode, errorMessage } from "./errors.ts";

/** `PI_OFFLINE` forbids network use that nobody asked for. */
export function isOffline(): boolean {
	return /^(1|true|yes)$/i.test(process.env.PI_OFFLINE ?? "");
}

export function isRunning(pid: number): boolean {
	try {
		return process.kill(pid, 0);
	} catch (error) {
		return errorCode(error) === "EPERM";
	}
}

/** The system reports a missing working directory, and a program's missing loader, as if the program were missing. */
export function whyNotStarted(error: unknown, program: string, cwd = "."): string {
	if (errorCode(error) !== "ENOENT" || !existsSync(program)) return errorMessage(error);
	return existsSync(cwd) ? "its loader is missing, so it was built for another system" : `${cwd} does not exist`;
}
