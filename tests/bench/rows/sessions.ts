/** Long sessions: resuming a large file, and typing below many tool calls. */
import { expect } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { call, sandbox, toolOutputs, until } from "../../support/index.ts";
import { interleave, mapValues, timeCommands } from "../report.ts";

const CONTENDERS = {
	ours: { options: {}, command: (cmd) => call("exec_command", { cmd }) },
	pi: { options: { extensions: () => [] }, command: (command) => call("bash", { command }) },
};

/** A sandbox whose latest session holds `calls` commands, made by repeating one that really ran. */
async function longSession({ options, command }, calls, outputLines) {
	const box = await sandbox({ ...options, piSettings: { compaction: { enabled: false } } });
	box.backend.reply(command(`seq -f 'line %g of the output of a build that went well' ${outputLines}`));
	await box.print("go");
	const dir = join(box.agentDir, "sessions");
	const file = join(
		dir,
		readdirSync(dir, { recursive: true }).find((name) => name.endsWith(".jsonl")),
	);
	const lines = box.read(file).trimEnd().split("\n");
	const at = lines.findIndex((line) => line.includes('"toolCall"'));
	const [callId] = /call_\w+\|fc_\w+/.exec(lines[at]);
	const pairs = Array.from({ length: calls }, (_, n) =>
		lines.slice(at, at + 2).map((line) => line.replaceAll(callId, `call_${n}|fc_${n}`)),
	);
	let parentId = JSON.parse(lines[at]).parentId;
	const rest = [...pairs.flat(), lines.at(-1)].map((line, n) => {
		const entry = { ...JSON.parse(line), id: n.toString(16).padStart(8, "0"), parentId };
		parentId = entry.id;
		return JSON.stringify(entry);
	});
	box.write({ [file]: `${[...lines.slice(0, at), ...rest].join("\n")}\n` });
	return box;
}

async function sessions(stack, calls, outputLines) {
	const boxes = {};
	for (const [name, contender] of Object.entries(CONTENDERS))
		boxes[name] = stack.use(await longSession(contender, calls, outputLines));
	return boxes;
}

async function resume(megabytes) {
	await using stack = new AsyncDisposableStack();
	const calls = megabytes * 40;
	const commands = mapValues(await sessions(stack, calls, 500), (box) => ({
		argv: box.piArgv(["--continue", "-p", "again"]),
		cwd: box.cwd,
		env: box.env,
		check: () => expect(toolOutputs(box.backend.requests.pop())).toHaveLength(calls),
	}));
	return { work: `Resume a ${megabytes} MB session and answer`, ...(await timeCommands(commands, 3)) };
}

async function typing(calls) {
	await using stack = new AsyncDisposableStack();
	const screens = {};
	const opening = {};
	for (const [name, box] of Object.entries(await sessions(stack, calls, 20))) {
		const start = performance.now();
		screens[name] = await box.tui(["--continue"]);
		await screens[name].shows(/^ ?done$/m);
		opening[name] = performance.now() - start;
	}
	const keystroke = (screen) => async () => {
		await Bun.sleep(50);
		screen.raw = "";
		const start = performance.now();
		screen.type("§");
		await until(async () => screen.raw.includes("§"), undefined, undefined, 0);
		return performance.now() - start;
	};
	const shown = calls.toLocaleString("en-US");
	return [
		{ work: `Open the TUI on ${shown} tool calls`, values: opening },
		{ work: `A keystroke below ${shown} tool calls`, values: await interleave(mapValues(screens, keystroke), 21, 3) },
	];
}

export default async function* () {
	for (const megabytes of [10, 100]) yield resume(megabytes);
	for (const calls of [1000, 10_000]) yield* await typing(calls);
}
