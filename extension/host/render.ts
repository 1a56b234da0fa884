/** Drawing that every feature shares. Pass text from commands, files or models through `inert` before styling it. */
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI, Theme } from "@earendil-works/pi-coding-agent";
import { Box, type Component, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";

/** Fits a line to `width`, ending a longer one with `more`. */
export function cutLine(line: string, width: number, more: string): string {
	// Pi's cut ends with a full reset, which would also end the row's background.
	return truncateToWidth(line.replaceAll("\t", "   "), width, more).replaceAll("\x1b[0m", "\x1b[22;39m");
}

/** A component that draws once per width, so that old output costs nothing per frame. Long lines are cut. */
export function cachedLines(draw: (width: number) => string[], more = "…"): Component {
	let cache: { width: number; lines: string[] } | undefined;
	return {
		render(width) {
			if (cache?.width !== width) {
				cache = { width, lines: draw(width).map((line) => cutLine(line, width, more)) };
			}
			return cache.lines;
		},
		invalidate() {
			cache = undefined;
		},
	};
}

const GLYPHS = {
	unicode: { bullet: "•", branch: "├", last: "└", bar: "│", more: "…", ok: "✓", failed: "✗", arrow: "→" },
	ascii: { bullet: "*", branch: "|", last: "`", bar: "|", more: "...", ok: "+", failed: "x", arrow: "->" },
};

export function glyphs(settings: Settings) {
	return GLYPHS[settings.ui.glyphStyle];
}

/** A themed block that shows its title, and its body too once Ctrl+O or a click expands it. */
export function notice(title: string, body: string, startsExpanded: boolean, theme: Theme): Component {
	let expanded = startsExpanded;
	const box = new Box(1, 0, (text) => theme.bg("customMessageBg", text));
	box.addChild(
		cachedLines((width) => {
			const heading = theme.fg("customMessageLabel", theme.bold(inert(title)));
			if (!expanded) return [`${heading} ${theme.fg("dim", inert(body.slice(0, 400)).replace(/\s+/g, " "))}`];
			return [heading, ...wrapTextWithAnsi(theme.fg("customMessageText", inert(body)), width)];
		}),
	);
	return {
		render: (width) => box.render(width),
		invalidate: () => box.invalidate(),
		handleMouse({ type, button }) {
			if (type !== "click" || button !== "left") return undefined;
			expanded = !expanded;
			box.invalidate();
			return { handled: true, render: true };
		},
	};
}

/** Draws custom messages of one type as notices. */
export function registerNotice(pi: ExtensionAPI, customType: string, title: string): void {
	pi.registerMessageRenderer(customType, ({ content }, { expanded }, theme) =>
		notice(title, contentText(content), expanded, theme),
	);
}
