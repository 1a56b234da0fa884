/** Model requests for a build that is polled every second, and the wait for a dev server. It takes ten minutes. */
import { expect } from "bun:test";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";
import { mapValues } from "../report.ts";

const CONTENDERS = { ours: {}, codex: { model: "gpt-5.5" } };
const sessionOf = (output) => Number(/session ID (\d+)/.exec(output)?.[1]);

/** Counts every request, from the one that starts the build to the one that brings its result. */
async function pollToEnd(agent, seconds) {
	const cmd = `for n in $(seq ${seconds}); do echo "compiled $n of ${seconds}"; sleep 1; done; echo built`;
	const start = performance.now();
	let { output } = await agent.step(call("exec_command", { cmd, yield_time_ms: 1_000 }));
	let requests = 2;
	for (; sessionOf(output); requests++)
		({ output } = await agent.step(call("write_stdin", { session_id: sessionOf(output), yield_time_ms: 1_000 })));
	expect(output).toContain("built");
	return { requests, seconds: (performance.now() - start) / 1000 };
}

async function buildRows(name, seconds, ratio) {
	await using agents = await startAgents(CONTENDERS);
	const [ours, codex] = await Promise.all([pollToEnd(agents.ours, seconds), pollToEnd(agents.codex, seconds)]);
	const values = (field) => mapValues({ ours, codex }, (result) => result[field]);
	return [
		{
			work: `Requests for a ${name} build`,
			unit: "requests",
			values: values("requests"),
			target: { ratio, of: "codex" },
		},
		{ work: `Until the model knows that the ${name} build ended`, unit: "s", values: values("seconds") },
	];
}

async function serverRow() {
	await using agents = await startAgents(CONTENDERS);
	const script = `const server = require("http").createServer().listen(0, () => console.log("http://localhost:" + server.address().port))`;
	const start = () => call("exec_command", { cmd: `node -e '${script}'` });
	const check = (output) => expect(output).toMatch(/Process running.*localhost:\d+/s);
	await agents.ours.step(call("exec_command", { cmd: "true" }));
	const { values } = await race(agents, { ours: start, codex: start }, { check, rounds: 1, warmups: 0 });
	return { work: "A dev server is ready", values, target: { ratio: 0.1, of: "codex" } };
}

export default async function* () {
	yield serverRow();
	yield* (await Promise.all([buildRows("100 s", 100, 0.3), buildRows("10-minute", 600, 0.1)])).flat();
}
