/** Finds the lines of a failed command's output that say what failed. Test runners and npm often end on other things. */

/** What package managers print around any command. */
const BOILERPLATE =
	/^\s*$|^npm (notice|warn)\b|^npm (error|ERR!) A complete log|^info Visit |^\[notice\] |^\s*ELIFECYCLE /i;
/** Marks that test runners print above the cause. They count before any error, since passing tests log errors too. */
const FAILED_TEST = /^\s*(not ok\b|FAIL\b|--- FAIL|● .* › |E {3}\S)/;
const ERRORS = [
	/^\s*(FAIL(ED|URE)\b|\(fail\)|[✖✗✘×] |\[(ERROR|error)\] \S)/,
	/^\s*(\w+\.)*\w*(Error|Exception)( \[\w+\])?:/,
	/(^|: |- )(fatal|error|panic)( ?\[?[A-Z]+\d+\]?)?:/i,
	/\bpanicked at\b|: command not found$/,
];

/** At most `count` indexes into `lines`, in order: from the first failure on, or the last lines that say anything. */
export function failureLines(lines: string[], count: number): number[] {
	const telling = lines.flatMap((line, at) => (BOILERPLATE.test(line) ? [] : at));
	const candidates = telling.length > 0 ? telling : [...lines.keys()];
	const firstMatching = (patterns: RegExp[]) =>
		candidates.findIndex((at) => patterns.some((pattern) => pattern.test(lines[at]?.slice(0, 300) ?? "")));
	const failure = [[FAILED_TEST], ERRORS].map(firstMatching).find((at) => at >= 0);
	const lastStart = Math.max(0, candidates.length - count);
	const start = Math.min(failure ?? lastStart, lastStart);
	return candidates.slice(start, start + count);
}
