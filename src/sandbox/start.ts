/** Starts the sandbox with this system's mechanism. Every failure is an error: nothing falls back to running outside. */
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../common/errors.ts";
import { makePrivateDir } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import type { HelperCommand } from "../helper/start.ts";
import { startBubblewrap } from "./bubblewrap.ts";
import type { Place } from "./place.ts";
import type { Mechanism, Policy } from "./protocol.ts";
import { startSeatbelt } from "./seatbelt.ts";

export interface RunningSandbox extends Pick<Mechanism, "refresh" | "ended"> {
	inside: Place;
	/** For approved commands. Its temporary folder is in the agent directory, where no sandbox can write. */
	outside: Place;
	/** Ends the sandboxed processes and removes what the sandbox created. */
	close(): Promise<void>;
}

/** Throws on a system that has no sandbox. */
export function requireSupportedSystem(platform = process.platform): void {
	if (platform === "linux" || platform === "darwin") return;
	const [system, remedy] = platform === "win32" ? ["Windows", "Run Pi in WSL 2, or set"] : [platform, "Set"];
	throw new UserError(`There is no sandbox on ${system}.`, `${remedy} sandbox.mode to off.`);
}

export async function startSandbox(policy: Policy, helper: HelperCommand): Promise<RunningSandbox> {
	requireSupportedSystem();
	// The one folder that is writable in every mode. It holds scratch files and the shell helper's files.
	const ownFolder = join(policy.temp, `pi-codex-${randomUUID()}`);
	const scratch = makePrivateDir(join(ownFolder, "tmp"));
	const removeOwnFolder = () => rmSync(ownFolder, { recursive: true, force: true });
	const start = process.platform === "linux" ? startBubblewrap : startSeatbelt;
	const mechanism = await start(policy, ownFolder, helper).catch((error) => {
		removeOwnFolder();
		throw error;
	});
	return {
		inside: {
			confined: true,
			tempDir: join(ownFolder, "commands"),
			env: {
				// Go builds nothing without a cache that it can write.
				GOCACHE: process.env.GOCACHE ?? join(scratch, "go-build"),
				// Even reading needs some room: shells keep long here-documents in a file, and `sort` spills to one.
				...(policy.mode === "read-only" && { TMPDIR: scratch }),
			},
			wrap(argv, { cwd = policy.project, writable = [] } = {}) {
				return mechanism.wrap(argv, cwd, writable.map(makePrivateDir));
			},
			programPid: mechanism.programPid,
		},
		outside: {
			confined: false,
			tempDir: statePath(policy.agentDir, "approved-commands", randomUUID()),
			env: {},
			wrap: (argv) => argv,
			programPid: (pid) => pid,
		},
		refresh: mechanism.refresh,
		ended: mechanism.ended,
		close: () => mechanism.close().then(removeOwnFolder),
	};
}
