/**
 * Runs the command of a TOML tool, without a shell. The command starts in the `command` helper, which ends it when Pi
 * quits or is killed. The helper itself stays outside the sandbox; each command is wrapped.
 */
import { isAbsolute } from "node:path";
import type { Helper } from "../helper/start.ts";
import type { Argv } from "../sandbox/place.ts";
import type { CustomCommand } from "./custom-tools.ts";
import type { CommandHelper } from "./protocol.ts";
import type { RunnerOptions } from "./runner.ts";

export type CustomCommands = ReturnType<typeof createCustomCommands>;

export function createCustomCommands({ startHelper, enterSandbox }: RunnerOptions) {
	let helper: Helper<CommandHelper> | undefined;
	let lastId = 0;

	function connect(): Helper<CommandHelper> {
		if (helper) return helper;
		const started = startHelper<CommandHelper>("command");
		void started.ended.then(() => {
			if (helper === started) helper = undefined;
		});
		helper = started;
		return started;
	}

	return {
		/** Resolves to the command's output. Rejects when it fails, floods or is cancelled. */
		async run(
			name: string,
			{ command, args, input: passedAs }: CustomCommand,
			input: string,
			{ cwd, signal }: { cwd: string; signal?: AbortSignal },
		): Promise<string> {
			const place = await enterSandbox();
			signal?.throwIfAborted();
			const isScript = isAbsolute(command) && /\.[cm]?js$/i.test(command);
			const given = [command, ...args, ...(passedAs === "arg" ? [input] : [])] as const;
			const argv: Argv = isScript ? [process.execPath, ...given] : given;
			const [program, ...programArgs] = place?.wrap(argv, { cwd }) ?? argv;
			// A Pi that was compiled with Bun runs scripts only when told to be Bun.
			const env = { ...process.env, ...(isScript && process.versions.bun && { BUN_BE_BUN: "1" }), ...place?.env };
			const [id, running] = [++lastId, connect()];
			const cancel = () => running.notify("cancel", id);
			signal?.addEventListener("abort", cancel);
			try {
				const stdin = passedAs === "stdin" ? input : undefined;
				return await running.call("run", { id, name, program, args: programArgs, stdin, cwd, env });
			} finally {
				signal?.removeEventListener("abort", cancel);
			}
		},

		/** Ends the helper with every command that it started. The next `run` starts another. */
		stop(): void {
			helper?.stop();
			helper = undefined;
		},
	};
}
