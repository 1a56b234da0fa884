/** The files that nothing in the sandbox may read. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { statePath } from "../common/paths.ts";
import { inspect, realPath } from "./paths.ts";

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

/** Whether a path leads to one of those files, by any name or link. */
export function isSecret(agentDir: string, path: string): boolean {
	const identify = (file: string) => {
		const stats = inspect(realPath(file));
		return stats && `${stats.dev} ${stats.ino}`;
	};
	const identity = identify(path);
	return identity !== undefined && secretFiles(agentDir).some((file) => identify(file) === identity);
}
