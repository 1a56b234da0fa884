/** Runs another program and reports its output, or why it failed. */
import { whyNotStarted } from "../common/environment.ts";

export interface ProgramResult {
	/** What the program printed. Set only when it succeeded. */
	output?: string;
	/** Why the program failed, in one line. */
	fault?: string;
}

/** Runs a program to its end. Never throws. */
export async function runProgram(
	argv: readonly string[],
	{ timeout = 60_000, cwd, env }: { timeout?: number; cwd?: string; env?: Record<string, string> } = {},
): Promise<ProgramResult> {
	try {
		const child = Bun.spawn([...argv], { cwd, env: { ...process.env, ...env }, timeout, stderr: "pipe" });
		const stop = () => child.kill();
		process.once("exit", stop);
		const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
		process.off("exit", stop);
		if (code === 0) return { output: (stdout || stderr).trim() };
		const lines = stderr.trim().split("\n");
		const cause = lines.find((line) => /^\w*error\b/i.test(line)) ?? lines.at(-1);
		return { fault: cause?.trim() || (child.signalCode ? `ended by ${child.signalCode}` : `exit code ${code}`) };
	} catch (error) {
		return { fault: whyNotStarted(error, argv[0] ?? "", cwd) };
	}
}
