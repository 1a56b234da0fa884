import { expect } from "bun:test";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";

/** The same script for each agent. `shell` is how its tools run a command and give the output. */
function cells(script) {
	const codex = (round) =>
		call(
			"exec",
			script(round, (cmd) => `(await tools.exec_command({ cmd: ${cmd} })).output`),
		);
	const pi = (round) =>
		call(
			"codemode",
			script(round, (cmd) => `(await tools.bash({ command: ${cmd} })).output`),
		);
	return { ours: codex, codex, pi };
}

async function* cellRows() {
	await using agents = await startAgents({
		ours: { settings: { executionMode: "code" } },
		codex: { model: "gpt-6.1-sol" },
		pi: { args: ["--tools", "+codemode"] },
	});
	const row = async (work, script, expected, target, options) => {
		const check = (output, _agent, round) => expect(output).toContain(expected(round));
		return { work, ...(await race(agents, cells(script), { check, ...options })), target };
	};
	yield row(
		"Empty cell",
		(round) => `text("round-${round}")`,
		(round) => `round-${round}`,
		{ ratio: 0.5, of: "codex" },
	);
	yield row(
		"Cell with 50 serial commands",
		(_round, shell) =>
			`let sum = 0; for (let n = 1; n <= 50; n++) sum += Number(${shell('"echo " + n')}); text("sum " + sum)`,
		() => "sum 1275",
		{ ratio: 0.5, of: "pi" },
		{ rounds: 7, warmups: 1 },
	);
	yield row(
		"CPU-bound cell",
		() => `let sum = 0; for (let n = 0; n < 1e7; n++) sum += Math.floor(Math.sqrt(n)); text("sum " + sum)`,
		() => "sum 21076851175",
		{ ratio: 1, of: "codex" },
		{ rounds: 5, warmups: 1 },
	);
}

/** A change to records of about 100 bytes and the checkpoint that follows it, in one turn, until it is on disk. */
async function checkpointRow(megabytes, rounds) {
	await using agents = await startAgents({ ours: { settings: { executionMode: "notebook" } } });
	const records = `Array.from({ length: ${megabytes * 10_000} }, (_, id) => ({ id, text: String(id).padEnd(80, "x") }))`;
	await agents.ours.step(call("exec", `const records = ${records}`));
	const change = (round) => [call("exec", `records[0].id = ${round + 1}`), call("notebook", { action: "checkpoint" })];
	const check = (output) => expect(output).toBe("Saved 1 binding.");
	return {
		work: `Notebook checkpoint, ${megabytes} MB`,
		...(await race(agents, { ours: change }, { check, rounds, warmups: 1 })),
	};
}

export default async function* () {
	yield* cellRows();
	yield checkpointRow(1, 11);
	yield checkpointRow(100, 3);
}
