import { expect } from "bun:test";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";
import { interleave, mapValues } from "../report.ts";

const CODEX = { model: "gpt-5.5" };
const sessionOf = (output) => Number(/session ID (\d+)/.exec(output)[1]);
const exec = (cmd, rest = {}) => call("exec_command", { cmd, ...rest });

/** The same command for each agent, in its own tool. */
function running(command) {
	const ours = (round) => exec(command(round), { yield_time_ms: 30_000 });
	return { ours, codex: ours, pi: (round) => call("bash", { command: command(round) }) };
}

async function* echoRows() {
	await using agents = await startAgents({ ours: {}, codex: CODEX, pi: {} });
	const echo = running((round) => `echo round-${round}`);
	const check = (output, _agent, round) => expect(output).toContain(`round-${round}`);
	const target = { ratio: 1, of: "pi" };
	yield { work: "echo", ...(await race(agents, echo, { check })), target };

	const onTerminal = (round) => exec(`echo round-${round}`, { tty: true });
	const terminals = await race(agents, { ours: onTerminal, codex: onTerminal }, { check });
	yield { work: "echo on a PTY", ...terminals, target: { ratio: 0.5, of: "codex" } };

	// Pi has no sessions, so its figure is the plain echo again.
	for (const agent of [agents.ours, agents.codex]) {
		const { output } = await agent.step([1, 2, 3].map(() => exec("sleep 60", { yield_time_ms: 250 })));
		expect(output).toContain("Process running");
	}
	yield { work: "echo beside 3 live sessions", ...(await race(agents, echo, { check })), target };
}

async function* replRows() {
	await using agents = await startAgents({ ours: {}, codex: CODEX });
	const python = (await Bun.$`python3 -c "import sys; print(sys.executable)"`.text()).trim();
	const sessions = new Map();
	const start = () => exec(`${python} -q`, { tty: true });
	const started = (output, agent) => {
		expect(output).toContain(">>>");
		sessions.set(agent, sessionOf(output));
	};
	await agents.ours.step(exec("true"));
	const starts = await race(agents, { ours: start, codex: start }, { check: started, rounds: 1, warmups: 0 });
	yield { work: "Start a REPL", ...starts, target: { ratio: 0.02, of: "codex" } };

	const send = (round, agent) => call("write_stdin", { session_id: sessions.get(agent), chars: `1000 + ${round}\n` });
	const check = (output, _agent, round) => expect(output).toMatch(new RegExp(`^${1000 + round}\r?$`, "m"));
	const lines = await race(agents, { ours: send, codex: send }, { check, rounds: 11 });
	yield { work: "Send the REPL a line", ...lines, target: { ratio: 0.1, of: "codex" } };
}

async function* floodRows() {
	await using agents = await startAgents({ ours: {}, codex: CODEX, pi: {} });
	const warm = running(() => "echo warm");
	await interleave(
		mapValues(agents, (agent, name) => async () => (await agent.step(warm[name](0))).ms),
		1,
	);
	const before = mapValues(agents, (agent) => agent.memory);
	const flood = running(() => "yes 'a line of a very long build log' | head -c 1000000000; echo; echo the-end");
	const check = (output) => expect(output).toContain("the-end");
	const { values, memory } = await race(agents, flood, { check, rounds: 3, warmups: 0 });
	yield { work: "1 GB of output", values, memory, target: { ratio: 1.1, of: "codex" } };
	const redraws = running(() => String.raw`yes $'\r\e[K\e[32m50%\e[0m' | head -c 1000000000; echo; echo the-end`);
	const drawn = await race(agents, { ours: redraws.ours, codex: redraws.codex }, { check, rounds: 3, warmups: 0 });
	yield { work: "1 GB of coloured redraws", ...drawn, target: { ratio: 1.1, of: "codex" } };
	const growth = mapValues({ ...memory, ...drawn.memory }, (peak, name) => peak - before[name]);
	yield { work: "1 GB of output, added memory", unit: "MB", values: growth, target: { max: 100 } };
}

export default async function* () {
	yield* echoRows();
	yield* replRows();
	yield* floodRows();
}
