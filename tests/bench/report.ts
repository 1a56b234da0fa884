/** A benchmark's rows, and the ways to measure and print them. */
import { readdirSync, readFileSync } from "node:fs";
import { ifPresent } from "../../src/common/files.ts";
import { binary, KEYS } from "../support/index.ts";

export type Contender = "ours" | "codex" | "pi" | "ccusage";

export interface Row {
	work: string;
	/** `ms` unless given. */
	unit?: string;
	values: Partial<Record<Contender, number>>;
	/** Peak resident memory in MB. */
	memory?: Partial<Record<Contender, number>>;
	/** At most `ratio` times a peer's value, or at most `max`. */
	target?: { ratio: number; of: Contender } | { max: number };
}

const NAMES = { ours: "pi-codex", codex: "Codex CLI", pi: "Pi", ccusage: "ccusage" };

export function median(values) {
	return values.toSorted((a, b) => a - b)[values.length >> 1];
}

export function mapValues(record, change) {
	return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));
}

/** Runs each contender's `measure(round)` in turn, `rounds` times after `warmups`, and gives each one's median. */
export async function interleave(measures, rounds, warmups = 1) {
	const samples = mapValues(measures, () => []);
	for (let round = 0; round < warmups + rounds; round++) {
		for (const [name, measure] of Object.entries(measures)) samples[name].push(await measure(round));
	}
	return mapValues(samples, (values) => median(values.slice(warmups)));
}

/** Times whole programs. Each is `{argv, check(stdout), before?(), ...spawn options}`. Gives `values` and `memory`. */
export async function timeCommands(commands, rounds, warmups = 1) {
	async function run({ argv, check, before, ...options }, launcher = []) {
		await before?.();
		const start = performance.now();
		const child = Bun.spawn([...launcher, ...argv], { stdin: "ignore", stdout: "pipe", stderr: "pipe", ...options });
		const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
		const elapsed = performance.now() - start;
		if (code !== 0) throw new Error(`${argv.join(" ")} exited with ${code}: ${stderr}`);
		await check(stdout);
		return { elapsed, stderr };
	}

	function reportPeak() {
		const child = Bun.spawnSync(process.argv.slice(1), { stdio: ["inherit", "inherit", "inherit"] });
		Bun.write(Bun.stderr, `\n${child.resourceUsage.maxRSS}`).then(() => process.exit(child.exitCode));
	}

	const measures = mapValues(commands, (command) => async () => (await run(command)).elapsed);
	const values = await interleave(measures, rounds, warmups);
	// A child's peak memory starts at its parent's, so it is taken in one more run under a parent that holds nothing.
	const memory = {};
	for (const [name, command] of Object.entries(commands)) {
		const { stderr } = await run(command, [process.execPath, "-e", `(${reportPeak})()`, "--"]);
		memory[name] = Number(stderr.split("\n").at(-1)) / 2 ** 20;
	}
	return { values, memory };
}

/** Times one of the binary's screens until it has written `text`. Gives a row's `values`. */
export function timeScreen(box, args, text) {
	async function ours() {
		const program = await binary();
		const start = performance.now();
		const screen = box.screen([program, ...args]);
		while (!screen.raw.includes(text) && screen.process.exitCode === null) await Bun.sleep(1);
		const elapsed = performance.now() - start;
		await screen.shows(text);
		screen.type(KEYS.ctrlC);
		await screen.process.exited;
		return elapsed;
	}
	return interleave({ ours }, 5);
}

/** A process and its living descendants. Linux only. */
export function processTree(pid) {
	const read = (task) => ifPresent(() => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8")) ?? "";
	const children = (ifPresent(() => readdirSync(`/proc/${pid}/task`)) ?? []).flatMap((task) => read(task).split(" "));
	return [pid, ...children.filter(Boolean).flatMap((child) => processTree(Number(child)))];
}

/** One figure of `/proc/<pid>/status` in MB, summed over a process tree: `VmHWM` for the peak, `VmRSS` for now. */
export function treeMemory(pid, field = "VmHWM") {
	const status = (each) => ifPresent(() => readFileSync(`/proc/${each}/status`, "utf8")) ?? "";
	return processTree(pid).reduce(
		(sum, each) => sum + Number(status(each).match(`${field}:\\s+(\\d+)`)?.[1] ?? 0) / 1024,
		0,
	);
}

export function meetsTarget({ values, target }: Row) {
	return target && values.ours <= ("max" in target ? target.max : target.ratio * values[target.of]);
}

const figure = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 100 ? 1 : 0 });

export function heading() {
	const columns = ["Work", "Unit", ...Object.values(NAMES), "Target", "Result"];
	return `| ${columns.join(" | ")} |\n|${"---|".repeat(columns.length)}`;
}

export function formatRow(row: Row) {
	const { work, unit = "ms", values, memory = {}, target } = row;
	const cells = Object.keys(NAMES).map((name) =>
		values[name] === undefined ? "" : figure(values[name]) + (memory[name] ? ` (${Math.round(memory[name])} MB)` : ""),
	);
	const goal = !target ? "" : "max" in target ? `≤ ${figure(target.max)}` : `≤ ${target.ratio}× ${NAMES[target.of]}`;
	const ratio = target && "of" in target ? `${(values.ours / values[target.of]).toPrecision(2)}×, ` : "";
	return `| ${[work, unit, ...cells, goal, target ? ratio + (meetsTarget(row) ? "met" : "**missed**") : ""].join(" | ")} |`;
}
