import { expect } from "bun:test";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readState } from "../../../src/rewind/store.ts";
import { git, sh } from "../../rewind/support.ts";
import { until } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";

const FILES_PER_FOLDER = 10;

/** Source files of about 2 KB that all differ. */
function plantProject(root, count) {
	for (let n = 0; n < count; n++) {
		const folder = join(root, `src/p${Math.floor(n / 1_000)}/d${Math.floor(n / FILES_PER_FOLDER) % 100}`);
		if (n % FILES_PER_FOLDER === 0) mkdirSync(folder, { recursive: true });
		const lines = Array.from({ length: 50 }, (_, line) => `export const value${n}_${line} = compute(${n * line});\n`);
		writeFileSync(join(folder, `file${n}.ts`), lines.join(""));
	}
	git(root, "init", "--quiet");
}

/** `thinkingMs` is how long the model takes over each reply, in which snapshots can be taken. */
async function* rowsFor(count, thinkingMs, targets) {
	await using agents = await startAgents({ ours: {}, codex: { model: "gpt-5.5" } });
	const { ours, codex } = agents;
	const where = `${count.toLocaleString("en-US")} files`;
	const stores = join(ours.box.agentDir, "pi-codex/rewind/snapshots");
	// The agents started in empty folders. Ours must begin again without a store, to show what the first one costs.
	for (const { box, process } of [ours, codex]) {
		process.kill();
		await process.exited;
		plantProject(box.cwd, count);
	}
	await Bun.$`rm -rf ${stores}; mkdir -p ${stores}`;
	await ours.restart();
	const start = performance.now();
	const isBuilt = () => readdirSync(stores).some((name) => readState(join(stores, name))?.tree);
	await until(isBuilt, undefined, 300_000);
	yield { work: `A project's first snapshot, ${where}`, values: { ours: performance.now() - start } };
	const kilobytes = Number.parseInt(await Bun.$`du -sk ${stores}`.text(), 10);
	yield { work: `The snapshot store, ${where}`, unit: "MB", values: { ours: kilobytes / 1024 } };
	await codex.restart();

	const check = (output, _agent, round) => expect(output).toContain(`round-${round}`);
	async function row(work, target, prepare, rounds = 7) {
		const reply = async (round, agent) => sh(await prepare(round, agent));
		return { work, target, ...(await race(agents, { ours: reply, codex: reply }, { check, rounds, warmups: 1 })) };
	}
	const writing = (round) => `echo round-${round} | tee -a src/p0/d0/file0.ts`;
	const thinking = `after ${thinkingMs / 1_000} s of thinking`;

	yield row(`A command that writes nothing, ${where}`, targets.command, (round) => `echo round-${round}`, 21);
	yield row(`A command that writes a file, ${thinking}, ${where}`, targets.command, async (round) => {
		await Bun.sleep(thinkingMs);
		return writing(round);
	});
	// Each command here has to wait for the snapshot of the one before it.
	yield row(`A command straight after one that wrote, ${where}`, undefined, writing);
	const first = async (round, agent) => {
		await agent.restart();
		await Bun.sleep(thinkingMs);
		return writing(round);
	};
	yield row(`A new session's first command, ${thinking}, ${where}`, targets.first, first, 5);
}

export default async function* () {
	yield* rowsFor(20_000, 1_000, { command: { ratio: 0.5, of: "codex" }, first: { ratio: 3, of: "codex" } });
	yield* rowsFor(200_000, 3_000, {});
}
