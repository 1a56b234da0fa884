/** How the usage commands print. */
import { isatty } from "node:tty";
import type { Canvas } from "../../src/usage/format.ts";
import { UsageError } from "../ui/terminal.ts";

export interface OutputOptions {
	json?: boolean;
	timezone?: string;
}

const STYLES = { accent: "cyan", bold: "bold", dim: "dim", warning: "yellow", error: "red" } as const;
const WIDEST = 110;

/** A pipe gets no colour, and no name in it is cut. */
export function stdoutCanvas(): Canvas {
	const isTTY = isatty(1);
	const { styleText } = process.getBuiltinModule("node:util");
	const plain = !isTTY || process.env.NO_COLOR || process.env.TERM === "dumb";
	return {
		width: isTTY ? Math.min(process.stdout.columns || 80, WIDEST) : Number.POSITIVE_INFINITY,
		paint: (tone, text) => (plain || !text ? text : styleText(STYLES[tone], text, { validateStream: false })),
		measure: (text) => Bun.stringWidth(text),
	};
}

export function printLines(canvas: Canvas, lines: string[]): void {
	const text = lines.join("\n");
	console.log(Number.isFinite(canvas.width) ? Bun.wrapAnsi(text, canvas.width, { trim: false }) : text);
}

/** Makes `--timezone` the zone of the whole process, so that filters, totals and times cannot disagree. */
export function adoptTimezone({ timezone }: OutputOptions): void {
	if (timezone === undefined || timezone === "local") return;
	try {
		const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: timezone }).resolvedOptions();
		// `Intl` accepts an offset such as +02:00 as a zone, but `TZ` does not.
		if (/^[+-]/.test(timeZone)) throw new RangeError();
		process.env.TZ = timeZone;
	} catch {
		throw new UsageError(`There is no time zone "${timezone}".`, "Use an IANA name, such as Europe/Berlin or UTC.");
	}
}
