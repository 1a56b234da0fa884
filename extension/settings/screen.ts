/** The `/codex` screen. */
import type { ExtensionCommandContext, Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, Input, matchesKey, type TUI, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { explainError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { clamp } from "../../src/common/values.ts";
import type { HostInternals } from "../host/create.ts";
import type { PanelView } from "../host/host.ts";
import { glyphs } from "../host/render.ts";
import { type Row, settingRows } from "./rows.ts";
import { aboutLines, holdsSettings, type ScreenTab, TABS, TITLES } from "./tabs.ts";

interface Position {
	tab: ScreenTab;
	row: number;
}

/** The two border lines and Pi's footer. */
const FRAME_ROWS = 6;
/** What the tabs, help and hints need around the list. */
const ROWS_AROUND_LIST = 9;

export async function openScreen(host: HostInternals, tab: ScreenTab, ctx: ExtensionCommandContext): Promise<void> {
	const position = { tab, row: 0 };
	for (;;) {
		const chosen = await ctx.ui.custom<Row | undefined>(
			(tui, theme, _keys, close) => new Screen(host, ctx, position, tui, theme, close),
		);
		await chosen?.run("");
		if (chosen?.leaves !== "returns") return;
	}
}

class Screen implements Component {
	#settings: Row[] = [];
	#problems: string[] = [];
	readonly #panels = new Map<ScreenTab, PanelView[]>();
	#input: Input | undefined;
	#error = "";
	#pageIndex = 0;
	/** Keys wait for the save before them, so that two quick presses are two changes. */
	#queue = Promise.resolve();

	constructor(
		private readonly host: HostInternals,
		private readonly ctx: ExtensionCommandContext,
		private readonly at: Position,
		private readonly tui: TUI,
		private readonly theme: Theme,
		private readonly close: (chosen: Row | undefined) => void,
	) {
		this.#load();
	}

	handleInput(data: string): void {
		this.#queue = this.#queue.then(() => this.#attempt(() => this.#press(data)));
	}

	invalidate(): void {}

	render(width: number): string[] {
		const { theme } = this;
		const inner = width - 2;
		const wrap = (color: ThemeColor, text: string) => wrapTextWithAnsi(theme.fg(color, inert(text)), inner);
		const mutedLabel = (line: string) => line.replace(/^[\w ]+:/, (label) => theme.fg("muted", label));
		const tabs = TABS.map((tab) =>
			tab === this.at.tab ? theme.fg("accent", theme.bold(`[${TITLES[tab]}]`)) : theme.fg("muted", ` ${TITLES[tab]} `),
		);
		const rows = this.#rowLines(inner);
		const selected = this.#rows()[this.at.row];
		const pending = this.ctx.isIdle() ? "" : " Changes apply when this run settles.";
		const layout = (text: string[]) =>
			[
				wrapTextWithAnsi(tabs.join(""), inner),
				this.#problems.flatMap((problem) => wrap("warning", problem)),
				...(holdsSettings(this.at.tab) ? [rows, text] : [text, rows]),
				this.#error ? wrap("error", this.#error) : selected ? wrap("muted", selected.help + pending) : [],
				[
					theme.fg(
						"dim",
						this.#input ? "Enter save, Esc cancel" : "Left/Right tab, Up/Down select, Enter change, Esc close",
					),
				],
			]
				.filter((block) => block.length > 0)
				.flatMap((block, index) => (index === 0 ? block : ["", ...block]));

		const text =
			this.at.tab === "about"
				? aboutLines(this.host).flatMap((line) => wrapTextWithAnsi(mutedLabel(inert(line)), inner))
				: this.#views().flatMap((view) => view.lines(inner));
		const body = layout(this.#page(text, this.tui.terminal.rows - FRAME_ROWS - layout([]).length - 1));
		const rule = theme.fg("border", (this.host.settings().ui.glyphStyle === "ascii" ? "-" : "─").repeat(width));
		return [rule, ...body.map((line) => truncateToWidth(` ${line}`, width)), rule];
	}

	/** The part of a tab's text that fits in `room` lines. */
	#page(text: string[], room: number): string[] {
		if (text.length <= Math.max(room, 3)) return text;
		const size = Math.max(room - 1, 2);
		const pages = Math.ceil(text.length / size);
		this.#pageIndex = clamp(this.#pageIndex, 0, pages - 1);
		const shown = Array.from({ length: size }, (_, line) => text[this.#pageIndex * size + line] ?? "");
		return [...shown, this.theme.fg("dim", `(${this.#pageIndex + 1}/${pages}) < and > for more`)];
	}

	#rowLines(width: number): string[] {
		const { theme } = this;
		const rows = this.#rows();
		const labelWidth = Math.max(0, ...rows.map(({ label, value }) => (value ? label.length : 0))) + 2;
		const room = Math.max(5, this.tui.terminal.rows - FRAME_ROWS - ROWS_AROUND_LIST - 2 * this.#views().length);
		const visible = rows.length > room ? room - 1 : room;
		const first = clamp(this.at.row - (visible >> 1), 0, Math.max(0, rows.length - visible));
		const lines = rows.slice(first, first + visible).map(({ label, value = "" }, index) => {
			const name = inert(label).padEnd(labelWidth);
			if (first + index !== this.at.row) return `  ${name}${theme.fg("muted", inert(value))}`;
			const shown = this.#input?.render(Math.max(8, width - labelWidth - 2))[0] ?? theme.fg("accent", inert(value));
			return theme.fg("accent", `${glyphs(this.host.settings()).arrow.slice(-1)} ${name}`) + shown;
		});
		return rows.length > visible ? [...lines, theme.fg("dim", `  (${this.at.row + 1}/${rows.length})`)] : lines;
	}

	#views(): PanelView[] {
		return this.#panels.get(this.at.tab) ?? [];
	}

	#rows(): Row[] {
		return [...this.#settings, ...this.#views().flatMap((view) => view.actions ?? [])];
	}

	#load(): void {
		const { host, ctx } = this;
		const { tab } = this.at;
		this.#settings = holdsSettings(tab) ? settingRows(host, tab, ctx) : [];
		this.#problems = host.store.read(ctx).problems.flatMap(({ level, message }) => (level === "note" ? [] : message));
		if (this.#panels.has(tab)) return;
		const views: PanelView[] = [];
		this.#panels.set(tab, views);
		for (const panel of host.panels.filter((each) => each.tab === tab)) {
			void this.#attempt(async () => void views.push(await panel.open(ctx, () => this.tui.requestRender())));
		}
	}

	async #attempt(work: () => Promise<void>): Promise<void> {
		try {
			await work();
		} catch (error) {
			this.#error = explainError(error);
		}
		this.tui.requestRender();
	}

	async #press(data: string): Promise<void> {
		this.#error = "";
		const rows = this.#rows();
		const row = rows[this.at.row];
		const enter = matchesKey(data, "enter");
		if (matchesKey(data, "escape") || matchesKey(data, "ctrl+c")) {
			if (!this.#input) this.close(undefined);
			this.#input = undefined;
		} else if (this.#input && !enter) this.#input.handleInput(data);
		else if (enter || matchesKey(data, "space")) await (row && this.#activate(row));
		else if (matchesKey(data, "up")) this.at.row = (this.at.row + rows.length - 1) % rows.length || 0;
		else if (matchesKey(data, "down")) this.at.row = (this.at.row + 1) % rows.length || 0;
		else if (matchesKey(data, "right") || matchesKey(data, "tab")) this.#turn(1);
		else if (matchesKey(data, "left") || matchesKey(data, "shift+tab")) this.#turn(-1);
		else if (matchesKey(data, "pageDown") || data === ">" || matchesKey(data, "shift+.")) this.#pageIndex++;
		else if (matchesKey(data, "pageUp") || data === "<" || matchesKey(data, "shift+,")) this.#pageIndex--;
	}

	#turn(step: number): void {
		this.at.tab = TABS.at((TABS.indexOf(this.at.tab) + step) % TABS.length) ?? "general";
		this.at.row = 0;
		this.#pageIndex = 0;
		this.#load();
	}

	async #activate(row: Row): Promise<void> {
		if (row.leaves) return this.close(row);
		if (row.text !== undefined && !this.#input) {
			this.#input = new Input();
			// Pasting leaves the cursor at the end, which setValue does not.
			this.#input.handleInput(`\x1b[200~${inert(row.text)}\x1b[201~`);
			return;
		}
		await row.run(this.#input?.getValue() ?? "");
		this.#input = undefined;
		this.#load();
	}
}
