/**
 * Guesses whether the user gave Pi a list of tools with `--tools`, or a host with the SDK's `tools`. Pi does not say.
 *
 * Assumes: such a list removes every tool that it does not name from `getAllTools()`, and Pi has `grep`, `find` and `ls`.
 * So we assume such a list when one of those three and one of our tools are both missing.
 *
 * If that fails: we see no list. A resumed session then takes its earlier record of what the user selected, never more
 * than Pi has registered; where that leaves out a tool that we need, Pi's tools stay and the user is told.
 */
const RARELY_EXCLUDED = ["grep", "find", "ls"];

export function hasToolAllowlist(registered: string[], ours: string[]): boolean {
	const someMissing = (names: string[]) => names.some((name) => !registered.includes(name));
	return someMissing(RARELY_EXCLUDED) && someMissing(ours);
}
