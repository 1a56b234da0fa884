import { expect } from "bun:test";
import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { binary, release, sandbox } from "../../support/index.ts";
import { writeCorpus } from "../../usage/sessions.ts";
import { expectTotals, sessionsOf } from "../../usage/support.ts";
import { timeCommands } from "../report.ts";

/** ccusage's native executable, without the Node launcher that its users also wait for. */
async function ccusageExecutable() {
	const cwd = join(await release("ccusage", "20.0.24"), "..", "@ccusage");
	const [path] = new Bun.Glob("*/bin/ccusage{,.exe}").scanSync({ cwd, absolute: true });
	chmodSync(path, 0o755);
	return path;
}

async function* rowsFor(size, bytes) {
	await using box = await sandbox();
	const truth = writeCorpus(sessionsOf(box), bytes);
	// Or the disk's catching up would be timed too.
	if (Bun.which("sync")) await Bun.$`sync`;
	const ours = {
		argv: [await binary(), "usage", "analyse", "--all", "--json"],
		env: box.env,
		check: (stdout) => expectTotals(JSON.parse(stdout).totals, truth),
	};
	const ccusage = {
		argv: [await ccusageExecutable(), "pi", "daily", "--json", "--offline", "--pi-path", sessionsOf(box)],
		env: box.env,
		check: (stdout) => expect(JSON.parse(stdout).totals.outputTokens).toBeGreaterThan(truth.output / 2),
	};
	const before = () => rmSync(join(box.agentDir, "pi-codex"), { recursive: true, force: true });
	const first = await timeCommands({ ours: { ...ours, before }, ccusage }, 7);
	yield { work: `First usage report, ${size}`, ...first, target: { ratio: 0.5, of: "ccusage" } };
	const later = await timeCommands({ ours, ccusage }, 7);
	yield { work: `Later usage report, ${size}`, ...later, target: { ratio: 0.1, of: "ccusage" } };
	yield { work: `Peak memory of a usage report, ${size}`, unit: "MB", values: first.memory, target: { max: 200 } };
}

export default async function* () {
	yield* rowsFor("100 MB", 1e8);
	yield* rowsFor("1 GB", 1e9);
}
