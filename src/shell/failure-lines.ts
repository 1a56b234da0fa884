/** Finds the lines of a failed command's output that say what failed. Test runners and npm often end on other things. */

/** What package managers print around any command. */
const BOILERPLATE =
	/^\s*$|^npm (notice|warn)\b|^npm (error|ERR!) A complete log|^info Visit |^\[notice\] |^\s*ELIFECYCLE /i;
/** Rules, and the bookkeeping that `node --test` puts between a failure and its cause. */
const FILLER = /^\s*(-{3,}|={3,})$|^\s+(duration_ms: [\d.]+|(type|failureType): '\w+')$/;
/** Marks that test runners print above the cause. They count before any error, since passing tests log errors too. */
const FAILED_TEST = /^\s*(not ok\b|FAIL\b|ERROR: \w+ \(\S+\)|--- FAIL|● .* › |E {3}\S|test at .+:\d+:\d+$)/;
const THROWN = /^(# )?\s*(\w+\.)*\w*(Error|Exception)( \[\w+\])?:/;
const ERRORS = [
	/^\s*(FAIL(ED|URE)\b|\(fail\)|[✖✗✘×] |\[(ERROR|error)\] \S)/,
	THROWN,
	/(^|: |- )(fatal|error|panic)( ?\[?[A-Z]+\d+\]?)?:/i,
	/\bpanicked at\b|: command not found$/,
];
/** All that `node --test` says of a file that crashed. What the file threw stands further up. */
const CRASHED_TEST_FILE = /^\s+(error: )?'test failed'$/;
const PYTHON_TRACEBACK = "Traceback (most recent call last):";

/** At most `count` indexes into `lines`, in order: from the first failure on, or the last lines that say anything. */
export function failureLines(lines: string[], count: number): number[] {
	const telling = lines.flatMap((line, at) => (BOILERPLATE.test(line) || FILLER.test(line) ? [] : at));
	const candidates = telling.length > 0 ? telling : [...lines.keys()];
	const texts = candidates.map((at) => lines[at]?.slice(0, 300) ?? "");
	const firstMatching = (patterns: RegExp[]) =>
		texts.findIndex((text) => patterns.some((pattern) => pattern.test(text)));
	const crashed = firstMatching([CRASHED_TEST_FILE]) >= 0;
	const failure = [...(crashed ? [[THROWN]] : []), [FAILED_TEST], ERRORS].map(firstMatching).find((at) => at >= 0);
	const lastStart = Math.max(0, candidates.length - count);
	const start = Math.min(failure ?? lastStart, lastStart);

	// Python names the cause at a traceback's end, so the failure's first line is followed by that end.
	const hasTraceback = failure !== undefined && texts[failure + 1] === PYTHON_TRACEBACK;
	const cause = hasTraceback ? texts.findIndex((text, at) => at > failure + 1 && /^\S/.test(text)) : -1;
	if (failure === undefined || cause < start + count) return candidates.slice(start, start + count);
	return [
		...candidates.slice(failure, failure + 1),
		...candidates.slice(Math.max(failure + 1, cause + 2 - count), cause + 1),
	];
}
