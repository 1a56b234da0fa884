import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import {
	call,
	declaredTools,
	messages,
	sandbox,
	say,
	textOf,
	toolNames,
	toolOutputs,
	until,
} from "../support/index.ts";
import { CODE, cell, inventories, NOTEBOOK, PNG, sharedPi, statuses } from "./support.ts";

const server = (fillers, more = {}) => ({
	command: process.execPath,
	args: [join(import.meta.dir, "mcp-server.mjs"), String(fillers)],
	env: { PNG },
	...more,
});
const connected = (pi, name) => until(async () => (await cell(pi, `text("${name}" in tools)`)) === "true");

describe("MCP tools", () => {
	const mcpServers = {
		calc: server(100),
		late: server(0, { env: { GATE: "gate" }, exposure: "deferred" }),
		plain: server(0, { exposure: "direct" }),
		off: server(0, { enabled: false }),
	};
	const s = sharedPi({ settings: CODE, agentFiles: { "mcp.json": { mcpServers } } });

	test("are listed once, with the server's instructions, and add no schema", async () => {
		await connected(s.pi, "mcp__calc__add");
		await s.pi.prompt("again");
		const said = inventories(s.box.last).join("\n");
		expect(said).toMatch(/^mcp__calc__\*: Always add before you subtract.$(?!\nAlways)/m);
		expect(said.match(/^mcp__calc__add: Adds two numbers\.$/gm)).toHaveLength(1);
		expect(said.match(/^mcp__calc__filler_\d+:/gm)).toHaveLength(100);
		expect(said).not.toContain("mcp__off");
		expect(toolNames(s.box.last)).toEqual(["exec", "wait"]);
		expect(JSON.stringify(s.box.last.input)).not.toMatch(/filler_argument|<codemode>|<mcp_servers>|tool_search/);
	});

	test("have their whole contract in ALL_TOOLS", async () => {
		expect(await s.cell("text(ALL_TOOLS.find((t) => t.name === 'mcp__calc__add').description)")).toContain(
			"Both are needed.\ntools.mcp__calc__add(input: {a?: number /* The first */; b?: number})",
		);
	});

	test("return their whole result, errors and images included", async () => {
		const results = await s.cell("text([await tools.mcp__calc__add({ a: 1, b: 2 }), await tools.mcp__plain__fail()])");
		expect(JSON.parse(results)).toEqual([
			{ content: [{ type: "text", text: "3" }], structuredContent: { sum: 3 } },
			{ content: [{ type: "text", text: "it broke" }], isError: true },
		]);
		const { output } = await s.pi.toolOutput("exec", "image((await tools.mcp__calc__picture()).content[0])");
		expect(output.at(-1).image_url).toBe(`data:image/png;base64,${PNG}`);
	});

	test("finish before a cell yields", async () => {
		const result = await s.exec(
			"const slow = tools.mcp__calc__slow(); yield_control(); await slow; await new Promise(() => {})",
		);
		const { details } = s.pi.events.findLast((event) => event.type === "tool_execution_end").result;
		expect(result).toStartWith("Script running");
		expect(details.calls).toMatchObject([{ name: "mcp__calc__slow", state: "done" }]);
	});

	test("of a server that is still connecting say so, and work once it is there", async () => {
		expect(await s.exec("await tools.mcp__late__add({})")).toContain(
			"The MCP server mcp__late is still connecting. Try again in a new exec cell.",
		);
		expect(await s.exec("await tools.mcp__nowhere__add({})")).toContain("names no connected MCP server");
		expect(await s.exec("await tools.mcp__calc__nope({})")).toContain("mcp__calc has no such tool");
		s.box.write({ gate: "" });
		await connected(s.pi, "mcp__late__add");
		expect(inventories(s.box.last).at(-1)).toContain("mcp__late__add: Adds two numbers.");
	});

	test("that change are announced before the next request, and the prefix stays", async () => {
		const before = s.box.last;
		await s.cell("await tools.mcp__calc__mutate()");
		await connected(s.pi, "mcp__calc__fresh");
		expect(inventories(s.box.last).slice(inventories(before).length)).toEqual([
			[
				"Added to tools (see ALL_TOOLS before use):\nmcp__calc__fresh: A new tool.",
				"Changed in tools (see ALL_TOOLS again):\nmcp__calc__fail: The fail tool.",
				"Removed from tools: mcp__calc__doomed",
			].join("\n"),
		]);
		expect(s.box.last.input.slice(0, before.input.length)).toEqual(before.input);
	});

	test("are listed again after a compaction", async () => {
		await s.pi.send("compact");
		await s.pi.prompt("go on");
		expect(
			inventories(s.box.last)
				.join("\n")
				.match(/^mcp__calc__(add|fresh):/gm),
		).toHaveLength(2);
	});

	test("that the model calls directly point it to exec", async () => {
		expect(await s.pi.tool("mcp__calc__add", { a: 1 })).toContain("from exec, as tools.mcp__calc__add");
	});

	test("go back to Pi's own codemode and tool_search in structured mode", async () => {
		await s.pi.command("/codex set executionMode normal");
		await s.pi.prompt("hi");
		expect(toolNames(s.box.last)).toEqual(
			expect.arrayContaining(["exec_command", "codemode", "tool_search", "mcp__plain__add"]),
		);
		expect(
			await s.pi.tool("codemode", "return (await tools.mcp__calc__add({ a: 2, b: 2 })).structuredContent.sum"),
		).toContain("4");
	});
});

