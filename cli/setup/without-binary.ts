/**
 * What the `pi-codex` command runs, on Node, once `pi remove` has deleted the package that held its binary. It can only
 * uninstall, which switches the replaced packages back on. Setup puts a bundle of this file in the agent directory.
 */
import { createInterface } from "node:readline/promises";
import { explainError, UserError } from "../../src/common/errors.ts";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import { uninstall, uninstallQuestion } from "../../src/install/uninstall.ts";
import { isInteractive, noTerminalToAsk, printLine, printNote, UsageError } from "../ui/terminal.ts";

// The settings reader uses this, and Node 20 lacks it.
Map.groupBy ??= <K, T>(items: Iterable<T>, keyOf: (item: T, at: number) => K) => {
	const groups = new Map<K, T[]>();
	for (const [at, item] of [...items].entries()) {
		const key = keyOf(item, at);
		groups.set(key, [...(groups.get(key) ?? []), item]);
	}
	return groups;
};

/** The usual prompt draws with Ink, which is too large to leave behind. */
async function confirm(question: string): Promise<boolean> {
	if (!isInteractive()) throw noTerminalToAsk(question);
	const terminal = createInterface({ input: process.stdin, output: process.stdout });
	const answer = await terminal.question(`${inert(question)} [y/N] `).catch(() => "");
	terminal.close();
	return /^y/i.test(answer);
}

async function run([command, ...options]: string[]): Promise<void> {
	if (command !== "uninstall" || options.some((option) => option !== "--yes" && option !== "-y")) {
		throw new UserError(
			"The pi-codex package is gone, and its binary with it.",
			"Install it again, or run `pi-codex uninstall` to undo the rest of its setup.",
		);
	}
	const agentDir = defaultAgentDir();
	if (options.length > 0 || (await confirm(uninstallQuestion(agentDir)))) await uninstall(agentDir, printLine);
	else process.exitCode = 1;
}

await run(process.argv.slice(2)).catch((error) => {
	printNote(inert(explainError(error)));
	process.exitCode = error instanceof UsageError ? 2 : 1;
});
