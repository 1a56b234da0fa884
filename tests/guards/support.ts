import { join } from "node:path";
import { ROOT } from "../support/index.ts";

export const MODES = ["normal", "code", "notebook"];

/** One of Pi's own example extensions, as its package ships it. */
export const example = (name) =>
	join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions", `${name}.ts`);

export const patch = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");

/** Calls a tool as the model does in `mode`: directly, or from a cell. Resolves to all the text that the model gets. */
export function user(pi, mode) {
	return (tool, input) =>
		mode === "normal" ? pi.tool(tool, input) : pi.tool("exec", `text(await tools.${tool}(${JSON.stringify(input)}))`);
}

export const sessionOf = (text) => Number(/(?:session ID |"session_id":)(\d+)/.exec(text)[1]);

/** Answers each dialog that Pi opens from now on, and collects their titles. */
export function answerDialogs(pi, answer) {
	const titles = [];
	const push = pi.events.push.bind(pi.events);
	pi.events.push = (event) => {
		if (event.type === "extension_ui_request" && ["select", "confirm"].includes(event.method)) {
			titles.push(event.title);
			const given = answer(event);
			pi.write({ type: "extension_ui_response", id: event.id, value: given, confirmed: given });
		}
		return push(event);
	};
	return titles;
}
