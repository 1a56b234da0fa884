/** The files that nothing in the sandbox may read. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { statePath } from "../common/paths.ts";
import { inspect, mayBeWithin, realPath } from "./paths.ts";

/** Codex CLI's folder, in its usual place and where `CODEX_HOME` puts it. */
export function codexHomes(): string[] {
	const moved = process.env.CODEX_HOME;
	return [join(homedir(), ".codex"), ...(moved ? [resolve(moved)] : [])];
}

export function secretFiles(agentDir: string): string[] {
	return [
		...[agentDir, join(homedir(), ".pi", "agent")].flatMap((dir) => [
			join(dir, "auth.json"),
			join(dir, "mcp-auth.json"),
		]),
		...codexHomes().flatMap((dir) => [join(dir, "auth.json"), join(dir, ".credentials.json")]),
		// The private key of the phone remote, which can answer approvals.
		statePath(agentDir, "voice", "certificate.json"),
	];
}

/** The stores of undo and rewind, which hold a copy of a login file if one was ever patched or lay in a project. */
export function secretFolders(agentDir: string): string[] {
	return ["patches", "rewind", "unsaved"].map((name) => realPath(statePath(agentDir, name)));
}

/** Whether a path leads to a secret file, by any name or link, or into a secret folder. */
function isSecret(agentDir: string, path: string): boolean {
	const real = realPath(path);
	if (secretFolders(agentDir).some((folder) => mayBeWithin(folder, real))) return true;
	const identify = (file: string) => {
		const stats = inspect(realPath(file));
		return stats && `${stats.dev} ${stats.ino}`;
	};
	const identity = identify(path);
	return identity !== undefined && secretFiles(agentDir).some((file) => identify(file) === identity);
}

/** Throws if a path is secret. Call it before Pi's own process reads or changes a file for the model. */
export function refuseSecret(agentDir: string, path: string): void {
	if (isSecret(agentDir, path)) throw new Error(`The sandbox does not let ${path} be read or changed.`);
}
