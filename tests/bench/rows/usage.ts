import { expect } from "bun:test";
import { appendFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { binary, sandbox } from "../../support/index.ts";
import { writeCodexCorpus } from "../../usage/codex-sessions.ts";
import { DAY, emptyTruth, Session, writeCorpus } from "../../usage/sessions.ts";
import { ccusageExecutable, codexSessionsOf, expectTotals, sessionsOf } from "../../usage/support.ts";
import { timeCommands } from "../report.ts";

async function ourReport(box, truth, app = "pi") {
	return {
		argv: [await binary(), "usage", "analyse", "--all", "--json", "--app", app],
		env: box.env,
		check: (stdout) => expectTotals(JSON.parse(stdout).totals, truth),
	};
}

const dropLedger = (box) => rmSync(join(box.agentDir, "pi-codex"), { recursive: true, force: true });

const APPS = {
	pi: {
		name: "Pi",
		write: (box, bytes) => writeCorpus(sessionsOf(box), bytes),
		ccusageArgs: (box) => ["pi", "daily", "--pi-path", sessionsOf(box)],
	},
	codex: {
		name: "Codex CLI",
		write: (box, bytes) => writeCodexCorpus(codexSessionsOf(box), bytes),
		ccusageArgs: () => ["codex", "daily"],
	},
};

async function* rowsFor(app, size, bytes) {
	await using box = await sandbox();
	const { name, write, ccusageArgs } = APPS[app];
	const truth = write(box, bytes);
	// Or the disk's catching up would be timed too.
	if (Bun.which("sync")) await Bun.$`sync`;
	const ours = await ourReport(box, truth, app);
	const ccusage = {
		argv: [await ccusageExecutable(), ...ccusageArgs(box), "--json", "--offline"],
		env: box.env,
		check: (stdout) => expect(JSON.parse(stdout).totals.outputTokens).toBeGreaterThan(truth.output / 2),
	};
	const first = await timeCommands({ ours: { ...ours, before: () => dropLedger(box) }, ccusage }, 11);
	const later = await timeCommands({ ours, ccusage }, 11);
	const files = `${size} of ${name} sessions`;
	yield { work: `First usage report, ${files}`, values: first.values, target: { ratio: 0.5, of: "ccusage" } };
	yield { work: `Later usage report, ${files}`, values: later.values, target: { ratio: 0.1, of: "ccusage" } };
	yield { work: `Peak memory of a usage report, ${files}`, unit: "MB", values: first.memory, target: { max: 200 } };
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
	for (const app of Object.keys(APPS)) {
		yield* rowsFor(app, "100 MB", 1e8);
		yield* rowsFor(app, "1 GB", 1e9);
	}
	yield await longSessionsRow();
}
