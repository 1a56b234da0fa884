import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert, resultText } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { cachedLines, glyphs } from "../host/render.ts";
import { imagePath } from "./arguments.ts";
import type { ViewTool } from "./index.ts";

/** Pi draws the image itself, below these lines. */
export function viewRenderers(settings: () => Settings): Pick<ViewTool, "renderCall" | "renderResult"> {
	return {
		renderCall: (args, theme, { isPartial, isError }) =>
			cachedLines(() => {
				const verb = settings().ui.toolRenaming ? (isPartial || isError ? "View" : "Viewed") : "view_image";
				const path = inert(imagePath(args) ?? "").replaceAll("\n", " ");
				const bullet = theme.fg(isError ? "error" : "dim", glyphs(settings()).bullet);
				return [`${bullet} ${theme.fg("toolTitle", theme.bold(verb))} ${theme.fg("accent", path)}`];
			}, glyphs(settings()).more),
		renderResult: (result, { expanded }, theme, { isError }) =>
			cachedLines((width) => {
				if (!expanded && settings().ui.compactTools === "minimal") return [];
				const { details } = result;
				const shrunk = details?.width !== details?.originalWidth ? `, sent as ${details.width}x${details.height}` : "";
				const size = details?.width ? `${details.originalWidth}x${details.originalHeight}${shrunk}` : "";
				const text = [size, inert(resultText(result))].filter(Boolean).join("\n");
				const lines = text ? wrapTextWithAnsi(text, Math.max(20, width - 2)) : [];
				return lines.slice(0, expanded ? undefined : 4).map((line) => `  ${theme.fg(isError ? "error" : "dim", line)}`);
			}, glyphs(settings()).more),
	};
}
