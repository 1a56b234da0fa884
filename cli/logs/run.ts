import { basename } from "node:path";
import { UserError } from "../../src/common/errors.ts";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { createLogReader, type SessionLog } from "../../src/transport/log-report.ts";
import { isInteractive, printJson, printNote } from "../ui/terminal.ts";
import { HOW_TO_LOG, isShown, NO_LOGS, recordLine, sessionTable, shortId, summaryLines } from "./format.ts";

const POLL_MS = 300;

function findLog(logs: SessionLog[], query: string): SessionLog {
	const wanted = query.toLowerCase();
	const labels = ({ summary }: SessionLog) =>
		[summary.id, summary.name ?? "", basename(summary.file)].map((label) => label.toLowerCase());
	const exact = logs.filter((log) => log.summary.file === query || labels(log).includes(wanted));
	const loose = logs.filter((log) => labels(log).some((label) => label.includes(wanted)));
	const [found, ...others] = query === "latest" ? logs.slice(0, 1) : exact.length > 0 ? exact : loose;
	if (logs.length === 0) throw new UserError(NO_LOGS, HOW_TO_LOG);
	if (!found) throw new UserError(`No logged session matches "${query}".`, "Run pi-codex logs to list them.");
	if (others.length > 0)
		throw new UserError(`${others.length + 1} logs match "${query}".`, "Give more of the id or of the file's name.");
	return found;
}

/** Prints one session's records and then its new ones, or without a session the new records of all. */
async function follow(read: () => SessionLog[], file: string | undefined, json: boolean): Promise<never> {
	const printed = new Map(file ? [] : read().map(({ summary, records }) => [summary.file, records.length]));
	printNote("Waiting for new records. Press Ctrl+C to stop.");
	for (;;) {
		for (const { summary, records } of read().filter((log) => !file || log.summary.file === file)) {
			for (const record of records.slice(printed.get(summary.file))) {
				if (json) console.log(JSON.stringify({ session: summary.id, ...record }));
				else if (isShown(record)) console.log(`${file ? "" : `${shortId(summary)}  `}${recordLine(record)}`);
			}
			printed.set(summary.file, records.length);
		}
		await Bun.sleep(POLL_MS);
	}
}

export async function showLogs(query: string | undefined, options: { follow?: boolean; json?: boolean }) {
	const read = createLogReader(defaultAgentDir());
	const logs = read();
	const log = query === undefined ? undefined : findLog(logs, query);
	const summaries = logs.map(({ summary }) => summary);
	if (isInteractive() && !options.json && (logs.length > 0 || options.follow))
		await (await import("./browser.tsx")).browse(read, log?.summary.file, options.follow ? POLL_MS : undefined);
	else if (options.follow) await follow(read, log?.summary.file, options.json === true);
	else if (options.json) printJson(log ? { ...log.summary, records: log.records } : summaries);
	else if (log)
		console.log([...summaryLines(log.summary), "", ...log.records.filter(isShown).map(recordLine)].join("\n"));
	else if (logs.length > 0) console.log(sessionTable(summaries).join("\n"));
	else printNote(`${NO_LOGS}\n${HOW_TO_LOG}`);
}
