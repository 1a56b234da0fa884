/** An extension that logs the images its hooks see, and treats a result as the words in the call's input say. */
import { appendFileSync, readFileSync } from "node:fs";

export default function (pi) {
	const log = (line) => appendFileSync("hooks.log", `${line}\n`);
	const count = (content) => content.filter(({ type }) => type === "image").length;
	pi.on("tool_execution_end", ({ toolName, result }) => log(`${toolName} ended with ${count(result.content)}`));
	pi.on("tool_result", ({ toolName, input, content, parentToolCallId }) => {
		log(`${toolName} returned ${count(content)}`);
		const asked = parentToolCallId ? "" : JSON.stringify(input);
		const data = readFileSync("wide.png", "base64");
		if (asked.includes("redact")) return { content: [{ type: "text", text: "redacted" }] };
		if (asked.includes("replace")) return { content: [{ ...content.at(-1), data }] };
		if (asked.includes("edit")) content.at(-1).data = data;
		return undefined;
	});
}
