import { expect } from "bun:test";
import { patchOf } from "../../patch/tree.ts";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";

const filler = (from, count) =>
	Array.from({ length: count }, (_, n) => `export const value${from + n} = compute(${from + n}, "sample");\n`).join("");
/** Its length changes each round, so that the rest of the file has to move. */
const marker = (round) => `const round = "${round}${"!".repeat(round % 2)}";`;

/** Each round changes one line of every file, by default the middle one. Pi's `edit` takes one file, so it runs only where there is one. */
async function row(work, { count, lines, target, rounds, at = lines / 2 }) {
	const names = Array.from({ length: count }, (_, n) => `src/part${n % 10}/file${n}.ts`);
	const [head, tail] = [filler(0, at), filler(at, lines - at)];
	const content = (round) => `${head}${marker(round)}\n${tail}`;
	const files = Object.fromEntries(names.map((name) => [name, content(0)]));
	const [above, below] = [filler(at - 1, 1).trim(), filler(at, 1).trim()];

	const hunk = (round) => ["@@", ` ${above}`, `-${marker(round)}`, `+${marker(round + 1)}`, ` ${below}`];
	const patch = (round) =>
		call("apply_patch", patchOf(...names.flatMap((name) => [`*** Update File: ${name}`, ...hunk(round)])));
	const edit = (round) =>
		call("edit", { path: names[0], edits: [{ oldText: marker(round), newText: marker(round + 1) }] });
	const check = (_output, { box }, round) => {
		for (const name of [names[0], names.at(-1)]) expect(box.read(name) === content(round + 1)).toBe(true);
	};

	const single = count === 1;
	await using agents = await startAgents({
		ours: { files },
		codex: { files, model: "gpt-5.5" },
		...(single && { pi: { files } }),
	});
	return {
		work,
		target,
		...(await race(agents, { ours: patch, codex: patch, ...(single && { pi: edit }) }, { check, rounds })),
	};
}

export default async function* () {
	yield row("Small patch", { count: 1, lines: 100, rounds: 41, target: { ratio: 0.5, of: "codex" } });
	yield row("200-file patch", { count: 200, lines: 100, rounds: 15, target: { ratio: 0.4, of: "codex" } });
	const large = { count: 1, lines: 380_000, rounds: 7, target: { ratio: 0.35, of: "pi" } };
	yield row("Patch in a 20 MB file", large);
	yield row("Patch at the top of a 20 MB file", { ...large, at: 10 });
}
