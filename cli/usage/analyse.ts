import { realpathSync, statSync } from "node:fs";
import { UserError } from "../../src/common/errors.ts";
import { defaultAgentDir, expandHome, statePath } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import { listAccounts } from "../../src/usage/accounts.ts";
import { parseDay, startOf } from "../../src/usage/calendar.ts";
import { type ImportOptions, importSessions } from "../../src/usage/import.ts";
import { FOREVER, type Ledger } from "../../src/usage/ledger.ts";
import type { Grouping } from "../../src/usage/names.ts";
import { type Query, reportOf, selectSums } from "../../src/usage/report.ts";
import { piSources } from "../../src/usage/sources.ts";
import { ledgerPath, verify, withAnyLedger } from "../../src/usage/store.ts";
import { isInteractive, printJson, printNote, UsageError } from "../ui/terminal.ts";
import { importing } from "./importing.ts";
import { adoptTimezone, type OutputOptions, printLines, stdoutCanvas } from "./output.ts";

interface Options extends OutputOptions {
	by: Grouping;
	since?: string;
	until?: string;
	all?: boolean;
	account?: string;
	sessions?: string;
	rescan?: boolean;
	csv?: boolean;
}

const DEFAULT_DAYS = 30;

export async function analyse(options: Options): Promise<void> {
	if (options.json && options.csv) throw new UsageError("--json and --csv cannot be combined.", "Choose one.");
	adoptTimezone(options);
	const query = toQuery(options);
	const { path, sources } = await locate(options.sessions);
	const dashboard = !options.json && !options.csv && isInteractive() ? await import("./dashboard.tsx") : undefined;

	async function read(ledger: Ledger, how: ImportOptions, problems: string[]) {
		if (options.rescan) await forgetProgress(ledger);
		const unread = await importSessions(ledger, sources, how);
		return ledger.snapshot(() => {
			checkAccount(ledger, query);
			const sums = selectSums(ledger, query);
			const report = reportOf(ledger, query, sums);
			report.warnings = report.warnings.concat(problems, unread);
			return { report, charts: dashboard?.chartsOf(ledger, query, sums) };
		});
	}

	const { report, charts } = await importing((how) =>
		withAnyLedger(path, (ledger, problems) => read(ledger, how, problems)),
	);

	if (options.json) return printJson(report);
	if (dashboard && charts) return dashboard.showDashboard(report, charts);
	const { reportLines, toCsv } = await import("./plain.ts");
	const canvas = stdoutCanvas();
	if (options.csv) console.log(toCsv(report));
	else printLines(canvas, reportLines(canvas, report));
	for (const warning of report.warnings) printNote(inert(warning));
}

function toQuery({ by, since, until, all, account }: Options): Query {
	const bounded = since !== undefined || until !== undefined || all;
	const from = since !== undefined ? day("--since", since) : bounded ? 0 : startOf("day", Date.now(), 1 - DEFAULT_DAYS);
	const to = until === undefined ? FOREVER : startOf("day", day("--until", until), 1);
	if (from >= to) throw new UsageError(`--since ${since} is after --until ${until}.`, "Swap the two dates.");
	return { by, from, to, account: account?.toLowerCase() };
}

function day(flag: string, text: string): number {
	const at = parseDay(text);
	if (at === undefined) throw new UsageError(`${flag}: "${text}" is not a date.`, "Write it as YYYY-MM-DD.");
	return at;
}

async function locate(folder: string | undefined) {
	const agentDir = defaultAgentDir();
	const own = await piSources(agentDir);
	if (folder === undefined) return { path: ledgerPath(agentDir), sources: own };
	if (!statSync(expandHome(folder), { throwIfNoEntry: false })?.isDirectory()) {
		throw new UserError(`${folder} is not a folder.`, "Give --sessions a folder that holds Pi's .jsonl session files.");
	}
	const tree = realpathSync(expandHome(folder));
	return {
		path: statePath(agentDir, "usage-cache", `${Bun.hash(tree).toString(16)}.db`),
		sources: { trees: [tree], folders: [], codexProviders: own.codexProviders, mirror: true },
	};
}

function forgetProgress(ledger: Ledger): Promise<void> {
	verify(ledger);
	return ledger.write(() => ledger.run("DELETE FROM files"));
}

function checkAccount(ledger: Ledger, { account }: Query): void {
	if (account === undefined || listAccounts(ledger).some(({ key }) => key.startsWith(account))) return;
	throw new UserError(`No recorded account begins with "${account}".`, "List them with --all --by account.");
}
