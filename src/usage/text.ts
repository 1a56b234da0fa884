/** The overview as lines. Sentences are left for the caller to wrap. */
import { plural } from "../common/text.ts";
import { staleReadingText, timeText } from "./calendar.ts";
import {
	bar,
	type Canvas,
	duration,
	label,
	money,
	percent,
	QUOTA_COLUMN,
	roughPercent,
	spend,
	TOTALS_COLUMNS,
	table,
} from "./format.ts";
import type { Comparison, LimitView, Overview } from "./overview.ts";
import type { Costs } from "./totals.ts";

export const DISCLAIMER = "API-equivalent spend, not a subscription charge. Quota shares are estimates.";

const when = (iso: string) => timeText(Date.parse(iso));
const joined = (canvas: Canvas, parts: (string | false | undefined)[]) =>
	parts.filter(Boolean).join(canvas.ascii ? " | " : " · ");

export function overviewLines(canvas: Canvas, overview: Overview, now = Date.now()): string[] {
	const { window, totals, costs, codexCli } = overview;
	const models = [...overview.models, ...(codexCli ? [{ key: "(Codex CLI)", ...codexCli }] : [])];
	const quota = window?.quotaPercent === undefined ? [] : [QUOTA_COLUMN];
	const name = { title: "Model", cell: ({ key }: { key: string }) => label(key) };
	return paragraphs([
		allowanceLines(canvas, overview, now),
		spendLines(canvas, overview),
		models.length > 0 ? table<(typeof models)[number]>(canvas, [name, ...TOTALS_COLUMNS, ...quota], models) : [],
		totals.usd > 0
			? [
					joined(
						canvas,
						costParts(costs).map(([cause, usd]) => `${cause} ${money(usd)}`),
					),
				]
			: [],
		[...warningLines(canvas, overview.warnings), canvas.paint("dim", DISCLAIMER)],
	]);
}

export const problemText = (problem: string) => `${problem}\nThese are the local figures.`;

export function progressText(canvas: Canvas, done: number, total: number): string {
	return total > done
		? `Reading sessions ${bar(canvas, done / total, 30)} ${percent((done / total) * 100)}`
		: "Loading usage";
}

export function paragraphs(blocks: string[][]): string[] {
	return blocks.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ["", ...lines] : lines));
}

export function warningLines(canvas: Canvas, warnings: string[]): string[] {
	return warnings.map((warning) => canvas.paint("warning", label(warning)));
}

export function costParts({
	cacheMisses,
	fastMode,
	compaction,
	keepalive,
	polling,
}: Costs): [cause: string, usd: number][] {
	return Object.entries({
		"Cache misses": cacheMisses,
		"Fast mode": fastMode,
		Compaction: compaction,
		Keepalive: keepalive,
		Polling: polling,
	});
}

export function allowanceLines(canvas: Canvas, overview: Overview, now: number): string[] {
	const { limits, plan, account, balance, resetCredits } = overview;
	if (!limits[0]) return [];
	const seenAt = Date.parse(limits[0].observedAt);
	const facts = [plan && `${label(plan)} plan`, `account ${account}`, staleReadingText(seenAt, now)];
	const gauge = ({ usedPercent: used }: LimitView) =>
		bar(canvas, used / 100, canvas.width >= 100 ? 30 : 16, used >= 90 ? "error" : used >= 75 ? "warning" : "accent");
	const [, ...rows] = table<LimitView>(
		canvas,
		[
			{ title: "", cell: ({ name }) => label(name) },
			{ title: "", cell: gauge, rank: 1 },
			{ title: "", cell: ({ usedPercent }) => `${percent(usedPercent)} used` },
			{ title: "", cell: ({ resetAt }) => `resets ${when(resetAt)}` },
			{
				title: "",
				cell: ({ resetAt }) => canvas.paint("dim", `in ${duration(Date.parse(resetAt) - now)}`),
				left: true,
				rank: 2,
			},
		],
		limits,
	);
	const forecasts = limits.flatMap(({ name, runsOutAt }) =>
		runsOutAt ? `At this rate the ${name} allowance runs out around ${when(runsOutAt)}.` : [],
	);
	const credits = joined(canvas, [
		resetCredits !== undefined && `${plural(resetCredits, "reset credit")} banked`,
		balance && `credit balance: ${label(balance)}`,
	]);
	return [
		`${canvas.paint("bold", "Limits")}  ${canvas.paint("dim", joined(canvas, facts))}`,
		...rows,
		...warningLines(canvas, forecasts),
		...(credits ? [credits] : []),
	];
}

export function spendLines(canvas: Canvas, overview: Overview): string[] {
	const { window, totals, pace, codexCli, fastModeQuotaPercent } = overview;
	const codexShare = codexCli?.quotaPercent ? `, ${roughPercent(codexCli.quotaPercent)} of the allowance` : "";
	const span = window ? `since ${when(window.start)}` : "no reset window is known";
	const note = joined(canvas, [span, window?.partial && "partial: tracking began later"]);
	const versus = (name: string, then: Comparison | undefined) => {
		if (!then) return [];
		const change = `${percent(Math.round(Math.abs(then.changePercent)))} ${then.changePercent < 0 ? "below" : "above"}`;
		return [`${change} the previous ${name} (${money(then.usdPerDay)} a day)`];
	};
	return [
		`${canvas.paint("bold", window ? "This window" : "Last 7 days")}  ${canvas.paint("dim", note)}`,
		joined(canvas, [
			canvas.paint("accent", spend(totals)),
			plural(totals.requests, "request"),
			`${money(pace.usdPerDay)} a day`,
		]),
		...versus("window", pace.previousWindow),
		...versus("month", pace.previousMonth),
		...(codexCli ? [`Codex CLI used another ${spend(codexCli)}${codexShare}`] : []),
		...(fastModeQuotaPercent ? [`Fast mode took an extra ${roughPercent(fastModeQuotaPercent)} of the allowance`] : []),
	];
}
