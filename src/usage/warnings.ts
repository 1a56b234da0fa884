/** What makes a report's figures less than exact, in words. */
import { existsSync } from "node:fs";
import { plural } from "../common/text.ts";
import { timeText, WEEK } from "./calendar.ts";
import type { Ledger, Sum } from "./ledger.ts";
import type { SetAside } from "./store.ts";
import { totalsOf, UNKNOWN } from "./totals.ts";

export const CUSTOM_ROUTE_WARNING =
	"Accuracy warning: a renamed provider or custom endpoint is included. Its prices and limits may differ from ChatGPT's.";

/** Covers custom endpoints and unknown prices among `sums`, damaged session lines, and a recently rebuilt ledger. */
export function warningsFor(ledgers: Ledger[], sums: readonly Sum[], now: number): string[] {
	const unpriced = sums.filter(({ route }) => !route.priced);
	const models = [...new Set(unpriced.map(({ route }) => route.model || UNKNOWN))].join(", ");
	const files = ledgers
		.flatMap((ledger) =>
			ledger.all<{ path: string; damaged: number }>("SELECT path, damaged FROM files WHERE damaged > 0"),
		)
		.filter(({ path }) => existsSync(path));
	const lines = files.reduce((count, { damaged }) => count + damaged, 0);
	const setAside = ledgers
		.flatMap((ledger) => ledger.get<SetAside>("setAside") ?? [])
		.find(({ at }) => at > now - WEEK);
	return [
		sums.some(({ route }) => route.custom) && CUSTOM_ROUTE_WARNING,
		unpriced.length > 0 &&
			`No price is known for ${plural(totalsOf(unpriced).requests, "request")} (${models}), so spend is higher than shown.`,
		lines > 0 && `${plural(lines, "damaged line")} in session files could not be read. See ${files.at(-1)?.path}`,
		setAside &&
			`The ledger was damaged and was rebuilt from your sessions on ${timeText(setAside.at)}. The old one is ${setAside.path}`,
	].filter((warning) => typeof warning === "string");
}
