import { expect } from "bun:test";
import { appendFileSync, chmodSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { binary, RUNTIME_PATHS, release, sandbox } from "../../support/index.ts";
import { DAY, emptyTruth, Session, writeCorpus } from "../../usage/sessions.ts";
import { expectTotals, sessionsOf } from "../../usage/support.ts";
import { mapValues, timeCommands } from "../report.ts";

/** The `ccusage` command, which is a Node program, and the native executable that it starts. */
async function ccusagePrograms() {
	const dir = await release("ccusage", "20.0.24");
	const [bare] = new Bun.Glob("*/bin/ccusage{,.exe}").scanSync({ cwd: join(dir, "..", "@ccusage"), absolute: true });
	chmodSync(bare, 0o755);
	const { bin } = await Bun.file(join(dir, "package.json")).json();
	return { ccusage: [RUNTIME_PATHS.node, join(dir, bin.ccusage)], bare: [bare] };
}

async function ourReport(box, truth) {
	return {
		argv: [await binary(), "usage", "analyse", "--all", "--json"],
		env: box.env,
		check: (stdout) => expectTotals(JSON.parse(stdout).totals, truth),
	};
}

const dropLedger = (box) => rmSync(join(box.agentDir, "pi-codex"), { recursive: true, force: true });

async function* rowsFor(size, bytes) {
	await using box = await sandbox();
	const truth = writeCorpus(sessionsOf(box), bytes);
	// Or the disk's catching up would be timed too.
	if (Bun.which("sync")) await Bun.$`sync`;
	const ours = await ourReport(box, truth);
	const peers = mapValues(await ccusagePrograms(), (program) => ({
		argv: [...program, "pi", "daily", "--json", "--offline", "--pi-path", sessionsOf(box)],
		env: box.env,
		check: (stdout) => expect(JSON.parse(stdout).totals.outputTokens).toBeGreaterThan(truth.output / 2),
	}));
	const first = await timeCommands({ ours: { ...ours, before: () => dropLedger(box) }, ...peers }, 11);
	const later = await timeCommands({ ours, ...peers }, 11);
	for (const of of Object.keys(peers)) {
		yield { work: `First usage report, ${size}`, values: first.values, target: { ratio: 0.5, of } };
		yield { work: `Later usage report, ${size}`, values: later.values, target: { ratio: 0.1, of } };
	}
	yield { work: `Peak memory of a usage report, ${size}`, unit: "MB", values: first.memory, target: { max: 200 } };
}

/** The hardest case for memory: few files, and short entries. */
function writeLongSessions(root, count, bytes) {
	const truth = emptyTruth();
	for (let index = 0; index < count; index++) {
		const session = new Session({ at: Date.now() - (10 + index) * DAY, truth });
		const path = session.save(root);
		while (statSync(path).size < bytes) {
			for (let turn = 0; turn < 500; turn++) session.turn().toolResult("output ".repeat(130));
			appendFileSync(path, `${session.lines.splice(0).join("\n")}\n`);
		}
	}
	return truth;
}

async function longSessionsRow() {
	await using box = await sandbox();
	const ours = await ourReport(box, writeLongSessions(sessionsOf(box), 4, 25e7));
	const { memory } = await timeCommands({ ours: { ...ours, before: () => dropLedger(box) } }, 1, 0);
	return {
		work: "Peak memory of a usage report, four 250 MB sessions",
		unit: "MB",
		values: memory,
		target: { max: 200 },
	};
}

export default async function* () {
	yield* rowsFor("100 MB", 1e8);
	yield* rowsFor("1 GB", 1e9);
	yield await longSessionsRow();
}
