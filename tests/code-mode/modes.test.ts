import { expect, test } from "bun:test";
import { call, declaredTools, piRelease, sandbox, textOf, toolNames, toolOutputs, until } from "../support/index.ts";
import { CODE, cell, cellId, helpersOf, inventories, isAlive, NOTEBOOK, printed } from "./support.ts";

const MODES = ["normal", "code", "notebook"];
/** Visits every ordered pair of modes. */
const TOUR = ["normal", "code", "notebook", "normal", "notebook", "code", "normal"];
const OWN = { normal: ["exec_command", "apply_patch"], code: ["exec", "wait"], notebook: ["exec", "wait", "notebook"] };
const patch = (name) => `*** Begin Patch\n*** Add File: ${name}\n+x\n*** End Patch`;

async function work(box, pi, mode, name) {
	if (mode === "normal") await pi.tool("apply_patch", patch(name));
	else await cell(pi, `await tools.apply_patch(${JSON.stringify(patch(name))})`);
	expect(box.read(name)).toBe("x\n");
	expect(toolNames(box.last)).toEqual(expect.arrayContaining(OWN[mode]));
}

test("a session resumes under every other mode", async () => {
	await using box = await sandbox();
	for (const [step, executionMode] of TOUR.entries()) {
		box.writeAgent({ "pi-codex-conversion.json": { executionMode } });
		const pi = await box.rpc(["--continue"]);
		await work(box, pi, executionMode, `file${step}`);
		expect(toolOutputs(box.last)).toHaveLength(step + 1);
		await pi.close();
	}
});

test("a switch takes effect between runs, stops the old mode's cells, and keeps the Notebook", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	for (const [step, mode] of TOUR.entries()) {
		await pi.command(`/codex set executionMode ${mode}`);
		await work(box, pi, mode, `file${step}`);
		if (mode !== "notebook") continue;
		expect(await cell(pi, "var visits = (visits ?? 0) + 1; text(visits)")).toBe(step === 2 ? "1" : "2");
	}
	expect(await pi.tool("exec", "text(1)")).toMatch(/not found|unsupported/);

	await pi.command("/codex set executionMode code");
	await pi.tool("exec", "yield_control(); while (true) {}");
	const spinning = helpersOf(pi, "cell");
	box.backend.reply(async () => {
		await pi.command("/codex set executionMode notebook");
		return call("exec", "text(typeof Bun)");
	});
	await pi.prompt("go");
	expect(printed(textOf(toolOutputs(box.last).at(-1)))).toBe("undefined");
	expect(await cell(pi, "text(typeof Bun)")).toBe("object");
	await until(() => spinning.some((pid) => !isAlive(pid)));
});

test("exec is a function tool on a provider without grammars", async () => {
	await using box = await sandbox({ model: "other/plain", settings: { ...CODE, scope: { allProviders: "on" } } });
	const pi = await box.rpc();
	expect(printed(await pi.tool("exec", { code: "text(6 * 7)" }))).toBe("42");
	expect(printed(await pi.tool("exec", { code: patch("a") }))).toContain("A a");
	expect(declaredTools(box.last)[0]).toMatchObject({
		type: "function",
		name: "exec",
		parameters: { required: ["code"] },
	});
});

test.each(["before", "after"])("loads %s an extension that has wait and notebook", async (order) => {
	const other = `export default (pi) => { for (const name of ["wait", "notebook"]) pi.registerTool({ name, label: name, description: "Theirs.",
		parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "text", text: "theirs" }], details: {} }) }) }`;
	const extensions = (ours) => (order === "before" ? [ours, "x.js"] : ["x.js", ours]);
	await using box = await sandbox({ settings: NOTEBOOK, files: { "x.js": other }, extensions });
	const pi = await box.rpc();
	const id = cellId(
		await pi.tool("exec", "await yield_control(); await tools.exec_command({ cmd: 'true' }); text('on')"),
	);
	expect(toolNames(box.last).sort()).toEqual(["exec", "exec_notebook", "exec_wait", "notebook", "wait"]);
	expect(await pi.tool("wait", {})).toBe("theirs");
	expect(printed(await pi.tool("exec_wait", { cell_id: id }))).toBe("on");
	expect(await cell(pi, "text(await tools.notebook({ action: 'status' }))")).toStartWith("Notebook:");
});

test.each(MODES.slice(1))(
	"in %s mode, a helper that cannot run is a clear result, and the shell stays usable",
	async (executionMode) => {
		await using box = await sandbox({ files: { "bin/pi-codex": "not a program" } });
		box.writeAgent({
			"pi-codex-conversion.json": { executionMode, tools: { customRustBinariesDir: `${box.cwd}/bin` } },
		});
		const pi = await box.rpc();
		expect(await pi.tool("exec", "text(1)")).toMatch(/^Script failed[\s\S]*helper .*could not start/);
		expect(pi.notices).toContainEqual(expect.stringContaining("cannot run cells"));
		expect(toolNames(box.last)).toContain("exec_command");
		expect(await pi.tool("exec_command", { cmd: "echo usable" })).toEndWith("usable\n");
	},
);

test("Code Mode and Notebook work on the oldest supported Pi", async () => {
	const agentFiles = { "codex-conversion-custom-tools/say.toml": 'usage = "u"\ncommand = "echo"' };
	await using box = await sandbox({ piCli: await piRelease("0.99.1"), settings: CODE, agentFiles });
	const pi = await box.rpc();
	expect(await cell(pi, "text([(await tools.exec_command({ cmd: 'echo a' })).output, await tools.say('b')])")).toBe(
		'["a\\n","b"]',
	);
	expect(await pi.tool("exec", "await tools.mcp__none__x()")).toContain("names no connected MCP server");
	expect(toolNames(box.last)).toEqual(["exec", "wait"]);
	expect(inventories(box.last)).toHaveLength(1);
	await pi.command("/codex set executionMode notebook");
	await cell(pi, "const n: number = 1");
	expect(await cell(pi, "text(n)")).toBe("1");
});

test("a cell does not yield when Pi's tool selection leaves out wait", async () => {
	await using box = await sandbox({ settings: CODE });
	const pi = await box.rpc(["--exclude-tools", "wait"]);
	expect(await cell(pi, "await yield_control(); await new Promise((r) => setTimeout(r, 50)); text('whole')")).toBe(
		"whole",
	);
	expect(toolNames(box.last)).toEqual(["exec"]);
});
