/** Questions and progress that suit a terminal and a pipe alike. Ink loads only on a terminal. */
import { isInteractive, noTerminalToAsk } from "./terminal.ts";

/** Asks a yes-or-no question. `--yes` answers it. Without that, a pipe gets a usage error. */
export async function confirm(question: string, options: { yes?: boolean; preferYes?: boolean }): Promise<boolean> {
	if (options.yes) return true;
	if (!isInteractive()) throw noTerminalToAsk(question);
	return (await import("./prompts.tsx")).askYesNo(question, options.preferYes ?? false);
}

/** Runs `work` under a spinner on a terminal, and silently in a pipe. `update` changes the label. */
export async function withProgress<T>(
	label: string,
	work: (update: (label: string) => void) => Promise<T>,
): Promise<T> {
	return isInteractive() && process.stderr.isTTY ? (await import("./prompts.tsx")).spin(label, work) : work(() => {});
}
