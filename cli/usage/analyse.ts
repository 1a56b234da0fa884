/** `pi-codex usage analyse`. */
import { realpathSync, statSync } from "node:fs";
import { UserError } from "../../src/common/errors.ts";
import { defaultAgentDir, expandHome, statePath } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import { listAccounts } from "../../src/usage/accounts.ts";
import { parseDay, startOf } from "../../src/usage/calendar.ts";
import { type CodexSources, codexSources, type PiSources, piSources } from "../../src/usage/import/sources.ts";
import { FOREVER, Ledger, type Ledgers, type Sum } from "../../src/usage/ledger.ts";
import { type LedgerPlaces, usualPlaces, withImportedLedgers } from "../../src/usage/ledgers.ts";
import type { Grouping } from "../../src/usage/names.ts";
import { type Query, reportOf, selectSums } from "../../src/usage/report.ts";
import { isInteractive, printJson, printNote, UsageError } from "../ui/terminal.ts";
import { runImport } from "./importing.ts";
import { adoptTimezone, type OutputOptions, printLines, stdoutCanvas } from "./output.ts";

interface Options extends OutputOptions {
	by: Grouping;
	app?: Query["app"];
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
	const places = await findLedgers(options.sessions, query);
	const dashboard = !options.json && !options.csv && isInteractive() ? await import("./dashboard.tsx") : undefined;

	function read(ledgers: Ledgers, warnings: string[]) {
		return Ledger.snapshot(ledgers, () => {
			const sums = selectSums(ledgers, query);
			checkAccount(ledgers, query, sums);
			const report = reportOf(ledgers, query, sums);
			report.warnings.push(...warnings);
			return { report, charts: dashboard?.chartsOf(ledgers, query, sums) };
		});
	}

	const { report, charts } = await runImport((importOptions) =>
		withImportedLedgers(places, { ...importOptions, rescan: options.rescan }, read),
	);

	if (options.json) return printJson(report);
	if (dashboard && charts) return dashboard.showDashboard(report, charts);
	const { reportLines, toCsv } = await import("./plain.ts");
	const canvas = stdoutCanvas();
	if (options.csv) console.log(toCsv(report));
	else printLines(canvas, reportLines(canvas, report));
	for (const warning of report.warnings) printNote(inert(warning));
}

function toQuery({ by, app, since, until, all, account }: Options): Query {
	const bounded = since !== undefined || until !== undefined || all;
	const from = since !== undefined ? day("--since", since) : bounded ? 0 : startOf("day", Date.now(), 1 - DEFAULT_DAYS);
	const to = until === undefined ? FOREVER : startOf("day", day("--until", until), 1);
	if (from >= to) throw new UsageError(`--since ${since} is after --until ${until}.`, "Swap the two dates.");
	return { by, app: app ?? (by === "app" ? "all" : "pi"), from, to, account: account?.toLowerCase() };
}

function day(flag: string, text: string): number {
	const at = parseDay(text);
	if (at === undefined) throw new UsageError(`${flag}: "${text}" is not a date.`, "Write it as YYYY-MM-DD.");
	return at;
}

/** A folder that `--sessions` names gets ledgers of its own, as a cache. `--app` says whose files it holds. */
async function findLedgers(folder: string | undefined, { app }: Query): Promise<LedgerPlaces> {
	const agentDir = defaultAgentDir();
	const own = await piSources(agentDir);
	if (folder === undefined) return usualPlaces(agentDir, own, codexSources());
	if (!statSync(expandHome(folder), { throwIfNoEntry: false })?.isDirectory()) {
		throw new UserError(`${folder} is not a folder.`, "Give --sessions a folder that holds .jsonl session files.");
	}
	const root = realpathSync(expandHome(folder));
	const cache = (suffix: string) => statePath(agentDir, "usage-cache", `${Bun.hash(root).toString(16)}${suffix}.db`);
	const pi: PiSources = {
		app: "pi",
		folders: app === "codex" ? [] : [root],
		codexProviders: own.codexProviders,
		forgetsDeleted: true,
	};
	const codex: CodexSources = { app: "codex", folders: [root], forgetsDeleted: true };
	return {
		pi: { path: cache(app === "codex" ? "-empty" : ""), sources: pi },
		codex: app === "pi" ? undefined : { path: cache("-codex-cli"), sources: codex },
	};
}

function checkAccount({ pi }: Ledgers, { account }: Query, sums: Sum[]): void {
	if (account === undefined || sums.length > 0 || listAccounts(pi).some(({ key }) => key.startsWith(account))) return;
	throw new UserError(`No recorded account begins with "${account}".`, "List them with --all --by account.");
}