describe("deferred tools", () => {
	const extension = `export default (pi) => {
		const tool = (name, more) => pi.registerTool({ name, label: name, description: "Does " + name + ".", parameters: { type: "object", properties: {} },
			execute: async () => ({ content: [{ type: "text", text: name + " ran" }], details: {} }), ...more });
		tool("far-away", { exposure: "deferred" });
		tool("ordinary");
	}`;
	const options = (settings, more) => ({
		settings,
		files: { "x.js": extension },
		extensions: (ours) => [ours, "x.js"],
		...more,
	});

	test("sit behind exec, while an ordinary tool stays declared; a resumed session is not told again", async () => {
		await using box = await sandbox(options(CODE));
		const pi = await box.rpc();
		expect(await cell(pi, "text(await tools.far_away())")).toBe("far-away ran");
		expect(await pi.tool("exec", "await tools.ordinary()")).toContain("Call ordinary directly");
		expect(toolNames(box.last).sort()).toEqual(["exec", "ordinary", "wait"]);
		await pi.close();
		const before = box.last;
		await box.print("hi", ["--continue"]);
		expect(box.last.input.slice(0, before.input.length)).toEqual(before.input);
		expect(declaredTools(box.last)).toEqual(declaredTools(before));
		expect(inventories(box.last)).toEqual([expect.stringContaining("far_away: Does far-away.")]);
	});

	test("are in the first request of a new window, with the Notebook's status", async () => {
		await using box = await sandbox(options({ ...NOTEBOOK, compaction: { continuity: "notes" } }));
		const pi = await box.rpc();
		await cell(pi, "const kept = 1");
		box.backend.reply(call("new_context"), call("exec", "text(kept)"));
		await pi.prompt("roll over");
		const first = box.backend.requests.at(-2);
		expect(JSON.stringify(first.input)).not.toContain("const kept");
		expect(inventories(first)).toEqual([expect.stringContaining("far_away")]);
		expect(statuses(first)).toEqual([expect.stringContaining("kept: number")]);
		expect(inventories(box.last)).toHaveLength(1);
		expect(textOf(toolOutputs(box.last).at(-1))).toEndWith("\n1");
	});

	test("are in the first request after a compaction in mid-run", async () => {
		await using box = await sandbox(options(NOTEBOOK));
		const pi = await box.rpc();
		await cell(pi, "const kept = 1");
		const from = box.backend.requests.length;
		box.backend.reply({ items: [call("exec", "text(1)")], usage: { input: 2_000_000 } });
		box.backend.fallback = (request) => say(toolNames(request).length > 0 ? "done" : "a summary");
		await pi.prompt("fill the window");
		const after = box.backend.requests.slice(from + 1).filter((request) => toolNames(request).length > 0);
		expect(after).toHaveLength(1);
		expect(messages(after[0], "user").join()).toContain("a summary");
		expect(messages(after[0], "developer").at(-1)).toMatch(/far_away[\s\S]*kept: number/);
	});
});
