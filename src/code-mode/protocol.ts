/** What Pi's process and a helper that runs cells say to each other. Values travel as JSON text. */

export const STORE_LIMIT_MIB = 16;
export const CELL_MEMORY_MIB = 1024;
/** A longer delay would overflow and fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** `omitted` counts the bytes that were cut from the middle of a huge text. An image is a data URL. */
export type Part = { text: string; omitted?: number; notifies?: boolean } | { image: string };

/** A key and its JSON, or null once it is removed. */
export type StoreChange = [key: string, json: string | null];

export interface CellStart {
	id: number;
	code: string;
	/** `ALL_TOOLS` as JSON, when it differs from what this helper was last sent. */
	catalog?: string;
	stored: StoreChange[];
	plainCommandOutput?: boolean;
}

export interface CellEnd {
	status: "completed" | "failed" | "terminated";
	error?: string;
	/** What the model should know besides the cell's own output. */
	notes?: string[];
}

export type CallOutcome = { error: string } | { error?: undefined; json?: string };

export interface CellHelper {
	/** Answers as soon as the helper is free to. */
	ping(): true;
	run(start: CellStart): Promise<CellEnd>;
}

export interface CellParent {
	print(cell: number, parts: Part[]): void;
	call(cell: number, name: string, input: string | null): Promise<CallOutcome>;
	yield(cell: number): void;
	store(change: StoreChange): void;
}

/** One run of a TOML tool. `name` is the tool's, for error messages. */
export interface CommandStart {
	id: number;
	name: string;
	program: string;
	args: string[];
	stdin?: string;
	cwd: string;
	env: Record<string, string | undefined>;
}

export interface CommandHelper {
	run(command: CommandStart): Promise<string>;
	cancel(id: number): void;
}
