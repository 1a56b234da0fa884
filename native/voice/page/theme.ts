/** Takes Pi's theme. A colour that was chosen for a terminal is made lighter or darker until it meets WCAG AA here. */
import { colord, extend } from "colord";
import a11y from "colord/plugins/a11y";
import type { View } from "../../../src/voice/phone.ts";

extend([a11y]);

/** The ratio that AA asks of normal text. */
const MIN_CONTRAST = 4.5;
/** A bubble that stands out from the page more than this leaves no colour that is readable on both. */
const MAX_BUBBLE_CONTRAST = 1.5;

/** In percent. A terminal's pure primaries turn garish when they are lightened. */
const MAX_ADJUSTED_SATURATION = 50;

const DEFAULTS = {
	dark: {
		backgrounds: { page: "#14161a", surface: "#222429", userMessageBg: "#2b303a" },
		foregrounds: {
			text: "#e4e6ea",
			muted: "#969ca6",
			accent: "#8abeb7",
			success: "#9fc27a",
			warning: "#e6c067",
			error: "#e07b7b",
		},
	},
	light: {
		backgrounds: { page: "#fbfbfa", surface: "#eeeeed", userMessageBg: "#e4e6ea" },
		foregrounds: {
			text: "#33363b",
			muted: "#636a75",
			accent: "#3c7d75",
			success: "#3f7a2e",
			warning: "#8a6410",
			error: "#b23b3b",
		},
	},
};

/** The page's colours by CSS variable. Every foreground is readable on every background. */
export function paletteOf({ appearance, colors }: View["theme"]): Record<string, string> {
	const isLight = appearance === "light";
	const { backgrounds, foregrounds } = DEFAULTS[isLight ? "light" : "dark"];
	const palette: Record<string, string> = { ...backgrounds };
	const bubble = colord(colors.userMessageBg ?? "");
	if (bubble.isValid() && bubble.contrast(backgrounds.page) <= MAX_BUBBLE_CONTRAST)
		palette.userMessageBg = bubble.toHex();
	const grounds = Object.values(palette);

	for (const [name, fallback] of Object.entries(foregrounds)) {
		const given = colord(colors[name] ?? "");
		let color = (given.isValid() ? given : colord(fallback)).alpha(1);
		const isReadable = () => grounds.every((ground) => colord(color.toHex()).contrast(ground) >= MIN_CONTRAST);
		if (!isReadable()) color = colord({ ...color.toHsl(), s: Math.min(color.toHsl().s, MAX_ADJUSTED_SATURATION) });
		while (!isReadable()) color = color.lighten(isLight ? -0.02 : 0.02);
		palette[name] = color.toHex();
	}
	return palette;
}
