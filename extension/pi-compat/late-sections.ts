/**
 * Writes a section of the system prompt after every other extension has had its turn, since those that run after us may
 * still add tool snippets and guidelines that belong in it.
 *
 * Assumes: all `before_agent_start` hooks get the same `sections` object, and Pi reads it only after the last of them,
 * so that a getter on it runs late.
 *
 * If that fails: Pi has read or copied the section early. It then holds all that was added up to our hook, and
 * `missedLateChanges` is true if anything came later, which the prompt feature reports.
 */
export interface LateSection {
	/** Ask once the run has begun: whether Pi's last reading of the section lacks something that is there now. */
	missedLateChanges(): boolean;
}

export function writeSectionLate(sections: Record<string, string>, name: string, write: () => string): LateSection {
	// An extension that sets the section itself, before or after us, has the last word.
	let replaced = sections[name];
	let lastRead: string | undefined;
	Object.defineProperty(sections, name, {
		enumerable: true,
		configurable: true,
		get() {
			lastRead = replaced ?? write();
			return lastRead;
		},
		set(text: string) {
			replaced = text;
		},
	});
	return { missedLateChanges: () => lastRead !== undefined && lastRead !== (replaced ?? write()) };
}
