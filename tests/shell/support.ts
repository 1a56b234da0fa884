import { afterAll, beforeAll } from "bun:test";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { procText } from "../../src/shell/procfs.ts";
import { sandbox as plainSandbox, until } from "../support/index.ts";

/** With `PI_CODEX_NO_PROCFS=1`, the suite runs the code for systems without /proc, such as macOS. */
const { PI_CODEX_NO_PROCFS } = process.env;
export const HAS_PROCFS = process.platform === "linux" && !PI_CODEX_NO_PROCFS;

export const sandbox = (options = {}) =>
	plainSandbox({ ...options, env: { ...(PI_CODEX_NO_PROCFS && { PI_CODEX_NO_PROCFS }), ...options.env } });

/** For tests that count notices. Rewind adds one after each run that changes a file. */
export const NO_REWIND = { rewind: { enabled: false } };

/** A result as the model reads it. Text without a header is all output. */
export function parseResult(text) {
	const [header = ""] = /^Chunk ID: .*?\nOutput:\n/s.exec(text) ?? [];
	const [footer = "", note] = (header && /\n\[([A-Z].*\.)\]$/.exec(text)) || [];
	const number = (pattern) => (pattern.test(header) ? Number(pattern.exec(header)[1]) : undefined);
	return {
		output: text.slice(header.length, text.length - footer.length),
		note,
		seconds: number(/^Wall time: ([\d.]+)/m),
		exitCode: number(/^Process exited with code (-?\d+)/m),
		sessionId: number(/^Process running with session ID (\d+)/m),
		file: /^Full output: (.+)/m.exec(header)?.[1],
	};
}

/** Long enough that a call which returns has not merely run out of time. */
export const PATIENT = { yield_time_ms: 30_000 };
export const BRIEF = { yield_time_ms: 250 };

/** The two tools of one Pi. Each resolves to the parsed result, with its `text`. */
export function shellOf(pi) {
	const tool = async (name, args) => {
		const text = await pi.tool(name, args);
		return { text, ...parseResult(text) };
	};
	return {
		exec: (cmd, rest = {}) => tool("exec_command", { cmd, ...PATIENT, ...rest }),
		write: (session_id, chars, rest = {}) => tool("write_stdin", { session_id, chars, ...PATIENT, ...rest }),
	};
}

/** One Pi for all the tests of a `describe`. */
export function sharedPi(options = {}) {
	const shared = {};
	beforeAll(async () => {
		shared.box = await sandbox(typeof options === "function" ? await options() : options);
		shared.pi = await shared.box.rpc();
		Object.assign(shared, shellOf(shared.pi));
	});
	afterAll(() => shared.box[Symbol.asyncDispose]());
	return shared;
}

/** A command that blocks until the test creates this file. */
export const gate = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;

/** A zombie that nobody reaps is dead too. */
export function isAlive(pid) {
	const state =
		process.platform === "linux"
			? /\) (\S) [^)]*$/.exec(procText(`${pid}/stat`) ?? "")?.[1]
			: Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)])
					.stdout.toString()
					.trim()[0];
	return state !== undefined && state !== "Z";
}

export const pidIn = (box, name) => until(() => existsSync(resolve(box.cwd, name)) && Number(box.read(name)));

export const allDead = (pids) =>
	until(
		() => !pids.some(isAlive),
		() => `the end of ${pids.filter(isAlive)}`,
	);

/**
 * An extension whose `script` tool makes nested calls. As a guard, it blocks commands with the word `forbidden`, is slow
 * to pass patches, and refuses those to `secret` files.
 */
export const PROBE_EXTENSION = `
import { appendFileSync } from "node:fs";
export default (pi) => {
	pi.registerTool({
		name: "script", label: "script", description: "Calls a tool",
		parameters: { type: "object", properties: { tool: { type: "string" }, args: { type: "object" } } },
		async execute(_id, { tool, args }, _signal, _update, ctx) {
			const { result } = await ctx.executeTool(tool, args);
			return { content: [{ type: "text", text: JSON.stringify(result.structuredContent) }], details: {} };
		},
	});
	pi.on("tool_call", async ({ toolName, input }) => {
		if (toolName === "bash" && input.command.includes("forbidden")) return { block: true, reason: "Not that." };
		if (toolName !== "apply_patch") return;
		await new Promise((later) => setTimeout(later, 30));
		appendFileSync("seen-patches", input.input);
		if (input.input.includes("secret")) return { block: true, reason: "The guard says no." };
	});
	pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
	pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id) });
};`;

export const WITH_PROBE = { files: { "probe.ts": PROBE_EXTENSION }, extensions: (ours) => [ours, "probe.ts"] };
