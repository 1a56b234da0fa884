/** `pi-codex doctor --live`. */
import { UserError } from "../../src/common/errors.ts";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { oneLine, plural } from "../../src/common/text.ts";
import { VERSION } from "../../src/common/version.ts";
import { findPi } from "../../src/install/pi.ts";
import { runInPi } from "../../src/live-check/launch.ts";
import { confirm, withProgress } from "../ui/ask.ts";
import { Cancelled, printJson, printLine, printNote } from "../ui/terminal.ts";
import { plainCheck, summary } from "./text.ts";

const WHAT_IT_SPENDS = `This sends five small requests, about 6,000 tokens in all, through your own Pi,
login and default model. They count against your plan or API key. If a tool is
refused, each tool is tried in one more request. No tool runs, and none of your
files or sessions are sent.`;

/** Wraps text to the room that is left beside a check's label, on a terminal of 80 columns. */
const wrap = (text: string) => Bun.wrapAnsi(oneLine(text), 64);

export async function doctorLive({ yes, json }: { yes?: boolean; json?: boolean }): Promise<void> {
	const pi = await findPi(defaultAgentDir());
	if (!pi || pi.fault) throw new UserError(pi?.fault ?? "Pi is not installed.", "Run `pi-codex setup`.");
	printNote(WHAT_IT_SPENDS);
	if (!(await confirm("Send them?", { yes }))) throw new Cancelled();
	// Exiting stops Pi and removes the scratch folder, which dying of the signal would not.
	for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(1));

	const { checks: found, ...report } = await withProgress("Asking the service", () => runInPi(pi.command));
	const checks = found.map(({ id, status, detail }) => ({ id, status, detail, fix: null }));
	const ok = checks.every(({ status }) => status !== "fail");
	if (!ok) process.exitCode = 1;
	if (json) return printJson({ ok, version: VERSION, pi: pi.version, platform: process.platform, ...report, checks });

	printLine(report.model ? `\nModel: ${report.model} (${report.route})` : "");
	for (const { id, status, detail, said } of found)
		printLine(
			plainCheck({ id: id.replace(/^tool-.*/, "tool"), status, detail: wrap(detail), fix: said ? wrap(said) : null }),
		);
	printLine(`\n${summary(checks)} Spent ${plural(report.requests, "request")} and ${plural(report.tokens, "token")}.`);
}
