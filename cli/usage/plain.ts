/** A report as a table of text, and as CSV. */
import { homedir } from "node:os";
import { sep } from "node:path";
import { inert, plural } from "../../src/common/text.ts";
import {
	bar,
	type Canvas,
	type Column,
	label,
	money,
	percent,
	QUOTA_COLUMN,
	spend,
	TOTALS_COLUMNS,
	table,
} from "../../src/usage/format.ts";
import type { Report, ReportRow } from "../../src/usage/report.ts";
import { allowanceLines, costParts, DISCLAIMER, paragraphs, spendLines } from "../../src/usage/text.ts";

export const titleOf = ({ app }: Report) =>
	({ pi: "Codex usage", codex: "Codex CLI usage", all: "Codex usage of Pi and Codex CLI" })[app];

/** What the table does not show: what polling cost, and usage in Codex CLI that is left out. */
export function remarkLines({ totals, polling, codexCli }: Report): string[] {
	const share = percent((polling.requests / totals.requests) * 100);
	return [
		polling.requests > 0 &&
			`${plural(polling.requests, "request")} (${share}) only polled a shell session or a cell, for ${spend(polling)}.`,
		codexCli &&
			`Not included: ${spend(codexCli)} in ${plural(codexCli.requests, "request")} of Codex CLI. See --app all or --by app.`,
	].filter((line) => typeof line === "string");
}

export function spanText({ since, until }: Report): string {
	if (since && until) return `${since} to ${until}`;
	return since ? `since ${since}` : until ? `until ${until}` : "all time";
}

export const NOTHING = "No Codex usage is recorded in this span. Try --all, or --sessions for another folder.";

export function shortPath(path: string): string {
	return label(path.startsWith(homedir() + sep) ? `~${path.slice(homedir().length)}` : path);
}

/** With `bars`, each row shows its spend against the dearest row's. */
export function reportTable(canvas: Canvas, { by, rows, totals }: Report, bars = false): string[] {
	const total = { key: "Total", ...totals };
	const most = rows.reduce((usd, row) => Math.max(usd, row.usd), 0);
	// `pi --session` takes the start of an id.
	const length = by === "session" && canvas.width < 100 ? 18 : undefined;
	const name = ({ key, partial, source }: ReportRow) =>
		shortPath(key).slice(0, length) + (source === "session-history" ? " approx." : partial ? " partial" : "");
	const columns: [Column<ReportRow>, ...Column<ReportRow>[]] = [
		{ title: by.charAt(0).toUpperCase() + by.slice(1), cell: name },
		...TOTALS_COLUMNS,
	];
	if (by === "window") columns.push(QUOTA_COLUMN);
	if (by === "session") {
		const project = ({ project = "" }: ReportRow) => label(project.split(/[\\/]/).at(-1) ?? "").slice(0, 20);
		columns.push({ title: "Project", cell: project, left: true });
	}
	const cell = (row: ReportRow) => (row === total ? "" : bar(canvas, row.usd / most, canvas.width >= 100 ? 20 : 14));
	if (bars && most > 0) columns.push({ title: "", cell, left: true, rank: 5 });
	const lines = table(canvas, columns, [...rows, total]);
	return lines.with(-1, canvas.paint("bold", lines.at(-1) ?? ""));
}

export function reportLines(canvas: Canvas, report: Report): string[] {
	const { current, costs, totals } = report;
	return paragraphs([
		[`${titleOf(report)}, ${spanText(report)}`],
		totals.requests > 0 ? reportTable(canvas, report) : [NOTHING],
		totals.usd > 0 ? costParts(costs).map(([cause, usd]) => `${cause}: ${money(usd)}`) : [],
		remarkLines(report),
		allowanceLines(canvas, current, Date.now()),
		spendLines(canvas, current),
		[DISCLAIMER],
	]);
}

const FIGURES = ["usd", "input", "output", "cacheRead", "cacheWrite", "requests", "unpriced"] as const;
const EXTRAS: Partial<Record<Report["by"], (keyof ReportRow)[]>> = {
	session: ["project"],
	window: ["account", "start", "end", "source", "partial", "quotaPercent"],
};

export function toCsv({ by, rows }: Report): string {
	const fields = [...FIGURES, ...(EXTRAS[by] ?? [])];
	const records = [[by, ...fields], ...rows.map((row) => [row.key, ...fields.map((field) => row[field])])];
	return records.map((record) => record.map(csvCell).join()).join("\n");
}

function csvCell(value: string | number | boolean | undefined): string {
	if (typeof value !== "string") return String(value ?? "");
	// A spreadsheet would run a cell that begins like a formula.
	const text = inert(value).replace(/^(?=\s*[=+\-@]|\t)/, "'");
	return /[",;\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
