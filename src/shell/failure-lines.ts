/** Finds the lines of a failed command's output that say what failed. Test runners and npm often end on other things. */

/** What package managers print around any command. */
const BOILERPLATE =
	/^\s*$|^npm (notice|warn)\b|^npm (error|ERR!) A complete log|^info Visit |^\[notice\] |^\s*ELIFECYCLE /i;
const FAILURES = [
	/^\s*(not ok\b|FAIL(ED|URE)?\b|--- FAIL|\(fail\)|[✖✗✘×] |● .* › |E {3}\S)/,
	/^\s*(\w+\.)*\w*(Error|Exception)( \[\w+\])?:/,
	/(^|: |- )(fatal|error|panic)( ?\[?[A-Z]+\d+\]?)?:/i,
	/\bpanicked at\b|: command not found$/,
];

/** At most `count` indexes into `lines`, in order: from the first failure on, or the last lines that say anything. */
export function failureLines(lines: string[], count: number): number[] {
	const telling = lines.flatMap((line, at) => (BOILERPLATE.test(line) ? [] : at));
	const candidates = telling.length > 0 ? telling : [...lines.keys()];
	const failure = candidates.findIndex((at) =>
		FAILURES.some((pattern) => pattern.test(lines[at]?.slice(0, 300) ?? "")),
	);
	const lastStart = Math.max(0, candidates.length - count);
	const start = failure < 0 ? lastStart : Math.min(failure, lastStart);
	return candidates.slice(start, start + count);
}
