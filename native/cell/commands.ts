/** The `command` helper: runs the commands of TOML tools, and ends them all when Pi goes away. */
import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import type { CommandHelper, CommandStart } from "../../src/code-mode/protocol.ts";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import { killTrees, Reaper } from "../../src/shell/reaper.ts";

const OUTPUT_LIMIT_KIB = 50;
/** After the command has exited, a process that it left behind may hold the pipes open for good. */
const DRAIN_MS = 100;

/** These commands have no temporary folder for the reaper to remove. */
const reaper = new Reaper("");
/** What cancels each running command, by id. */
const cancellers = new Map<number, () => void>();

function run({ id, name, program, args, stdin, cwd, env }: CommandStart): Promise<string> {
	const child = spawn(program, args, { cwd, env, detached: process.platform !== "win32", windowsHide: true });
	const { pid } = child;
	if (pid) reaper.started(pid);
	child.stdin?.on("error", () => {}).end(stdin);

	const { promise, resolve, reject } = Promise.withResolvers<string>();
	function stop(reason: string): void {
		if (pid) killTrees([pid]);
		reject(new Error(`${name} ${reason}`));
	}
	cancellers.set(id, () => stop("was cancelled"));

	let outputBytes = 0;
	function collect(stream: Readable | null): () => string {
		const chunks: Buffer[] = [];
		stream?.on("data", (chunk: Buffer) => {
			outputBytes += chunk.length;
			if (outputBytes <= OUTPUT_LIMIT_KIB << 10) return void chunks.push(chunk);
			stop(`wrote more than ${OUTPUT_LIMIT_KIB} KiB and was stopped`);
			stream.destroy();
		});
		return () => Buffer.concat(chunks).toString().trimEnd();
	}
	const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)];
	function closePipes(): void {
		for (const stream of [child.stdout, child.stderr]) stream?.destroy();
	}

	child.on("error", (error) => {
		const cause = errorCode(error) === "ENOENT" ? `${program} was not found` : errorMessage(error);
		reject(new Error(`${name} could not start: ${cause}`));
	});
	child.on("exit", () => {
		if (pid) reaper.exited(pid);
		setTimeout(() => setImmediate(closePipes), DRAIN_MS);
	});
	child.on("close", (code, endedBy) => {
		if (code === 0) return resolve(stdout() || stderr() || "(no output)");
		const how = endedBy ? `was ended by ${endedBy}` : `exited with code ${code}`;
		reject(new Error([`${name} ${how}`, stderr() || stdout()].filter(Boolean).join(": ")));
	});
	return promise.finally(() => cancellers.delete(id));
}

serve<CommandHelper>({ run, cancel: (id) => cancellers.get(id)?.() });
process.on("exit", () => reaper.close());
