/**
 * `bun run bench [name…] [--json]` measures pi-codex beside its peers and checks each result.
 *
 * Each file in `rows/` default-exports an async generator of rows (see `report.ts`), and its name is its filter.
 * `agents.ts` races real agents step by step; `report.ts` has `timeCommands` for whole programs.
 */
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { formatRow, heading, meetsTarget } from "./report.ts";

const { values, positionals } = parseArgs({ options: { json: { type: "boolean" } }, allowPositionals: true });
const files = [...new Bun.Glob("rows/*.ts").scanSync({ cwd: import.meta.dir, absolute: true })].sort();
const names = files.map((file) => basename(file, ".ts"));
const unknown = positionals.find((name) => !names.includes(name));
if (unknown) {
	console.error(`There is no benchmark "${unknown}". Choose from: ${names.join(", ")}.`);
	process.exit(2);
}

const rows = [];
if (!values.json) console.log(heading());
for (const [index, file] of files.entries()) {
	if (positionals.length > 0 && !positionals.includes(names[index])) continue;
	try {
		for await (const row of (await import(file)).default()) {
			rows.push({ ...row, met: meetsTarget(row) });
			if (!values.json) console.log(formatRow(row));
		}
	} catch (error) {
		console.error(`${names[index]} failed:`, error);
		process.exitCode = 1;
	}
}
if (values.json) console.log(JSON.stringify(rows, null, 2));
process.exit();
