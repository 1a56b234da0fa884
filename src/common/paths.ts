import { homedir } from "node:os";
import { join, resolve } from "node:path";

export function expandHome(path: string): string {
	return path.replace(/^~(?=$|[\\/])/, () => homedir());
}

/** Pi's agent directory, for code that runs outside Pi. Inside Pi, use `host.agentDir`. */
export function defaultAgentDir(): string {
	const configured = process.env.PI_CODING_AGENT_DIR;
	return configured ? resolve(expandHome(configured)) : join(homedir(), ".pi", "agent");
}

/** A path inside our own state directory. */
export function statePath(agentDir: string, ...parts: string[]): string {
	return join(agentDir, "pi-codex", ...parts);
}
