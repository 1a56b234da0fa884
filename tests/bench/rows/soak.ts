/** 5,000 mixed turns with reloads, mode changes and killed helpers. Each row is the growth after the first 1,500. */
import { expect } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { beside, call, sandbox, textOf, toolOutputs, until } from "../../support/index.ts";
import { processTree } from "../report.ts";

const BATCH = 50;
const BATCHES = 100;
const SETTLED_AFTER = 30;
const MODES = ["normal", "code", "notebook"];

const addFile = (n) => `*** Begin Patch\n*** Add File: soak.txt\n+turn ${n}\n*** End Patch`;
/** Each is a tool, its input for turn `n`, and what its output must hold. */
const WORK = [
	["exec_command", (n) => ({ cmd: `echo turn ${n}` }), (n) => `turn ${n}`],
	["exec_command", (n) => ({ cmd: `echo turn ${n}`, tty: true }), (n) => `turn ${n}`],
	["exec_command", (n) => ({ cmd: `seq 20000; echo turn ${n}`, max_output_tokens: 200 }), (n) => `turn ${n}`],
	["apply_patch", addFile, () => "soak.txt"],
];

function step(mode, n) {
	const [name, input, expected] = WORK[n % WORK.length];
	const item =
		mode === "normal" ? call(name, input(n)) : call("exec", `text(await tools.${name}(${JSON.stringify(input(n))}))`);
	return { item, expected: expected(n) };
}

const helpers = (pi) =>
	processTree(pi.process.pid).filter((pid) => /--helper/.test(readFileSync(`/proc/${pid}/cmdline`, "utf8")));

async function runBatch(box, pi, batch) {
	const mode = MODES[batch % MODES.length];
	await pi.prompt(`/codex set executionMode ${mode}`);
	const steps = Array.from({ length: BATCH - 2 }, (_, turn) => step(mode, batch * BATCH + turn));
	box.backend.reply(...steps.map(({ item }) => item), call("exec_command", { cmd: "sleep 600", yield_time_ms: 250 }));
	await pi.prompt("go");
	const outputs = new Map(toolOutputs(box.last).map((output) => [output.call_id, textOf(output)]));
	for (const { item, expected } of steps) expect(outputs.get(item.call_id)).toContain(expected);

	if (batch % 2 === 0) {
		for (const pid of helpers(pi)) process.kill(pid, "SIGKILL");
		await until(() => processTree(pi.process.pid).length === 1);
	}
	if (batch % 5 === 4) await pi.prompt("/again");
	// Pi's own history would otherwise be what grows.
	if (batch % 10 === 9) await pi.send("new_session");
	box.backend.requests.length = 0;
	pi.events.length = 0;
}

async function measure(box, pi) {
	await Bun.sleep(1000);
	return {
		"Pi's live memory": [Number(await pi.command("/heap")), "MB", 5],
		"Pi's descriptors": [readdirSync(`/proc/${pi.process.pid}/fd`).length, "count", 0],
		processes: [
			(await box.run(["pgrep", "-fc", "^sleep 600$"])).stdout * 1 + processTree(pi.process.pid).length,
			"count",
			0,
		],
		"temporary files": [readdirSync(box.tmp, { recursive: true }).length, "count", 0],
	};
}

export default async function* () {
	await using box = await sandbox({ extensions: beside("probe"), env: { NODE_OPTIONS: "--expose-gc" } });
	const pi = await box.rpc();
	let before;
	for (let batch = 0; batch < BATCHES; batch++) {
		if (batch === SETTLED_AFTER) before = await measure(box, pi);
		await runBatch(box, pi, batch);
	}
	for (const [name, [value, unit, max]] of Object.entries(await measure(box, pi))) {
		yield { work: `Soak: growth of ${name}`, unit, values: { ours: value - before[name][0] }, target: { max } };
	}
}
