/** A failure that a person can act on: one line of cause and one of remedy. */
export class UserError extends Error {
	readonly remedy: string | undefined;

	constructor(cause: string, remedy?: string) {
		super(cause);
		this.remedy = remedy;
	}
}

export function errorMessage(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}

/** The cause, followed by the remedy when the error has one. */
export function explainError(error: unknown): string {
	return error instanceof UserError && error.remedy ? `${error.message}\n${error.remedy}` : errorMessage(error);
}

/** How a tool's failure is put to the model: the cause, and what to do about it. */
export function toolFailureText(tool: string, error: unknown): string {
	const remedy = error instanceof UserError ? (error.remedy ?? "") : "";
	// A remedy is a clause that follows the cause, or sentences on a line of their own.
	const advice = remedy && (/^[A-Z]/.test(remedy) ? `\n${remedy}` : `; ${remedy}`);
	return `${tool} failed: ${errorMessage(error)}${advice}`;
}

/** As `errorMessage`, but in plain words for a path that cannot be followed to its end. */
export function pathErrorMessage(error: unknown): string {
	return errorCode(error) === "ELOOP" ? "its symbolic links form a loop" : errorMessage(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
	return (error as NodeJS.ErrnoException | undefined)?.code;
}
