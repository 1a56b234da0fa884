/**
 * Usage: what Pi and Codex CLI have spent, what is left of a ChatGPT plan's limits, and what to do when one is hit.
 *
 * Responses reach a SQLite ledger live, from the extension, and from session files, through `import/`. A report opens
 * the ledgers with `withImportedLedgers`, reads sums from them, and turns those into text. Codex CLI has a ledger of
 * its own in the same format, so that `usage.db` holds Pi's usage alone, for any query and any release.
 *
 * | Part     | Files                                                                                                |
 * | -------- | ---------------------------------------------------------------------------------------------------- |
 * | Storage  | `rows` (a response), `ledger` (tables), `store` (the file), `sqlite` (drivers), `accounts` (limits)  |
 * | Import   | `import/`, which has its own map in `import.ts`; `polling` (replies that only waited)                |
 * | Backend  | `backend` (endpoints), `credits`, `quota` (after a refusal), `refresh` (fresh limits)                |
 * | Limits   | `limits` (readings and wording), `windows` (reset history), `reset-wait`                             |
 * | Figures  | `totals`, `overview` (this window), `report` (any span), `summary` (the home screen's line)          |
 * | Text     | `text`, `warnings`, `format`, `calendar`; `names` holds what start-up needs                          |
 */
import { existsSync } from "node:fs";
import { statePath } from "../common/paths.ts";
import { type ImportOptions, importSessions } from "./import/import.ts";
import type { CodexSources, PiSources, Sources } from "./import/sources.ts";
import type { Ledger, Ledgers } from "./ledger.ts";
import { ledgerPath, verify, withLedgerOrMemory } from "./store.ts";

interface LedgerLocation<AppSources extends Sources> {
	/** The ledger's file. */
	path: string;
	sources: AppSources;
}

export interface LedgerPlaces {
	pi: LedgerLocation<PiSources>;
	codex?: LedgerLocation<CodexSources>;
}

export interface OpenOptions extends ImportOptions {
	/** Check the ledgers for damage, and read every file again. */
	rescan?: boolean;
}

/** The ledgers in the agent directory. Somebody who has never used Codex CLI gets none for it. */
export function usualPlaces(agentDir: string, pi: PiSources, codex: CodexSources): LedgerPlaces {
	const path = statePath(agentDir, "usage-codex-cli.db");
	const usesCodex = [path, ...codex.folders].some((each) => existsSync(each));
	return { pi: { path: ledgerPath(agentDir), sources: pi }, codex: usesCodex ? { path, sources: codex } : undefined };
}

/** Opens the ledgers, imports what is new, and runs `work` with them and with the warnings that came up. */
export function withImportedLedgers<T>(
	places: LedgerPlaces,
	options: OpenOptions,
	work: (ledgers: Ledgers, warnings: string[]) => Promise<T>,
): Promise<T> {
	function open({ path, sources }: LedgerLocation<Sources>, then: (ledger: Ledger, warnings: string[]) => Promise<T>) {
		return withLedgerOrMemory(path, sources.app, async (ledger, warnings) => {
			if (options.rescan) {
				verify(ledger);
				await ledger.write(() => ledger.run("DELETE FROM files"));
			}
			return then(ledger, [...warnings, ...(await importSessions(ledger, sources, options))]);
		});
	}

	return open(places.pi, (pi, warnings) =>
		places.codex
			? open(places.codex, (codex, more) => work({ pi, codex }, [...warnings, ...more]))
			: work({ pi }, warnings),
	);
}
