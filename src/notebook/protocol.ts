/** What Pi's process and the Notebook kernel say to each other. */
import type { CellHelper } from "../code-mode/protocol.ts";

export type Hook = "tool_result" | "startup";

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

export function listed(names: string[]): string {
	const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
	return names.slice(0, MAX_NAMED).join(", ") + more;
}

export interface Places {
	session: string;
	/** The state to start from when the session has none yet. */
	parentSession?: string;
	/** Unset in a folder that is not trusted. */
	project?: string;
	profiles: string;
}

export interface KernelOptions {
	places: Places;
	maxHeapMiB: number;
	profile: string;
	/** Drops the session's bindings first. */
	reset: boolean;
}

/**
 * Finding a change inside an object takes serializing it. A `quick` checkpoint puts that off for large objects that it
 * has saved before, and a `full` one does not. `retry` also tries those again that were too large.
 */
export type Depth = "quick" | "full" | "retry";

/** The bindings that a checkpoint put off or failed to write. It is `urgent` when a cell seems to have changed one. */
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
	autosave(depth: Depth): Promise<Unsaved>;
	/** Ends the running cell if its code is known to have stopped for good, and says whether it did. */
	interrupt(): boolean;
	manage(request: NotebookRequest): Promise<string>;
}
