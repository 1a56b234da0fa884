/** What a feature needs in order to start a process for the model while the sandbox is on. */

export type Argv = readonly [program: string, ...args: string[]];

export interface WrapOptions {
	/** Where the program starts. The default is the project. */
	cwd?: string;
	/** Folders in the Notebook's state that this program alone may write. Missing ones are created. */
	writable?: readonly string[];
}

/**
 * Where processes run: inside the sandbox, or outside it for commands that the user approved. The same object is handed
 * out until the policy changes, so a process that was started with another one is out of date.
 */
export interface Place {
	/** Everything that a confined process sends or writes is untrusted, and its process ids mean nothing outside. */
	readonly confined: boolean;
	/** For the shell helper's own files. The helper creates and removes it. */
	readonly tempDir: string;
	/** Variables to add to each process. */
	readonly env: Readonly<Record<string, string>>;
	/** The command line that runs `argv` in this place. Killing that process ends all that it started. */
	wrap(argv: Argv, options?: WrapOptions): Argv;
	/** The id of the program itself, for a signal that it should handle, given the id of the process that wraps it. */
	programPid(wrapperPid: number): number;
}
