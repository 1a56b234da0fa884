import { hash } from "node:crypto";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { ifPresent } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import type { Places } from "./protocol.ts";

/** The nearest folder with a `.git`, else the working directory. */
function projectRoot(cwd: string): string {
	const start = realpathSync(cwd);
	for (let dir = start; ; dir = dirname(dir)) {
		if (existsSync(join(dir, ".git"))) return dir;
		if (dir === dirname(dir)) return start;
	}
}

export function notebookPlaces(at: {
	agentDir: string;
	cwd: string;
	trusted: boolean;
	sessionId: string;
	forkOf?: string;
}): Places {
	const root = projectRoot(at.cwd);
	const place = (kind: string, key: string) =>
		statePath(at.agentDir, "notebook", kind, hash("sha256", key).slice(0, 32));
	return {
		session: place("sessions", at.sessionId),
		parentSession: at.forkOf && place("sessions", at.forkOf),
		project: at.trusted ? place("projects", root) : undefined,
		profiles: statePath(at.agentDir, "notebook", "profiles"),
	};
}

/** The folder of pi-codex-conversion's Deno kernel, if it holds state. Bun cannot read that, and we never touch it. */
export function findDenoState(agentDir: string): string | undefined {
	const dir = join(agentDir, "cache", "pi-codex-conversion", "notebook-mode");
	const used = ["projects", "sessions", "profiles"].some(
		(kind) => ifPresent(() => readdirSync(join(dir, kind)))?.length,
	);
	return used ? dir : undefined;
}
