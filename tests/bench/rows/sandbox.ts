import { expect } from "bun:test";
import { join } from "node:path";
import { call } from "../../support/index.ts";
import { race, startAgents } from "../agents.ts";

const exec = (cmd) => call("exec_command", { cmd, yield_time_ms: 30_000 });

export default async function* () {
	await using agents = await startAgents({
		ours: { settings: { sandbox: { mode: "workspace-write" } } },
		codex: { model: "gpt-5.5" },
	});
	const config = join(agents.codex.box.home, ".codex", "config.toml");
	// Codex may write all of /tmp, where the scratch home is, unless it is told not to.
	const confined = 'sandbox_mode = "workspace-write"\nsandbox_workspace_write = { exclude_slash_tmp = true }';
	agents.codex.box.write({ [config]: agents.codex.box.read(config).replace(/^sandbox_mode = .*/m, confined) });
	await agents.codex.restart();
	for (const agent of [agents.ours, agents.codex]) {
		const { output } = await agent.step(exec("touch inside && echo written; touch ~/outside"));
		expect(output).toMatch(/written[\s\S]*Read-only file system/);
	}

	const echo = (round) => exec(`echo round-${round}`);
	const check = (output, _agent, round) => expect(output).toContain(`round-${round}`);
	const measured = await race(agents, { ours: echo, codex: echo }, { check });
	yield { work: "echo in the sandbox", ...measured, target: { ratio: 0.25, of: "codex" } };
}
