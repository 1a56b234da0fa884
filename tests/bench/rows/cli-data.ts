/** The commands and screens whose work grows with the user's data, at a usual size and at ten times that. */
import { expect } from "bun:test";
import { binary, sandbox } from "../../support/index.ts";
import { writeCorpus } from "../../usage/sessions.ts";
import { sessionsOf } from "../../usage/support.ts";
import { timeCommands, timeScreen } from "../report.ts";

const REQUESTS = 200;

/** Logs of `count` sessions, made by repeating one request that was really logged. */
async function writeLogs(box, count) {
	await box.print("hi");
	const [path] = new Bun.Glob("pi-codex-logs/*.log").scanSync({ cwd: box.agentDir, absolute: true });
	const lines = box.read(path).trimEnd().split("\n");
	const [header, records] = [true, false].map((wanted) => lines.filter((line) => line.startsWith("#") === wanted));
	const log = `${[...header, ...Array(REQUESTS).fill(records).flat()].join("\n")}\n`;
	for (let n = 1; n < count; n++) box.writeAgent({ [`pi-codex-logs/copy-${n}.log`]: log });
}

export default async function* () {
	for (const scale of [1, 10]) {
		await using box = await sandbox({ settings: { openai: { cacheDiagnostics: "status-and-log" } } });
		const logs = 30 * scale;
		await writeLogs(box, logs);
		const check = (stdout) => expect(stdout.split(`"requests": ${REQUESTS},`).length).toBeGreaterThanOrEqual(logs);
		const ours = { argv: [await binary(), "logs", "--json"], env: box.env, check };
		yield { work: `pi-codex logs --json, ${logs} sessions`, ...(await timeCommands({ ours }, 5)) };
		yield { work: `Log browser, ${logs} sessions`, values: await timeScreen(box, ["logs"], "Last request") };

		writeCorpus(sessionsOf(box), 1e8 * scale);
		const values = await timeScreen(box, ["usage", "analyse", "--all"], "Spend per");
		yield { work: `Usage dashboard, ${100 * scale} MB of sessions`, values };
	}
}
