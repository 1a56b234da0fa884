/** The scrolling view of `/codex diff` in the TUI. */
import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, type KeyId, matchesKey, type TUI, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert } from "../../src/common/text.ts";
import { clamp } from "../../src/common/values.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { cachedLines, cutLine, glyphs } from "../host/render.ts";
import type { Rewind } from "./service.ts";

/** The viewer's title and hint, Pi's footer, and a little of the transcript. */
const RESERVED_ROWS = 8;
const MIN_PAGE_ROWS = 5;

export function diffViewer({ host, draw }: Rewind, title: string, files: FileDiff[], remarks: string[]) {
	return (tui: TUI, theme: Theme, _keys: unknown, close: (result: undefined) => void): Component => {
		const settings = host.settings();
		const { more } = glyphs(settings);
		// The diffs say Added or Edited, whichever tool made them.
		const withVerbs = { ...settings, ui: { ...settings.ui, toolRenaming: true } };
		/** The line on which each file starts. */
		let fileStarts: number[] = [];
		let top = 0;
		let lineCount = 0;

		const content = cachedLines((width) => {
			const view = { state: "done", expanded: true, width: width - 2, theme, settings: withVerbs } as const;
			const lines = remarks.flatMap((remark) => wrapTextWithAnsi(theme.fg("warning", inert(remark)), view.width));
			fileStarts = files.map((file, index) => {
				if (lines.length > 0) lines.push("");
				const start = index === 0 ? 0 : lines.length;
				for (const line of draw([file], view)) lines.push(line);
				return start;
			});
			return lines.map((line) => ` ${line}`);
		}, more);
		const pageRows = () => Math.max(MIN_PAGE_ROWS, tui.terminal.rows - RESERVED_ROWS);
		const moves: [keys: KeyId[], newTop: () => number][] = [
			[["up", "k"], () => top - 1],
			[["down", "j"], () => top + 1],
			[["pageUp", "b"], () => top - pageRows()],
			[["pageDown", "space"], () => top + pageRows()],
			[["left", "p"], () => fileStarts.findLast((start) => start < top) ?? 0],
			[["right", "n"], () => fileStarts.find((start) => start > top) ?? top],
			[["home", "g"], () => 0],
			[["end", "shift+g"], () => lineCount],
		];
		const scrollTo = (line: number) => {
			top = clamp(line, 0, Math.max(0, lineCount - pageRows()));
		};

		return {
			render(width) {
				const lines = content.render(width);
				lineCount = lines.length;
				scrollTo(top);
				const page = lines.slice(top, top + pageRows());
				const position = `${top + 1}-${top + page.length} of ${lineCount}`;
				const hint = `${position}   up/down, space/b: scroll   n/p: file   Esc: close`;
				const line = (text: string) => cutLine(` ${text}`, width, more);
				return [line(theme.bold(title)), ...page, line(theme.fg("dim", hint))];
			},
			invalidate: () => content.invalidate(),
			handleInput(data) {
				const isAnyOf = (keys: KeyId[]) => keys.some((key) => matchesKey(data, key));
				if (isAnyOf(["escape", "q", "ctrl+c", "enter"])) return close(undefined);
				scrollTo(moves.find(([keys]) => isAnyOf(keys))?.[1]() ?? top);
				tui.requestRender();
			},
			handleMouse({ type, wheelDelta = 0 }) {
				if (type !== "wheel") return undefined;
				scrollTo(top + wheelDelta);
				return { handled: true, render: true };
			},
		};
	};
}
