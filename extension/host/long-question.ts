/** A question whose body does not fit the terminal. Pi's own dialog would cut off its end, and the choices with it. */
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { matchesKey, type TUI, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { clamp } from "../../src/common/values.ts";

/** The rows that a dialog's title, borders and hints take, with Pi's footer and widgets around them. */
const OTHER_ROWS = 14;
const MIN_BODY_ROWS = 3;

/** All of it must already be inert. */
export interface QuestionText {
	title: string;
	body: string;
	labels: string[];
}

const wrap = (body: string, width: number) => wrapTextWithAnsi(body.replaceAll("\t", "   "), Math.max(10, width - 2));
const bodyRows = (terminalRows: number, labels: string[]) =>
	Math.max(MIN_BODY_ROWS, terminalRows - OTHER_ROWS - labels.length);

export function fitsTerminal({ body, labels }: QuestionText): boolean {
	return wrap(body, process.stdout.columns).length <= bodyRows(process.stdout.rows, labels);
}

/** Like `ctx.ui.select`, with a body that pages. Resolves to the label that was picked. */
export function selectWithPages(ctx: ExtensionContext, text: QuestionText, signal: AbortSignal) {
	return ctx.ui.custom<string | undefined>((tui, theme, _keybindings, close) => {
		const dismiss = () => close(undefined);
		signal.addEventListener("abort", dismiss);
		return { ...pagedQuestion(tui, theme, text, close), dispose: () => signal.removeEventListener("abort", dismiss) };
	});
}

function pagedQuestion(tui: TUI, theme: Theme, text: QuestionText, close: (label: string | undefined) => void) {
	const { title, body, labels } = text;
	let wrapped = { width: 0, lines: [] as string[] };
	let top = 0;
	let selected = 0;
	const pageRows = () => bodyRows(tui.terminal.rows, labels);

	function render(width: number): string[] {
		if (wrapped.width !== width) wrapped = { width, lines: wrap(body, width) };
		const total = wrapped.lines.length;
		top = clamp(top, 0, Math.max(0, total - pageRows()));
		const page = wrapped.lines.slice(top, top + pageRows());
		const end = top + page.length;
		const lines = [
			theme.fg("accent", theme.bold(title)),
			...page,
			theme.fg(end < total ? "warning" : "dim", `Lines ${top + 1}-${end} of ${total}. Left and right turn the page.`),
			"",
			...labels.map((label, at) => (at === selected ? theme.fg("accent", `> ${label}`) : `  ${label}`)),
			"",
			theme.fg("dim", "up/down choose  enter select  escape cancel"),
		];
		return ["", ...lines.map((line) => truncateToWidth(` ${line}`, width)), ""];
	}

	function handleInput(data: string): void {
		if (matchesKey(data, "enter")) close(labels[selected]);
		else if (matchesKey(data, "escape") || matchesKey(data, "ctrl+c")) close(undefined);
		else if (matchesKey(data, "up")) selected = Math.max(0, selected - 1);
		else if (matchesKey(data, "down")) selected = Math.min(labels.length - 1, selected + 1);
		else if (matchesKey(data, "left") || matchesKey(data, "pageUp")) top -= pageRows();
		else if (matchesKey(data, "right") || matchesKey(data, "pageDown")) top += pageRows();
		tui.requestRender();
	}

	return { render, handleInput, invalidate() {} };
}
