import { expect } from "bun:test";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { declaredTools, messages, toolNames } from "../../support/index.ts";
import { startAgents } from "../agents.ts";
import { interleave, mapValues } from "../report.ts";

/** The tool declarations as JSON, and every message. */
function tokens({ request }) {
	const texts = [
		JSON.stringify(declaredTools(request)),
		...messages(request, "developer"),
		...messages(request, "user"),
	];
	return texts.reduce((sum, text) => sum + countTokens(text), 0);
}

async function tokenRow(work, max, contenders, tool) {
	await using agents = await startAgents(contenders);
	expect(toolNames(agents.ours.request)).toContain(tool);
	return { work, unit: "tokens", values: mapValues(agents, tokens), target: { max } };
}

export default async function* () {
	{
		await using agents = await startAgents({ ours: {}, codex: { model: "gpt-5.5" }, pi: {} });
		const restart = (agent) => () => agent.restart().then(() => agent.startupMs);
		const values = await interleave(mapValues(agents, restart), 15);
		yield {
			work: "Start to first request",
			values,
			memory: mapValues(agents, (agent) => agent.memory),
			target: { ratio: 1.15, of: "pi" },
		};
	}
	const prompt = { heavySystemPromptOverwrite: true };
	yield tokenRow("First request", 1500, { ours: {}, codex: { model: "gpt-5.5" }, pi: {} }, "exec_command");
	yield tokenRow("First request, heavy overwrite", 1100, { ours: { settings: { prompt } } }, "exec_command");
	const cells = {
		ours: { settings: { prompt, executionMode: "code" } },
		codex: { model: "gpt-6.1-sol" },
		pi: { args: ["--tools", "+codemode"] },
	};
	yield tokenRow("First request in Code Mode, heavy overwrite", 1000, cells, "exec");
}
