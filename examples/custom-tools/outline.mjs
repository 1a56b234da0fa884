import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";

try {
	const markdown = new TextDecoder().decode(await readFile((await text(process.stdin)).trim()));
	let fenced = false;
	for (const [index, line] of markdown.split(/\r?\n/).entries()) {
		if (line.startsWith("```")) fenced = !fenced;
		else if (!fenced && /^#{1,6} /.test(line)) console.log(`${index + 1}: ${line}`);
	}
} catch (error) {
	// The cell's call rejects with the exit code and this message.
	console.error(String(error));
	process.exitCode = 1;
}
