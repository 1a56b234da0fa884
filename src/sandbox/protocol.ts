/** The policy as data, and the interfaces of what enforces it. */
import type { Argv } from "./place.ts";

export type Placeholder = "folder" | "ignored-folder" | "broken-link" | { text: string };

/** A path that stays read-only although it may lie in a writable folder. */
export interface Protected {
	/** Absolute, with links not yet followed: the links on the way are protected too. */
	path: string;
	/**
	 * What to put there while the path does not exist, because only something that exists can be mounted read-only.
	 * - `ignored-folder`: one that git leaves alone. `git stash -u` would fail at removing an empty one
	 * - `broken-link`: takes the name, while programs that test for the path still find nothing there
	 */
	placeholder?: Placeholder;
	/** For a missing file where any placeholder would do harm: if it appears, it is deleted at once. */
	deleteIfCreated?: boolean;
}

export interface Policy {
	mode: "workspace-write" | "read-only";
	network: boolean;
	/** The real path of the working directory. */
	project: string;
	/** The real path of the system's temporary folder. */
	temp: string;
	/** Real paths of folders. Empty in `read-only`. */
	writable: string[];
	protected: Protected[];
	/** Files that can be neither read nor written. */
	secret: string[];
	agentDir: string;
	/** The folder under which a Notebook kernel is given its own checkpoints to write. */
	checkpoints: string;
	/** Changes when the project gains, loses or replaces its git repository. */
	repositoryId: string;
}

/** The helper that keeps the protected paths mounted read-only on Linux. It runs outside the sandbox. */
export interface Keeper {
	/** Protects what the policy names. When the keeper ends, it kills all in `mountNamespace` and deletes `ownFolder`. */
	start(policy: Policy, ownFolder: string, mountNamespace: string): void;
	/** Protects whatever has been replaced or has appeared since the last check. Throws if it cannot. */
	refresh(paths?: Protected[] | null): void;
	/** Ends the sandboxed processes, removes the placeholders and exits. The same happens when Pi dies. */
	end(): void;
}

/** One system's way of enforcing a policy. */
export interface Mechanism {
	/** These two are described in `Place`. */
	wrap(argv: Argv, cwd: string, writable: readonly string[]): Argv;
	programPid(wrapperPid: number): number;
	/** Resolves once the protected paths are known to be protected. `paths` replaces the policy's list. */
	refresh(paths?: Protected[]): Promise<void>;
	/** Resolves with the cause once the mechanism has stopped, on purpose or not. Never rejects. */
	ended: Promise<Error>;
	close(): Promise<void>;
}
