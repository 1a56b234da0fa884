/**
 * Decides whether a quiet command is a server that is up or a watcher that has done its round. Neither ends by itself,
 * so waiting for it is pointless. A wrong yes costs a model request, so doubt means no.
 */
import type { Activity } from "./activity.ts";

export type IdleKind = "server" | "watcher";

export interface IdleSigns {
	command: string;
	/** The end of its output. */
	recent: string;
	/** Since the last input or output. */
	quietMs: number;
	activity: Activity;
	/** An earlier call has found it to be a server, so its address may have scrolled away. */
	knownServer: boolean;
	/** How long it must be quiet unless it says that it waits. Repeated polls ask for more, so that a log wakes few of them. */
	leastQuietMs: number;
}

export const IDLE_QUIET_MS = 300;
/** Time for a timer's work to show, once the timer is due. */
const AFTER_TIMER_MS = 100;

/** A test run may print the address of a server that it is about to test. */
const RUNS_TESTS = /(?<![a-z])(tests?|specs?|pytest|unittest|jest|vitest|mocha|rspec|e2e)(?![a-z/])/i;
const TEST_REPORT =
	/^(TAP version|# Subtest|(not )?ok \d|=+ test session|=== RUN|running \d+ tests?| *[✓✔✗✖] .*\(\d[\d.]* ?m?s\))/m;
/** How servers say that they run until they are stopped. */
const SAYS_IT_SERVES = /\b(ctrl|control)[-+ ]c\b/i;
/** How watchers end a round: tsc, nodemon, node --watch, jest, vitest, esbuild, cargo watch and their kin. */
const SAYS_IT_WATCHES =
	/\b(watching|waiting) for (\w+ )?changes|\bwatching(\.{3}|…| files)|^watch usage|^\[finished running/i;
/** Such lines may follow those words. */
const KEY_HINT = /^\W*press /i;
const ASKS_TO_WATCH = /(?<![\w.])(watch(All)?|nodemon|watchexec)(?![\w./])/;

export function idleKind(signs: IdleSigns): IdleKind | undefined {
	const { command, recent, quietMs, activity, knownServer, leastQuietMs } = signs;
	const { listening, connectedTo, watchesFiles, sleeps, timerMs } = activity;
	if (quietMs < IDLE_QUIET_MS) return undefined;
	const lines = recent.trimEnd().split("\n");
	// A timer that is about to fire may be the job's next step, so it gets the chance to show that.
	const timersHaveFired = quietMs >= timerMs + AFTER_TIMER_MS;
	const settled = timersHaveFired && !sleeps && quietMs >= leastQuietMs;

	const lastLines = lines.slice(-20).join("\n");
	const printedAddress = listening.some((port) =>
		new RegExp(`(:|\\bport\\W{0,3}|\\bon )${port}\\b`, "i").test(lastLines),
	);
	const serves = listening.length > 0 && (knownServer || printedAddress);
	const testsItself =
		RUNS_TESTS.test(command) || TEST_REPORT.test(lastLines) || connectedTo.some((port) => listening.includes(port));
	const saysItServes = !knownServer && SAYS_IT_SERVES.test(lastLines) && !/\bsleep\b/.test(command);
	if (serves && !testsItself && (settled || saysItServes)) return "server";

	const lastWords = lines.findLast((line) => line.trim() !== "" && !KEY_HINT.test(line)) ?? "";
	if (timersHaveFired && SAYS_IT_WATCHES.test(lastWords)) return "watcher";
	const watches = ASKS_TO_WATCH.test(command) || (watchesFiles && !RUNS_TESTS.test(command));
	return watches && settled && connectedTo.length === 0 ? "watcher" : undefined;
}
