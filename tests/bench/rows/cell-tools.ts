/** Each kind of tool through a cell, at its usual size and ten times that, in Code Mode and in Notebook. */
import { expect } from "bun:test";
import { join } from "node:path";
import { call, ROOT } from "../../support/index.ts";
import { screenshots } from "../../view-image/images.ts";
import { race, startAgents } from "../agents.ts";

const ROUNDS = { rounds: 5, warmups: 2 };
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

/** Each has a title, a cell, and what that prints last. Codex has only the `core` ones. */
const jobs = (scale) => [
	{
		core: true,
		work: `exec_command, ${50 * scale} KB of output`,
		code: () => `text((await tools.exec_command({ cmd: "yes 123456789 | head -n ${5000 * scale}" })).output.length)`,
		prints: `${50_000 * scale}`,
	},
	{
		core: true,
		work: `${5 * scale} commands at once`,
		code: () =>
			`text((await Promise.all(Array.from({ length: ${5 * scale} }, () => tools.exec_command({ cmd: "echo a" })))).filter((r) => r.output === "a\\n").length)`,
		prints: `${5 * scale}`,
	},
	{
		core: true,
		work: `apply_patch, ${5 * scale} files`,
		code(round) {
			const files = times(5 * scale, (n) => `*** Add File: r${round}/${n}.txt\n${"+a line of text\n".repeat(100)}`);
			return `await tools.apply_patch(${JSON.stringify(`*** Begin Patch\n${files.join("")}*** End Patch`)}); text("patched")`;
		},
		prints: "patched",
	},
	{
		core: true,
		work: `text, ${1000 * scale} times`,
		code: () => `for (let n = 1; n <= ${1000 * scale}; n++) text(n)`,
		prints: `${1000 * scale}`,
	},
	{
		core: true,
		work: `store and load, ${100 * scale} KB`,
		code: (round) => `store("k", "${round % 10}".repeat(${100_000 * scale})); text(load("k").length)`,
		prints: `${100_000 * scale}`,
	},
	{
		work: `write_stdin, ${2 * scale} lines to a REPL`,
		code: () => `const { session_id } = await tools.exec_command({ cmd: "bash --norc", tty: true });
			for (let n = 1; n < ${2 * scale}; n++) await tools.write_stdin({ session_id, chars: "echo a\\n" });
			text((await tools.write_stdin({ session_id, chars: "exit 7\\n" })).exit_code)`,
		prints: "7",
	},
	// Images in the history slow down every later step, so they come last.
	{
		core: true,
		work: `view_image, ${scale} megapixels`,
		code: (round) =>
			`const seen = await tools.view_image({ path: "shot${round}.png" }); image(seen); text(seen.image_url.slice(0, 5))`,
		prints: "data:",
	},
	{
		core: true,
		work: `Empty cell after 7 of those images, ${scale} megapixels`,
		code: () => `text("empty")`,
		prints: "empty",
	},
	{
		work: `MCP, ${5 * scale} calls among ${50 * scale} tools`,
		tools: true,
		code: () =>
			`let sum = 0; for (let n = 0; n < ${5 * scale}; n++) sum = (await tools.mcp__calc__add({ a: sum, b: 2 })).structuredContent.sum; text(sum)`,
		prints: `${10 * scale}`,
	},
	{
		work: `TOML tool, one of ${5 * scale}`,
		tools: true,
		code: () => `text(await tools.say0("said"))`,
		prints: "said",
	},
	{ work: `Empty cell beside ${55 * scale} tools`, tools: true, code: () => `text("empty")`, prints: "empty" },
];

function manyTools(scale) {
	const calc = { command: process.execPath, args: [join(ROOT, "tests/code-mode/mcp-server.mjs"), `${50 * scale}`] };
	const toml = (n) => [`codex-conversion-custom-tools/say${n}.toml`, 'usage = "say(text)"\ncommand = "echo"'];
	return { "mcp.json": { mcpServers: { calc } }, ...Object.fromEntries(times(5 * scale, toml)) };
}

async function* rows(executionMode, scale, withTools) {
	const side = Math.round(Math.sqrt(scale * 1e6));
	const files = withTools ? {} : await screenshots(ROUNDS.rounds + ROUNDS.warmups, side, side, "png");
	await using agents = await startAgents({
		ours: { files, settings: { executionMode }, agentFiles: withTools ? manyTools(scale) : {} },
		...(!withTools && { codex: { files, model: "gpt-6.1-sol" } }),
	});
	const connected = async () => (await agents.ours.step(call("exec", "text('mcp__calc__add' in tools)"))).output;
	while (withTools && !(await connected()).endsWith("true")) await Bun.sleep(100);
	for (const { work, code, prints, core, tools = false } of jobs(scale)) {
		if (tools !== withTools) continue;
		const reply = (round) => call("exec", code(round));
		const check = (output) => expect(output).toContain(prints);
		const raced = await race(agents, { ours: reply, ...(core && { codex: reply }) }, { check, ...ROUNDS });
		yield { work: `${executionMode === "code" ? "Code Mode" : "Notebook"}: ${work}`, ...raced };
	}
}

export default async function* () {
	for (const mode of ["code", "notebook"]) {
		for (const scale of [1, 10]) for (const withTools of [false, true]) yield* rows(mode, scale, withTools);
	}
}
