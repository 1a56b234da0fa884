/** A call of one of Pi's tools that has the same effect as part of a call of ours. */
export interface Equivalent {
	toolName: "bash" | "read" | "edit" | "write";
	/** The arguments in that tool's schema. A guard may change them in place. */
	input: Record<string, unknown>;
	/** Carries changes to `input` back into our call. Throws when our call cannot express them. */
	applyRewrite(): void;
	/**
	 * Set on a second view of the same action, as `read .env` is of `bash cat .env`. It says whether the user, by answering
	 * this question about the first view, has answered for this one too.
	 */
	coveredBy?(question: string): boolean;
}

export function readEquivalent(path: string, rewrite: (path: string) => void): Equivalent {
	const input = { path };
	return { toolName: "read", input, applyRewrite: () => rewrite(input.path) };
}

/** For `applyRewrite`. Running the call unchanged would ignore the guard, so it is refused. */
export function cannotApplyRewrite(what: string, remedy = ""): Error {
	return new Error(`Blocked: an extension changed ${what}, and this call cannot be changed to match. ${remedy}`.trim());
}
