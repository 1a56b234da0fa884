/** Starts the user's own Pi, with its settings and login, in an empty folder and without a session file. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../common/errors.ts";
import { readText } from "../common/files.ts";
import { LIVE_CHECK, type LiveReport, REPORT_VARIABLE } from "./protocol.ts";

const TIME_LIMIT_MINUTES = 5;

/** `pi` is the program that starts Pi. Throws a `UserError` when Pi ends without a report. */
export async function runInPi(pi: string): Promise<LiveReport> {
	const cwd = mkdtempSync(join(tmpdir(), "pi-codex-live-"));
	const [report, stderr] = [join(cwd, "report.json"), join(cwd, "stderr")];
	const child = Bun.spawn([pi, `--${LIVE_CHECK}`, "--no-session", "-p", `/${LIVE_CHECK}`], {
		cwd,
		env: { ...process.env, [REPORT_VARIABLE]: report },
		stdio: ["ignore", "ignore", Bun.file(stderr)],
		timeout: TIME_LIMIT_MINUTES * 60_000,
	});
	const cleanUp = () => {
		child.kill();
		rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
	};
	process.once("exit", cleanUp);
	try {
		await child.exited;
		const text = readText(report);
		if (text) return JSON.parse(text);
		const said = readText(stderr)?.trim().split("\n")[0] ?? "";
		if (said.includes(`--${LIVE_CHECK}`))
			throw new UserError("This Pi does not load this version of pi-codex.", "Run `pi-codex setup`.");
		const cause = child.signalCode
			? `it was stopped after at most ${TIME_LIMIT_MINUTES} minutes`
			: said || `exit code ${child.exitCode}`;
		throw new UserError(`Pi ended without a report: ${cause}`, "Run `pi-codex doctor`.");
	} finally {
		process.off("exit", cleanUp);
		cleanUp();
	}
}
