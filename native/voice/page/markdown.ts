/** Draws a reply's Markdown. HTML in it stays text, and an image becomes a link, so nothing is loaded or run. */
import MarkdownIt from "markdown-it";
import { create } from "./dom.ts";

const DIFF_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

const markdown = new MarkdownIt({ html: false, breaks: true });
const { escapeHtml } = markdown.utils;

markdown.renderer.rules.image = (tokens, index) => {
	const address = String(tokens[index]?.attrGet("src") ?? "");
	return `<a href="${escapeHtml(address)}">${escapeHtml(`Image: ${tokens[index]?.content || address}`)}</a>`;
};
// The page's content security policy forbids style attributes, with which columns are aligned.
markdown.core.ruler.push("align-by-class", ({ tokens }) => {
	for (const token of tokens) {
		const style = token.attrGet("style");
		if (style) token.attrs = [["class", String(style).replace("text-align:", "align-")]];
	}
});

/** A block of code or output that scrolls sideways. A diff's lines are coloured. */
export function codeBlock(text: string, format: "text" | "diff"): HTMLElement {
	const colouredLine = (line: string) => create("span", { className: DIFF_CLASSES[line[0] ?? ""] ?? "" }, `${line}\n`);
	const content = format === "diff" ? text.split("\n").map(colouredLine) : [text];
	return create("pre", { tabIndex: 0, dir: "ltr" }, create("code", {}, ...content));
}

export function drawMarkdown(text: string): HTMLElement {
	const drawn = create("div", { className: "assistant", dir: "auto", innerHTML: markdown.render(text) });
	for (const link of drawn.querySelectorAll("a")) {
		// Only full addresses stay links. A path, as in [main.ts](src/main.ts), means nothing on a phone.
		if (/^(https?|mailto):/i.test(link.getAttribute("href") ?? ""))
			Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
		else link.replaceWith(...link.childNodes);
	}
	for (const code of drawn.querySelectorAll("pre > code")) {
		const format = /^language-(diff|patch)$/i.test(code.className) ? "diff" : "text";
		code.parentElement?.replaceWith(codeBlock(code.textContent.replace(/\n$/, ""), format));
	}
	for (const table of drawn.querySelectorAll("table")) {
		const scroller = create("div", { className: "table", tabIndex: 0 });
		table.replaceWith(scroller);
		scroller.append(table);
	}
	return drawn;
}
