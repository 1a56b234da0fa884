/** The headline: what whole tasks cost in model requests, input tokens and waiting. A script is not a model. */
import { mapValues } from "../report.ts";
import { drive } from "../tasks/drive.ts";
import { TASKS } from "../tasks/tasks.ts";

const HALF_OF_CODEX = { ratio: 0.5, of: "codex" };
const UNITS = { requests: "requests", tokens: "input tokens", waitedSeconds: "s of waiting", calls: "tool calls" };

export default async function* () {
	const only = new RegExp(process.env.PI_CODEX_BENCH_TASK ?? "");
	const tasks = TASKS.filter(({ name }) => only.test(name));
	const results = [];
	for (const task of tasks) {
		const costs = await drive(task);
		results.push(costs);
		for (const [figure, unit] of Object.entries(UNITS))
			yield { work: task.name, unit, values: mapValues(costs, (cost) => cost[figure]) };
	}

	const total = (figure) =>
		mapValues(results[0], (_, agent) => results.reduce((sum, costs) => sum + costs[agent][figure], 0));
	for (const [figure, unit] of Object.entries(UNITS))
		yield { work: "All tasks", unit, values: total(figure), target: figure === "calls" ? undefined : HALF_OF_CODEX };
	yield { work: "All tasks, only the polls", unit: UNITS.requests, values: total("polls") };
	const ownSeconds = tasks.reduce((sum, task) => sum + (task.ownSeconds ?? 0), 0);
	yield {
		work: `All tasks, beyond the ${ownSeconds} s that their programs sleep`,
		unit: UNITS.waitedSeconds,
		values: mapValues(total("waitedSeconds"), (seconds) => seconds - ownSeconds),
	};
	yield {
		work: "The prompt of a first request",
		unit: "tokens",
		values: mapValues(results[0], (cost) => cost.promptTokens),
	};
}
