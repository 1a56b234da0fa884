/** Where Notebook state lies on disk. */
import { hash } from "node:crypto";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { ifPresent } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import type { NotebookFolders } from "./protocol.ts";
import { processFolder, temporaryFolder } from "./temporary.ts";

/** The nearest folder with a `.git`, else the working directory. */
function projectRoot(cwd: string): string {
	const start = realpathSync(cwd);
	for (let dir = start; ; dir = dirname(dir)) {
		if (existsSync(join(dir, ".git"))) return dir;
		if (dir === dirname(dir)) return start;
	}
}

export interface NotebookSession {
	agentDir: string;
	cwd: string;
	/** Whether the project's saved bindings and hooks may be used. */
	trusted: boolean;
	sessionId: string;
	/** The session has no file, so nothing that it checkpoints may outlive it. */
	temporary: boolean;
	/** The id of the session that this one was forked from. */
	forkOf: string | undefined;
}

export function notebookFolders(session: NotebookSession): NotebookFolders {
	const { agentDir, sessionId, forkOf } = session;
	const folder = (kind: string, key: string) => statePath(agentDir, "notebook", kind, hash("sha256", key).slice(0, 32));
	const saved = {
		session: folder("sessions", sessionId),
		parentSession: forkOf && folder("sessions", forkOf),
		project: session.trusted ? folder("projects", projectRoot(session.cwd)) : undefined,
		profiles: statePath(agentDir, "notebook", "profiles"),
	};
	if (!session.temporary) return saved;

	const own = temporaryFolder(agentDir, sessionId);
	const parent = forkOf && temporaryFolder(agentDir, forkOf);
	return {
		...saved,
		session: join(own, "session"),
		parentSession: parent && join(parent, "session"),
		project: saved.project && join(own, "project"),
		projectOriginal: parent && existsSync(join(parent, "project")) ? join(parent, "project") : saved.project,
		temporary: processFolder(agentDir),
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
