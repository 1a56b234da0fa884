/** Gives one task to each agent, in a project of its own, and checks the end state. */
import { startAgents } from "../agents.ts";
import { Policy } from "./policy.ts";

export const DIRECT_TOOLS = { ours: {}, codex: { model: "gpt-5.5" }, pi: {} };

const GIT_IDENTITY = "[user]\n\tname = Benchmark\n\temail = benchmark@example.com\n";

/** Resolves to each agent's cost. The agents run side by side, since a task's programs mostly wait. */
export async function drive(task, contenders = DIRECT_TOOLS, policyOptions = {}) {
	const costs = Object.entries(contenders).map(async ([name, options]) => {
		await using agents = await startAgents({ [name]: { ...options, files: task.files, env: { EDITOR: "vim" } } });
		const { box } = agents[name];
		// Codex runs commands in a login shell, which would lose this PATH.
		box.write({ ".gitconfig": GIT_IDENTITY, ".bash_profile": `export PATH='${box.env.PATH}'\n` }, box.home);
		const shell = async (script) => {
			const { code, stdout, stderr } = await box.run(["sh", "-ec", script]);
			if (code !== 0) throw new Error(`${script}\n${stdout}${stderr}`);
		};
		if (task.setup) await shell(task.setup);
		const model = new Policy(agents[name], policyOptions);
		try {
			await task.play(model);
			await shell(task.check);
		} catch (error) {
			throw new Error(`${name} failed "${task.name}": ${error.message}\n${model.transcript.join("\n")}`);
		}
		if (process.env.PI_CODEX_BENCH_TRANSCRIPTS)
			console.error(`== ${task.name}: ${name}\n${model.transcript.join("\n")}`);
		return [name, model.cost()];
	});
	return Object.fromEntries(await Promise.all(costs));
}
