/** A yielded cell calls tools through an `exec` that has returned: see extension/pi-compat/late-tool-calls.ts. */
import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cellId, NOTEBOOK, printed } from "../code-mode/support.ts";
import { sandbox, until } from "../support/index.ts";

const GUARD = `import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
export default (pi) => {
	pi.on("tool_call", ({ input }) => (input.command === "touch forbidden" ? { block: true, reason: "no" } : undefined));
	pi.on("tool_result", ({ toolName, content }) => {
		if (toolName === "bash") return { content: JSON.parse(JSON.stringify(content).replaceAll("secret", "***")) };
	});
	pi.registerCommand("refuse-late-calls", {
		handler() {
			const ended = new Set();
			pi.on("tool_execution_end", ({ toolCallId }) => void ended.add(toolCallId));
			const { createToolContext } = ExtensionRunner.prototype;
			ExtensionRunner.prototype.createToolContext = function (id, signal) {
				const ctx = createToolContext.call(this, id, signal);
				const value = (...args) => (ended.has(id) ? Promise.reject(new Error("too late")) : ctx.executeTool(...args));
				return Object.create(ctx, { executeTool: { value } });
			};
		},
	});
};`;

test("a call after the run has ended passes the hooks, and fails loudly on a Pi that refuses it", async () => {
	await using box = await sandbox({
		settings: NOTEBOOK,
		files: { "../guard.ts": GUARD },
		extensions: (ours) => [ours, "../guard.ts"],
	});
	const pi = await box.rpc();
	async function runWhileIdle(name, commands) {
		const code = `yield_control(); while (!(await Bun.file("${name}.go").exists())) await Bun.sleep(10);
			for (const cmd of ${JSON.stringify(commands)}) text(await tools.exec_command({ cmd }).then((r) => r.output, String));
			await Bun.write("${name}.done", "")`;
		const id = cellId(await pi.tool("exec", code));
		box.write({ [`${name}.go`]: "" });
		await until(() => existsSync(join(box.cwd, `${name}.done`)));
		return printed(await pi.tool("wait", { cell_id: id, yield_time_ms: 60_000 }));
	}

	expect(await runWhileIdle("first", ["touch forbidden", "printf secret"])).toBe("no\n***");
	expect(existsSync(join(box.cwd, "forbidden"))).toBe(false);

	await pi.command("/refuse-late-calls");
	expect(await runWhileIdle("second", ["touch late"])).toContain("because the cell had yielded: too late");
	expect(existsSync(join(box.cwd, "late"))).toBe(false);
	expect(pi.notices.join()).toContain("does not let a cell call tools in the background");
});
