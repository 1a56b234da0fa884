import { visibleWidth } from "@earendil-works/pi-tui";
import { cutLine, glyphs } from "../host/render.ts";
import type { RowView } from "../host/rows.ts";

/** `text` and then `suffix` on one line. Only the text is cut when they do not fit. */
export function fitBeside(text: string, suffix: string, view: Pick<RowView, "width" | "settings">): string {
	return cutLine(text, Math.max(1, view.width - visibleWidth(suffix)), glyphs(view.settings).more) + suffix;
}
