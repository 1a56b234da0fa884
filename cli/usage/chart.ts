/** Spend over time as columns. */
import { type Period, periodNamer, startOf } from "../../src/usage/calendar.ts";
import { type Canvas, money } from "../../src/usage/format.ts";
import type { Sum } from "../../src/usage/ledger.ts";
import { totalsBy } from "../../src/usage/totals.ts";

export interface Series {
	period: Period;
	points: { name: string; usd: number }[];
}

const HEIGHT = 6;
const EIGHTHS = " ▁▂▃▄▅▆▇█";
/** Columns that are kept free for the labels of the vertical axis. */
const MARGIN = 12;

/** Spend per day, week or month: the shortest period whose columns fit the width. If months do not, the oldest go. */
export function seriesOf(sums: Sum[], from: number, to: number, width: number): Series {
	const room = Math.max(1, width - MARGIN);
	const period = (["day", "week"] as const).find((each) => startOf(each, from, room) > to) ?? "month";
	const name = periodNamer(period);
	const spent = new Map(totalsBy(sums, ({ at }) => name(at)).map(({ key, usd }) => [key, usd]));
	const points: Series["points"] = [];
	for (let at = to; points.length < room && at >= startOf(period, from); at = startOf(period, at, -1)) {
		points.unshift({ name: name(at), usd: spent.get(name(at)) ?? 0 });
	}
	return { period, points };
}

export function chartLines(canvas: Canvas, { points }: Series): string[] {
	const most = Math.max(...points.map(({ usd }) => usd));
	const top = money(most);
	const step = Math.max(1, Math.min(6, Math.floor((canvas.width - top.length - 2) / points.length)));
	const heights = points.map(({ usd }) => (usd > 0 ? Math.max(1, Math.round((usd / most) * HEIGHT * 8)) : 0));
	const axis = (text: string, line: string) => canvas.paint("dim", `${text.padStart(top.length)} ${line}`);
	const rows = Array.from({ length: HEIGHT }, (_, row) => {
		const below = (HEIGHT - 1 - row) * 8;
		const glyphs = heights.map((height) => EIGHTHS.charAt(Math.min(8, Math.max(0, height - below))));
		const columns = glyphs.map((glyph) => glyph.repeat(Math.max(1, step - 1)).padEnd(step)).join("");
		return (row === 0 ? axis(top, "┤") : axis("", "│")) + canvas.paint("accent", columns.trimEnd());
	});
	const span = points.length * step;
	const [first = "", last = ""] = [points[0]?.name, points.at(-1)?.name];
	const names = ` ${first}${last.padStart(Math.max(last.length + 2, span - first.length))}`;
	return [...rows, axis("$0", `└${"─".repeat(span)}`), axis("", names)];
}
