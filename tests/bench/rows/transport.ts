import { expect } from "bun:test";
import { call, say, textOf, think, toolOutputs } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";
import { interleave, mapValues } from "../report.ts";

const CONTENDERS = { ours: {}, codex: { model: "gpt-5.5" }, pi: {} };
const shell = (name, command) => (name === "pi" ? call("bash", { command }) : call("exec_command", { cmd: command }));

/** From a socket cut in mid-reply to the same request arriving again. Each round has a new process, as Pi stays on SSE. */
async function retryRow() {
	await using agents = await startAgents({ ...CONTENDERS, pi: { piSettings: { retry: { enabled: true } } } });
	const cut = (agent, name) => async () => {
		await agent.restart();
		await agent.step(shell(name, "echo ready"));
		const { transport, input } = agent.request;
		let cutAt = 0;
		async function deliver(events, channel) {
			channel.write(events.slice(0, 3).map(channel.frame));
			await Bun.sleep(30);
			cutAt = performance.now();
			channel.cut();
		}
		await agent.step({ items: [say("This reply is cut")], deliver });
		expect([transport, agent.request.input.length]).toEqual(["websocket", input.length]);
		return agent.request.receivedAt - cutAt;
	};
	const values = await interleave(mapValues(agents, cut), 5, 0);
	return { work: "Retry after a cut socket", values, target: { ratio: 1, of: "codex" } };
}

/** The time counts from the last write. */
const trickle = (agent) => async (events, channel) => {
	const { request } = agent;
	for (let at = 0; at < events.length; at += 10) {
		await Bun.sleep(1);
		request.completedAt = performance.now();
		channel.write(events.slice(at, at + 10).map(channel.frame));
	}
	channel.end();
};

async function streamedPatchRow(paced = false) {
	await using agents = await startAgents(CONTENDERS);
	const lines = Array.from({ length: 1000 }, (_, line) => `export const value${line} = "${line}";`.padEnd(39, "/"));
	const content = `${lines.join("\n")}\n`;
	const streamed = (item, agent) => ({ items: [item], deltaSize: 4, deliver: paced ? trickle(agent) : undefined });
	const patch = (round, agent) =>
		streamed(
			call("apply_patch", `*** Begin Patch\n*** Add File: ${round}.ts\n+${lines.join("\n+")}\n*** End Patch\n`),
			agent,
		);
	const write = (round, agent) => streamed(call("write", { path: `${round}.ts`, content }), agent);
	const check = (_output, agent, round) => expect(agent.box.read(`${round}.ts`)).toBe(content);
	const result = await race(agents, { ours: patch, codex: patch, pi: write }, { check, rounds: paced ? 5 : 11 });
	const work = `40 KB patch in 4-character deltas${paced ? ", over 1,000 reads" : ""}`;
	return { work, ...result, target: { ratio: 1, of: "codex" } };
}

async function longSessionRow() {
	await using agents = await startAgents(CONTENDERS);
	for (const [name, agent] of Object.entries(agents)) {
		for (let turn = 0; turn < 500; turn++)
			await agent.step([think(`Step ${turn}`), shell(name, `seq ${turn}000 ${turn}400`)]);
		expect(textOf(toolOutputs(agent.request)[499])).toContain("499400");
	}
	const echo = mapValues(CONTENDERS, (_, name) => (round) => shell(name, `echo round ${round}`));
	const result = await race(agents, echo, {
		check: (output, _agent, round) => expect(output).toContain(`round ${round}`),
	});
	return { work: "A turn after 500 turns", ...result, target: { ratio: 0.8, of: "pi" } };
}

export default async function* () {
	for (const row of [retryRow, streamedPatchRow, () => streamedPatchRow(true), longSessionRow]) yield await row();
}
