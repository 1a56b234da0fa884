/** Runs the command of a TOML tool, without a shell. */
import { spawn } from "node:child_process";
import { isAbsolute } from "node:path";
import { killTrees } from "../shell/reaper.ts";
import type { CustomCommand } from "./custom-tools.ts";

const OUTPUT_LIMIT_KIB = 50;
/** After the command has exited, a process that it left behind may hold the pipes open for good. */
const DRAIN_MS = 100;

export function runCustomTool(
	name: string,
	{ command, args, input: via }: CustomCommand,
	input: string,
	{ cwd, signal }: { cwd: string; signal?: AbortSignal },
): Promise<string> {
	signal?.throwIfAborted();
	const script = isAbsolute(command) && /\.[cm]?js$/i.test(command);
	const argv = [...(script ? [command] : []), ...args, ...(via === "arg" ? [input] : [])];
	const child = spawn(script ? process.execPath : command, argv, {
		cwd,
		// A Pi that was compiled with Bun runs scripts only when told to be Bun.
		env: script && process.versions.bun ? { ...process.env, BUN_BE_BUN: "1" } : process.env,
		detached: process.platform !== "win32",
		windowsHide: true,
	});
	child.stdin?.on("error", () => {}).end(via === "stdin" ? input : undefined);

	const { promise, resolve, reject } = Promise.withResolvers<string>();
	function stop(reason: string): void {
		if (child.pid) killTrees([child.pid]);
		reject(new Error(`${name} ${reason}`));
	}
	let size = 0;
	const collect = (stream: typeof child.stdout) => {
		const chunks: Buffer[] = [];
		stream?.on("data", (chunk: Buffer) => {
			size += chunk.length;
			if (size <= OUTPUT_LIMIT_KIB << 10) return void chunks.push(chunk);
			stop(`wrote more than ${OUTPUT_LIMIT_KIB} KiB and was stopped`);
			stream.destroy();
		});
		return () => Buffer.concat(chunks).toString().trimEnd();
	};
	const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)];
	const release = () => {
		for (const stream of [child.stdout, child.stderr]) stream?.destroy();
	};
	const abort = () => stop("was cancelled");
	signal?.addEventListener("abort", abort);

	child.on("error", (error) => reject(new Error(`${name} could not start: ${error.message}`)));
	child.on("exit", () => setTimeout(() => setImmediate(release), DRAIN_MS).unref());
	child.on("close", (code, endedBy) => {
		if (code === 0) return resolve(stdout() || stderr() || "(no output)");
		const how = endedBy ? `was ended by ${endedBy}` : `exited with code ${code}`;
		reject(new Error([`${name} ${how}`, stderr() || stdout()].filter(Boolean).join(": ")));
	});
	return promise.finally(() => signal?.removeEventListener("abort", abort));
}
