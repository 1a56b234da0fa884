/** What Pi's process and the Notebook kernel say to each other. */
import type { CellHelper } from "../code-mode/protocol.ts";
import { listFew } from "../common/text.ts";
import type { Hook } from "./binding-store.ts";
import type { ExportedBinding } from "./profiles.ts";

export interface NotebookRequest {
	action: string;
	query?: string;
	name?: string;
	names?: string[];
	hook?: Hook | boolean;
}

/** The actions that a running cell may use. */
export const READ_ONLY_ACTIONS = ["status", "list", "diagnostics"];

const MAX_NAMED = 40;

/** Names joined by commas. A long list ends with a count of the rest. */
export function listNames(names: string[]): string {
	return listFew(names, MAX_NAMED);
}

export interface NotebookFolders {
	session: string;
	/** The state to start from when the session has none yet. */
	parentSession?: string;
	/** Unset in a folder that is not trusted. */
	project?: string;
	/** For a session without a file: the project's state, of which `project` is then a temporary copy. */
	projectOriginal?: string;
	profiles: string;
	/** For a session without a file: the folder that the kernel removes when Pi is killed. */
	temporary?: string;
}

export interface KernelOptions {
	folders: NotebookFolders;
	maxHeapMiB: number;
	profile: string;
	/** Drops the session's bindings first. */
	reset: boolean;
}

/**
 * How thorough a checkpoint is. The only way to find a change inside an object is to serialize it again.
 * - `quick` skips large objects that were saved before.
 * - `full` serializes every binding, except those known to be too large.
 * - `explicit` is for a request by the model. It retries those too, and saves again what another Pi has deleted.
 */
export type CheckpointDepth = "quick" | "full" | "explicit";

/**
 * The bindings that a checkpoint skipped or failed to write. `urgent` means that the last cell seems to have changed
 * one.
 */
export interface Unsaved {
	names: string[];
	urgent: boolean;
}

export interface Kernel extends CellHelper {
	/** Restores the bindings, and resolves to what the model should know about that. */
	open(options: KernelOptions): Promise<string[]>;
	/** The startup hooks that have yet to run in this kernel. */
	startupHooks(): string[];
	runStartupHook(name: string): Promise<void>;
	/** Never rejects: a failure is reported with the next result. */
	autosave(depth: CheckpointDepth): Promise<Unsaved>;
	/** Ends the running cell if its code is known to have stopped for good, and says whether it did. */
	interrupt(): boolean;
	manage(request: NotebookRequest): Promise<string>;
	/** The `save` action of a sandboxed kernel, which leaves the writing to Pi's process. */
	exportProfile(name: string): { bindings: ExportedBinding[]; summary: string };
}
