/** What a model that polls every second pays for a long job. The jobs run side by side, so this takes ten minutes. */
import { mapValues } from "../report.ts";
import { DIRECT_TOOLS, drive } from "../tasks/drive.ts";
import { build, SERVER_READY } from "../tasks/tasks.ts";

const { ours, codex } = DIRECT_TOOLS;
const CELLS = { ours: { settings: { executionMode: "code" } }, codex: { model: "gpt-6.1-sol" } };
const SLOW_CELL = {
	name: "A 25 s cell",
	play: (model) =>
		model.cell('await new Promise((done) => setTimeout(done, 25000)); await tools.exec_command({ cmd: "touch done" })'),
	check: "test -e done",
};

export default async function* () {
	const server = await drive(SERVER_READY, { ours, codex });
	yield {
		work: SERVER_READY.name,
		values: mapValues(server, (cost) => cost.waitedSeconds * 1000),
		target: { ratio: 0.1, of: "codex" },
	};

	const jobs = [
		[SLOW_CELL, CELLS, 0.3],
		[build(100), { ours, codex }, 0.3],
		[build(600), { ours, codex }, 0.1],
	].map(([task, contenders, ratio]) => ({ task, ratio, costs: drive(task, contenders, { pollMs: 1000 }) }));
	for (const { task, ratio, costs } of jobs) {
		const figures = async (figure) => mapValues(await costs, (cost) => cost[figure]);
		const work = `${task.name}, polled every second`;
		yield { work, unit: "requests", values: await figures("requests"), target: { ratio, of: "codex" } };
		yield { work, unit: "s of waiting", values: await figures("waitedSeconds") };
	}
}
