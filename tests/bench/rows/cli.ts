import { expect } from "bun:test";
import { version } from "../../../package.json";
import { binary, sandbox } from "../../support/index.ts";
import { timeCommands } from "../report.ts";

export default async function* () {
	await using box = await sandbox({ settings: { openai: { verbosity: "high" } } });
	for (const [args, output] of [
		[["--version"], version],
		[["config", "get", "openai.verbosity"], "high"],
	]) {
		const check = (stdout) => expect(stdout).toBe(`${output}\n`);
		const ours = { argv: [await binary(), ...args], cwd: box.cwd, env: box.env, check };
		yield {
			work: `pi-codex ${args.slice(0, 2).join(" ")}`,
			...(await timeCommands({ ours }, 41, 3)),
			target: { max: 20 },
		};
	}
}
