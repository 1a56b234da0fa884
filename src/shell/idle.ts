/**
 * Decides whether a quiet command is a server that is up, a watcher that has done its round, or an editor without a
 * terminal. None of them ends by itself, so waiting is pointless. A mistake costs a model request, so in doubt the
 * command is taken to be working.
 */
import type { Activity } from "./activity.ts";

const IDLE_KINDS = ["server", "watcher", "editor"] as const;
export type IdleKind = (typeof IDLE_KINDS)[number];
export const isIdleKind = (word: string): word is IdleKind => IDLE_KINDS.includes(word as IdleKind);

export interface IdleSigns {
	command: string;
	/** The end of its output. */
	recent: string;
	/** Since the last input or output. */
	quietMs: number;
	activity: Activity;
	/** It has no terminal, but has sent the cursor jumps of a full-screen program. */
	drewOnPipe: boolean;
	/** An earlier call has found it to be a server, so its address may have scrolled away. */
	knownServer: boolean;
	/** How long it must be quiet, unless it says that it waits. Repeated polls need more, or each log line would end one. */
	leastQuietMs: number;
}

export const IDLE_QUIET_MS = 300;
/** Time for a timer's work to show, once the timer is due. */
const AFTER_TIMER_MS = 100;
/** A watcher that says it waits may have a short timer running to start its next round. A longer timer is not that one. */
const LONGEST_DEBOUNCE_MS = 1_000;

/** A test run may print the address of a server that it is about to test. */
const RUNS_TESTS = /(?<![a-z])(tests?|specs?|pytest|unittest|jest|vitest|mocha|rspec|e2e)(?![a-z/])/i;
const TEST_REPORT =
	/^(TAP version|# Subtest|(not )?ok \d|=+ test session|=== RUN|running \d+ tests?| *[✓✔✗✖] .*\(\d[\d.]* ?m?s\))/m;
/** How servers say that they run until they are stopped. */
const SAYS_IT_SERVES = /\b(ctrl|control)[-+ ]c\b/i;
/** How watchers end a round: tsc, nodemon, node --watch, jest, vitest, esbuild, cargo watch and their kin. */
const SAYS_IT_WATCHES =
	/\b(watching|waiting) for (\w+ )?changes|\bwatching(\.{3}|…| files)|^watch usage|^\[finished running/i;
/** Lines such as `press q to quit`, which a watcher may print after it says that it waits. */
const KEY_HINT = /^\W*press /i;
/** A program, script or option that is named for watching, unless the option turns that off. */
const NAMES_WATCHING = /(?<![\w.]|no-)(watch(All)?|nodemon|watchexec)(?![\w./]|[= ](false|0)\b)/;
/** Quoted text, such as a commit message, and programs whose `watch` follows a remote job until that ends. */
const NOT_ABOUT_FILES = /'[^']*'|"[^"]*"|\b(gh|glab|kubectl) .*/g;

export function idleKind(signs: IdleSigns): IdleKind | undefined {
	const { command, recent, quietMs, activity, knownServer, leastQuietMs } = signs;
	const { listening, connectedTo, watchesFiles, sleeps, timerMs } = activity;
	if (quietMs < IDLE_QUIET_MS) return undefined;
	if (signs.drewOnPipe && activity.runsEditor && !sleeps) return "editor";
	const lines = recent.trimEnd().split("\n");
	// A timer that is about to fire may be the job's next step, so it gets the chance to show that.
	const settled = !sleeps && quietMs >= Math.max(leastQuietMs, timerMs + AFTER_TIMER_MS);

	const lastLines = lines.slice(-20).join("\n");
	const printedAddress = listening.some((port) =>
		new RegExp(`(:|\\bport\\W{0,3}|\\bon )${port}\\b`, "i").test(lastLines),
	);
	const serves = listening.length > 0 && (knownServer || printedAddress);
	const testsItself =
		RUNS_TESTS.test(command) || TEST_REPORT.test(lastLines) || connectedTo.some((port) => listening.includes(port));
	const saysItServes = !knownServer && SAYS_IT_SERVES.test(lastLines) && !/\bsleep\b/.test(command);
	if (serves && !testsItself && !activity.runsClient && (settled || saysItServes)) return "server";

	const lastWords = lines.findLast((line) => line.trim() !== "" && !KEY_HINT.test(line)) ?? "";
	const debounced = timerMs > LONGEST_DEBOUNCE_MS || quietMs >= timerMs + AFTER_TIMER_MS;
	if (debounced && SAYS_IT_WATCHES.test(lastWords)) return "watcher";
	const asksToWatch = NAMES_WATCHING.test(command.replace(NOT_ABOUT_FILES, ""));
	const watches = asksToWatch || (watchesFiles && !RUNS_TESTS.test(command));
	return watches && settled && connectedTo.length === 0 ? "watcher" : undefined;
}
