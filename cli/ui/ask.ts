/** Questions and progress that suit a terminal and a pipe alike. Ink loads only on a terminal. */
import { isInteractive, UsageError } from "./terminal.ts";

/** Asks a yes-or-no question. `--yes` answers it, and in a pipe nothing else can. */
export async function confirm(question: string, options: { yes?: boolean; preferYes?: boolean }): Promise<boolean> {
	if (options.yes) return true;
	if (!isInteractive()) throw new UsageError(`No terminal to ask on: ${question}`, "Add --yes to agree.");
	return (await import("./prompts.tsx")).askYesNo(question, options.preferYes ?? false);
}

/** Runs `work` under a spinner on a terminal, and silently in a pipe. `update` changes the label. */
export async function withProgress<T>(
	label: string,
	work: (update: (label: string) => void) => Promise<T>,
): Promise<T> {
	return isInteractive() && process.stderr.isTTY ? (await import("./prompts.tsx")).spin(label, work) : work(() => {});
}
