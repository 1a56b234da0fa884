import { oneLine, resultText } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { VIEW_TOOL } from "../../src/image/detail.ts";
import { heading, isHeadingOnly, preview, type RowRenderers, rowRenderers } from "../host/rows.ts";
import { imagePath } from "./arguments.ts";
import type { ViewDetails } from "./view.ts";

/** Pi draws the image itself, below this row. */
export function viewRenderers(settings: () => Settings): RowRenderers<ViewDetails> {
	return rowRenderers<ViewDetails>(settings, ({ args, state, result }, view) => {
		const failed = state === "failed";
		const size = result?.details?.width ? view.theme.fg("dim", ` (${sizeOf(result.details)})`) : "";
		const title = heading(
			{
				verb: state === "done" ? "Viewed" : "View",
				tool: VIEW_TOOL,
				subject: view.theme.fg("accent", oneLine(imagePath(args) ?? "")),
				suffix: failed ? view.theme.fg("error", " (failed)") : size,
				tone: failed ? "error" : "dim",
			},
			view,
		);
		return result && !isHeadingOnly(view)
			? [...title, ...preview(resultText(result), { rows: 4, failed }, view)]
			: title;
	});
}

function sizeOf({ width, height, originalWidth, originalHeight }: ViewDetails): string {
	return `${originalWidth}x${originalHeight}${width === originalWidth ? "" : `, sent as ${width}x${height}`}`;
}
