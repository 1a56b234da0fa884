/** The report on a terminal. It is drawn once and stays in the scrollback. */
import { Box, renderToString, Text } from "ink";
import { bar, type Canvas, count, fit, money, percent, spend, tokens } from "../../src/usage/format.ts";
import type { Ledgers, Sum } from "../../src/usage/ledger.ts";
import { groupRows, type Query, type Report, type ReportRow } from "../../src/usage/report.ts";
import { allowanceLines, costParts, DISCLAIMER, spendLines, warningLines } from "../../src/usage/text.ts";
import { UNKNOWN } from "../../src/usage/totals.ts";
import { ACCENT } from "../ui/parts.tsx";
import { chartLines, type Series, seriesOf } from "./chart.ts";
import { stdoutCanvas } from "./output.ts";
import { NOTHING, remarkLines, reportTable, shortPath, spanText, titleOf } from "./plain.ts";

type Share = [name: string, usd: number];

export interface Charts {
	series: Series;
	breakdowns: [title: string, shares: Share[]][];
}

const BREAKDOWNS = [
	["model", "Models"],
	["reasoning", "Reasoning levels"],
	["project", "Projects"],
] as const;
const TOP = 4;
const GUTTER = 4;

export function chartsOf(ledgers: Ledgers, query: Query, sums: Sum[]): Charts {
	const first = sums.reduce((at, sum) => Math.min(at, sum.at), Date.now());
	const last = sums.reduce((at, sum) => Math.max(at, sum.at), Math.min(query.to - 1, Date.now()));
	return {
		series: seriesOf(sums, first, last, stdoutCanvas().width),
		breakdowns: BREAKDOWNS.filter(([by]) => by !== query.by)
			.map(([by, title]): [string, Share[]] => [title, topShares(groupRows(ledgers, sums, by))])
			.filter(([, shares]) => shares.some(([name]) => name !== UNKNOWN)),
	};
}

/** The dearest rows, and one for the rest. Rows without a known price are left to the warnings. */
function topShares(all: ReportRow[]): Share[] {
	const rows = all.filter(({ usd }) => usd > 0);
	const rest = rows.length > TOP ? rows.slice(TOP - 1) : [];
	const shares = rows.slice(0, rows.length - rest.length).map(({ key, usd }): Share => [shortPath(key), usd]);
	return rest.length > 0 ? [...shares, [`${rest.length} more`, rest.reduce((usd, row) => usd + row.usd, 0)]] : shares;
}

export function showDashboard(report: Report, charts: Charts): void {
	const canvas = stdoutCanvas();
	console.log(renderToString(<Dashboard canvas={canvas} report={report} charts={charts} />, { columns: canvas.width }));
}

/** The table comes first: it can be long, and what is printed last is what stays on the screen. */
function Dashboard({ canvas, report, charts }: { canvas: Canvas; report: Report; charts: Charts }) {
	const { totals, current } = report;
	const half = canvas.width >= 72 ? Math.floor((canvas.width - GUTTER) / 2) : canvas.width;
	const breakdowns = [...charts.breakdowns, ["Of which", costParts(report.costs)] as const];
	return (
		<Box flexDirection="column" rowGap={1}>
			<Text>
				<Text bold>{titleOf(report)}</Text> <Text dimColor>{spanText(report)}</Text>
			</Text>
			<Lines lines={totals.requests > 0 ? reportTable(canvas, report, true) : [NOTHING]} />
			{totals.requests > 0 && <Cards totals={totals} width={canvas.width} />}
			{totals.usd > 0 && charts.series.points.length > 1 && (
				<Lines
					lines={[canvas.paint("bold", `Spend per ${charts.series.period}`), ...chartLines(canvas, charts.series)]}
				/>
			)}
			{totals.usd > 0 && (
				<Box flexWrap="wrap" columnGap={GUTTER} rowGap={1}>
					{breakdowns.map(([title, shares]) => (
						<Shares key={title} canvas={{ ...canvas, width: half }} title={title} shares={shares} whole={totals.usd} />
					))}
				</Box>
			)}
			<Lines lines={remarkLines(report)} />
			<Lines lines={allowanceLines(canvas, current, Date.now())} />
			<Lines lines={spendLines(canvas, current)} />
			<Lines lines={[...warningLines(canvas, report.warnings), canvas.paint("dim", DISCLAIMER)]} />
		</Box>
	);
}

function Lines({ lines }: { lines: string[] }) {
	return lines.length > 0 && <Text>{lines.join("\n")}</Text>;
}

function Cards({ totals, width }: { totals: Report["totals"]; width: number }) {
	const prompt = totals.input + totals.cacheRead + totals.cacheWrite;
	const cards = {
		Spend: spend(totals),
		Requests: count(totals.requests),
		Tokens: tokens(prompt + totals.output),
		"Cache hits": percent(prompt > 0 ? (totals.cacheRead / prompt) * 100 : 0),
	};
	return (
		<Box flexWrap="wrap">
			{Object.entries(cards).map(([title, figure]) => (
				<Box
					key={title}
					width={Math.floor(width / (width >= 64 ? 4 : 2))}
					borderStyle="round"
					borderDimColor
					paddingX={1}
					flexDirection="column"
				>
					<Text dimColor>{title}</Text>
					<Text bold color={ACCENT}>
						{figure}
					</Text>
				</Box>
			))}
		</Box>
	);
}

function Shares({ canvas, title, shares, whole }: { canvas: Canvas; title: string; shares: Share[]; whole: number }) {
	// A tiny amount has more decimals, so it can be wider than the total.
	const figures = Math.max(...shares.map(([, usd]) => money(usd).length), money(whole).length);
	const barWidth = Math.floor(canvas.width / 4);
	const nameWidth = canvas.width - figures - barWidth - 7;
	const lines = shares.map(([name, usd]) => {
		const cut = fit(canvas, name, nameWidth);
		const gap = " ".repeat(Math.max(1, nameWidth + 1 + figures - canvas.measure(cut) - money(usd).length));
		return `${cut}${gap}${money(usd)} ${bar(canvas, usd / whole, barWidth)} ${percent((usd / whole) * 100).padStart(4)}`;
	});
	return (
		<Box width={canvas.width}>
			<Lines lines={[canvas.paint("bold", title), ...lines]} />
		</Box>
	);
}
