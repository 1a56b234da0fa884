import { expect } from "bun:test";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";
import { interleave, mapValues } from "../report.ts";

/** Other kinds of computation, each with what it prints. */
const WORKLOADS = {
	sorting: [
		"const a = Array.from({ length: 3e5 }, (_, n) => (n * 7919) % 100003).sort((x, y) => x - y); text(a.at(-1))",
		"100002",
	],
	JSON: [
		"const a = Array.from({ length: 1e5 }, (_, id) => ({ id, name: 'n' + id })); text(JSON.parse(JSON.stringify(a)).length)",
		"100000",
	],
	"regular expressions": [
		String.raw`const log = Array.from({ length: 1e5 }, (_, n) => "GET /a/" + n + " " + (n % 10 ? 200 : 500)).join("\n");
		text(log.split("\n").filter((line) => /^GET (\S+) 5\d\d$/.exec(line)).length)`,
		"10000",
	],
	"a Map": [
		"const m = new Map(); for (let n = 0; n < 5e5; n++) { const k = 'w' + (n % 20011); m.set(k, (m.get(k) ?? 0) + 1) } text(m.size)",
		"20011",
	],
	recursion: ["function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) } text(fib(33))", "3524578"],
};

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
	const { ours, codex } = agents;
	for (const [kind, [code, expected]] of Object.entries(WORKLOADS)) {
		const reply = () => call("exec", code);
		const check = (output) => expect(output).toEndWith(expected);
		const raced = await race(agents, { ours: reply, codex: reply }, { check, rounds: 7, warmups: 1 });
		yield { work: `CPU-bound cell: ${kind}`, ...raced, target: { ratio: 1, of: "codex" } };
	}
	for (const thinkingMs of [0, 500]) {
		const first = mapValues({ ours, codex }, (agent) => async () => {
			await agent.restart();
			await Bun.sleep(thinkingMs);
			const { ms, output } = await agent.step(call("exec", "text('first')"));
			expect(output).toEndWith("first");
			return ms;
		});
		yield { work: `First cell of a session, after ${thinkingMs} ms of thought`, values: await interleave(first, 5, 0) };
	}
}

async function* checkpointRows(megabytes, rounds) {
	await using agents = await startAgents({ ours: { settings: { executionMode: "notebook" } } });
	const row = async (work, reply, expected) => {
		const check = (output) => expect(output).toEndWith(expected);
		return { work, ...(await race(agents, { ours: reply }, { check, rounds, warmups: 1 })) };
	};
	// Records of about 100 bytes.
	const records = `Array.from({ length: ${megabytes * 10_000} }, (_, id) => ({ id, text: String(id).padEnd(80, "x") }))`;
	await agents.ours.step(call("exec", `const records = ${records}`));
	// A change and the checkpoint that follows it, in one turn, until it is on disk.
	const change = (round) => [call("exec", `records[0].id = ${round + 1}`), call("notebook", { action: "checkpoint" })];
	yield row(`Notebook checkpoint, ${megabytes} MB`, change, "Saved 1 binding.");
	yield row(`Small Notebook cell beside ${megabytes} MB`, () => call("exec", "text(records[1].id)"), "\n1");
}

export default async function* () {
	yield* cellRows();
	yield* checkpointRows(1, 11);
	yield* checkpointRows(100, 5);
}
