/** Answers the questions that programs put to their terminal. Some, such as all of .NET, hang without an answer. */
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
import { TERMINAL } from "../../src/shell/page.ts";

/** A plain VT100 in good order, whose cursor is at the start of its last line. */
const ANSWERS: Record<string, string> = {
	c: "?1;2c",
	"0c": "?1;2c",
	"5n": "0n",
	"6n": `${TERMINAL.rows};1R`,
	"18t": `8;${TERMINAL.rows};${TERMINAL.cols}t`,
};
const QUESTION = new RegExp(`\\x1b\\[(${Object.keys(ANSWERS).join("|")})`, "g");
/** The start of a question whose end is in the next piece of output. */
const UNFINISHED = /\x1b(\[\d{0,2})?$/;

/** Takes each piece of a terminal's output in turn, and returns what to type in reply. */
export function createQuestionAnswerer(): (bytes: Uint8Array) => string {
	let unfinished = "";
	return (bytes) => {
		if (!unfinished && !bytes.includes(0x1b)) return "";
		const text = unfinished + Buffer.from(bytes).toString("latin1");
		unfinished = UNFINISHED.exec(text.slice(-4))?.[0] ?? "";
		return Array.from(text.matchAll(QUESTION), ([, question = ""]) => `\x1b[${ANSWERS[question]}`).join("");
	};
}
