/** Figures, bars and tables as text, for the command line and for Pi alike. */
import { inert } from "../common/text.ts";
import type { Totals } from "./totals.ts";

export type Tone = "accent" | "bold" | "dim" | "warning" | "error";

/** The width and the colours of the place that shows the text: a terminal, a pipe, or a tab in Pi. */
export interface Canvas {
	width: number;
	ascii?: boolean;
	paint(tone: Tone, text: string): string;
	/** The width of text in columns, not counting colour codes. */
	measure(text: string): number;
}

export const count = (value: number) => Math.round(value).toLocaleString("en-US");

const CENTS = { minimumFractionDigits: 2, maximumFractionDigits: 2 };

/** An amount under a cent gets four decimals, so that it does not read as nothing. */
export function money(usd: number): string {
	return `$${usd > 0 && usd < 0.01 ? Math.max(usd, 0.0001).toFixed(4) : usd.toLocaleString("en-US", CENTS)}`;
}

/** Dollars, with a `+` when requests without a known price come on top. */
export function spend({ usd, unpriced }: Totals): string {
	if (unpriced === 0) return money(usd);
	return usd > 0 ? `${money(usd)}+` : "no price";
}

export function tokens(value: number): string {
	const scale = [1e12, 1e9, 1e6, 1e3].findIndex((unit) => value >= unit * 0.9995);
	if (scale < 0) return count(value);
	return `${(value / 1000 ** (4 - scale)).toPrecision(3)}${"TBMK"[scale]}`;
}

export function percent(value: number): string {
	return value > 0 && value < 1 ? "<1%" : `${count(value)}%`;
}

/** A percentage that is an estimate, such as `~40%`. */
export const roughPercent = (value: number) => `~${percent(value)}`.replace("~<", "<");

export function duration(ms: number): string {
	const minutes = Math.max(1, Math.round(ms / 60_000));
	const [days, hours] = [Math.floor(minutes / 1440), Math.floor(minutes / 60) % 24];
	return days > 0 ? `${days}d ${hours}h` : hours > 0 ? `${hours}h ${minutes % 60}m` : `${minutes}m`;
}

/** Such as `1:05:09`. */
export function countdown(ms: number): string {
	const seconds = Math.max(0, Math.ceil(ms / 1000));
	const two = (value: number) => String(Math.floor(value) % 60).padStart(2, "0");
	return `${Math.floor(seconds / 3600)}:${two(seconds / 60)}:${two(seconds)}`;
}

/** A name from a session or the backend, safe to put in a cell. */
export const label = (text: string) => inert(text).replace(/[\n\t]/g, " ");

export function bar(canvas: Canvas, fraction: number, width: number, tone: Tone = "accent"): string {
	const filled = Math.min(width, fraction > 0 ? Math.max(1, Math.round(fraction * width)) : 0);
	const [full, empty] = canvas.ascii ? ["#", "."] : ["━", "─"];
	return canvas.paint(tone, full.repeat(filled)) + canvas.paint("dim", empty.repeat(width - filled));
}

/** Cuts text to a width. It keeps the end, which is what tells paths apart. */
export function fit(canvas: Canvas, text: string, width: number): string {
	if (canvas.measure(text) <= width) return text;
	const more = canvas.ascii ? "..." : "…";
	const kept = [...text].slice(-width);
	while (kept.length > 0 && canvas.measure(more + kept.join("")) > width) kept.shift();
	return more + kept.join("");
}

export interface Column<Row> {
	title: string;
	cell(row: Row): string;
	/** Aligns the cells to the left. */
	left?: boolean;
	/** Where space is short, columns are left out, starting with the highest rank. One without a rank always stays. */
	rank?: number;
}

const GAP = 2;
const NARROWEST_NAME = 22;

/** The first column holds names, and is cut to fit. */
export function table<Row>(canvas: Canvas, [first, ...rest]: [Column<Row>, ...Column<Row>[]], rows: Row[]): string[] {
	const measureColumn = (column: Column<Row>) => {
		const cells = [column.title, ...rows.map(column.cell)];
		return { ...column, cells, width: cells.reduce((width, cell) => Math.max(width, canvas.measure(cell)), 0) };
	};
	const names = measureColumn(first);
	let columns = rest.map(measureColumn);
	const room = () => columns.reduce((left, { width }) => left - width - GAP, canvas.width);
	for (const dispensable of columns.filter(({ rank }) => rank).sort((a, b) => (b.rank ?? 0) - (a.rank ?? 0))) {
		if (room() < Math.min(names.width, NARROWEST_NAME)) columns = columns.filter((column) => column !== dispensable);
	}
	const width = Math.min(names.width, Math.max(room(), 8));
	const all = [{ left: true, width, cells: names.cells.map((name) => fit(canvas, name, width)) }, ...columns];
	return names.cells.map((_, index) => {
		const cells = all.map(({ cells, left, width }) => {
			const cell = cells[index] ?? "";
			const padding = " ".repeat(Math.max(0, width - canvas.measure(cell)));
			return left ? cell + padding : padding + cell;
		});
		const line = cells.join(" ".repeat(GAP)).trimEnd();
		return index === 0 ? canvas.paint("dim", line) : line;
	});
}

export const TOTALS_COLUMNS: Column<Totals>[] = [
	{ title: "Spend", cell: spend },
	{ title: "Requests", cell: ({ requests }) => count(requests), rank: 1 },
	{ title: "Input", cell: ({ input, cacheWrite }) => tokens(input + cacheWrite), rank: 3 },
	{ title: "Cached", cell: ({ cacheRead }) => tokens(cacheRead), rank: 4 },
	{ title: "Output", cell: ({ output }) => tokens(output), rank: 2 },
];

export const QUOTA_COLUMN: Column<{ quotaPercent?: number }> = {
	title: "Quota",
	cell: ({ quotaPercent }) => (quotaPercent === undefined ? "" : roughPercent(quotaPercent)),
};
