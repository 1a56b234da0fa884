/**
 * Keeps sections out of the system prompt, also when a hook after ours writes them.
 *
 * Assumes: all `before_agent_start` hooks get the same `sections` object and assign to it, so that a setter on it can
 * ignore them. Pi wraps each section in a tag of its name.
 *
 * If that fails: the section shows, which costs tokens and no more. `showsAnyOf` finds it, so that the user is told.
 */
export function withholdSection(sections: Record<string, string>, name: string): void {
	Object.defineProperty(sections, name, { configurable: true, enumerable: false, get: () => "", set() {} });
}

export function showsAnyOf(systemPrompt: string, names: string[]): boolean {
	return names.some((name) => systemPrompt.includes(`\n<${name}>\n`));
}
