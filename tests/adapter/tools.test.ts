import { describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beside, extensionDir, fixtureExtension, piRelease, ROOT, sandbox, toolNames } from "../support/index.ts";

const CORE = ["apply_patch", "exec_command", "view_image", "write_stdin"];
/** On Codex, Pi's tool_search is the way to web search and image generation. */
const OURS = [...CORE, "tool_search"];
const PIS = ["bash", "edit", "read", "write"];
const select = (pi, name) => pi.send("set_model", { provider: name.split("/")[0], modelId: name.split("/")[1] });
const active = async (pi) => (await pi.command("/tools")).split(" ");
const sorted = (...lists) => lists.flat().toSorted();

describe("switching models", () => {
	test.each(["current", "0.99.1"])("swaps the tools and keeps other extensions' on Pi %s", async (version) => {
		await using box = await sandbox({
			extensions: beside("neighbour"),
			piCli: version === "current" ? undefined : await piRelease(version),
		});
		const pi = await box.rpc();
		await pi.prompt("hi");
		expect(sorted(toolNames(box.last))).toEqual(sorted(OURS, "tide"));
		await select(pi, "other/plain");
		await pi.prompt("hi");
		expect(sorted(toolNames(box.last))).toEqual(sorted(PIS, "tide"));
		await select(pi, "openai-codex/gpt-6-luna");
		expect(await active(pi)).toEqual(sorted(OURS, "tide"));
	});

	test("restores exactly what was there, after a reload and a resume too", async () => {
		await using box = await sandbox({
			extensions: beside("neighbour"),
			piSettings: { defaultTools: ["bash", "grep"] },
		});
		const first = await box.rpc();
		await first.prompt("hi");
		await first.prompt("/again");
		expect(await active(first)).toEqual(sorted(OURS, "grep", "tide"));
		await select(first, "other/plain");
		expect(await active(first)).toEqual(["bash", "grep", "tide"]);
		await select(first, "openai-codex/gpt-6-sol");
		await first.prompt("hi");
		await first.close();

		const resumed = await box.rpc(["--continue", "--model", "other/plain"]);
		expect(await active(resumed)).toEqual(["bash", "grep", "tide"]);
	});
});

describe("scope", () => {
	test.each([
		[{ scope: { allProviders: "on" } }, "other/plain", ["apply_patch", "exec_command", "write_stdin"]],
		[{ scope: { additionalProviders: ["other"] } }, "other/plain", ["apply_patch", "exec_command", "write_stdin"]],
		[{ scope: { allProviders: "extras" }, tools: { applyPatchOnly: true } }, "other/plain", sorted(PIS, "apply_patch")],
		[{ tools: { viewImageOnly: true } }, "openai-codex/gpt-6-sol", sorted(PIS, "view_image")],
	])("%j on %s", async (settings, model, tools) => {
		await using box = await sandbox({ settings, model });
		expect((await box.print("hi")).code).toBe(0);
		expect(sorted(toolNames(box.last))).toEqual(tools);
	});

	test("voice only sends what Pi alone sends", async () => {
		await using box = await sandbox({ settings: { voiceFeaturesOnly: true } });
		await box.print("hi");
		await using stock = await sandbox({ extensions: () => [] });
		await stock.print("hi");
		const shape = (at) =>
			JSON.stringify({ ...at.last.body, prompt_cache_key: "", max_output_tokens: 0 }).replaceAll(at.root, "");
		expect(shape(box)).toBe(shape(stock));
	});

	test("/codex-minimal-tools shows the profile, why, and mistyped keys", async () => {
		await using box = await sandbox({ settings: { executonMode: "code" } });
		const pi = await box.rpc();
		expect(await pi.command("/codex-minimal-tools")).toMatch(
			/runs on the Codex backend[\s\S]*WebSocket with SSE fallback, prewarm[\s\S]*executonMode.*executionMode/,
		);
		await select(pi, "other/plain");
		expect(await pi.command("/codex status")).toContain("other/plain is outside the provider scope");
	});
});

describe("a restricted selection", () => {
	test.each([
		[["--tools", "read,grep,apply_patch"], ["grep", "read"], "exec_command, write_stdin"],
		[["--exclude-tools", "bash"], ["edit", "read", "write"], "bash"],
		[["--exclude-tools", "edit,write"], ["bash", "read"], "edit and write"],
		[["--no-builtin-tools"], [], "bash"],
	])("%j keeps Pi's tools, says why and still has the transport", async (args, tools, cause) => {
		await using box = await sandbox({ settings: { openai: { fast: true } } });
		const { stderr } = await box.print("hi", args);
		expect(sorted(toolNames(box.last))).toEqual(tools);
		expect(stderr).toBe(`pi-codex: The tool selection leaves out ${cause}, so Pi's own tools stay in use.\n`);
		expect(box.last.body.service_tier).toBe("priority");
	});

	test("--no-tools means none, without a word", async () => {
		await using box = await sandbox({ settings: { executionMode: "code" } });
		expect((await box.print("hi", ["--no-tools"])).stderr).toBe("");
		expect(toolNames(box.last)).toEqual([]);
	});

	test.each([
		[
			["--tools", "exec_command,write_stdin,apply_patch"],
			["apply_patch", "exec_command", "write_stdin"],
		],
		[
			["--exclude-tools", "bash"],
			["edit", "read", "tide", "write"],
		],
	])("%j holds for a resumed session", async (args, tools) => {
		await using box = await sandbox({ extensions: beside("neighbour") });
		await box.print("hi");
		expect(await active(await box.rpc(["--continue", ...args]))).toEqual(tools);
	});

	test("that names our tools gets them, and never Pi's", async () => {
		await using box = await sandbox({ extensions: beside("neighbour") });
		const pi = await box.rpc(["--no-builtin-tools", "--tools", "+exec_command,+apply_patch"]);
		await pi.prompt("/again");
		expect(await active(pi)).toEqual(sorted(OURS, "tide"));
		await select(pi, "other/plain");
		expect(await active(pi)).toEqual(["tide"]);
		await select(pi, "openai-codex/gpt-6-sol");
		expect(await active(pi)).toEqual(sorted(OURS, "tide"));
	});

	test("autoEnable: false waits for our tools to be named", async () => {
		await using box = await sandbox({
			agentFiles: { "extensions/pi-codex-minimal-tools/config.json": { autoEnable: false } },
		});
		expect((await box.print("hi")).stderr).toBe("");
		expect(sorted(toolNames(box.last))).toEqual(PIS);
		await box.print("hi", ["--tools", "+exec_command"]);
		expect(sorted(toolNames(box.last))).toEqual(sorted(OURS));
	});
});

describe("beside other extensions", () => {
	const planMode = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions/plan-mode/index.ts");

	test.each([
		["normal", (ours) => [ours, planMode]],
		["code", (ours) => [planMode, ours]],
	])("Pi's plan mode stays read-only in %s mode", async (executionMode, order) => {
		await using box = await sandbox({
			settings: { executionMode },
			extensions: (ours) => [...order(ours), fixtureExtension("neighbour")],
		});
		const pi = await box.rpc(["--plan"]);
		const touch = (name) =>
			executionMode === "code"
				? pi.tool("exec", { code: `await tools.exec_command({ cmd: "touch ${name}" })` })
				: pi.tool("exec_command", { cmd: `touch ${name}` });
		for (const round of ["first", "second"]) {
			expect(await pi.tool("bash", { command: "touch early" })).toContain("Plan mode: command blocked");
			expect(await active(pi)).not.toContainAnyValues([...CORE, "exec", "edit", "write"]);
			await touch("early");
			await pi.prompt("/plan");
			await touch(round);
			expect(await active(pi)).not.toContain("bash");
			await pi.prompt("/plan");
		}
		expect(readdirSync(box.cwd).toSorted()).toEqual(["first", "second"]);
	});

	test("a tool of ours that was switched off stays off, and a preset of Pi's tools gets ours", async () => {
		await using box = await sandbox({ extensions: beside("neighbour") });
		const pi = await box.rpc();
		await pi.prompt("/only exec_command write_stdin");
		await select(pi, "openai-codex/gpt-6-luna");
		await pi.prompt("hi");
		expect(toolNames(box.last)).not.toContain("apply_patch");
		await pi.prompt(`/only ${PIS.join(" ")}`);
		await pi.prompt("hi");
		expect(await active(pi)).toEqual(expect.arrayContaining(CORE));
		expect(toolNames(box.last)).not.toContain("bash");
	});

	test.each([
		["view_image", ["apply_patch", "exec_command", "tool_search", "write_stdin"]],
		["write_stdin", PIS],
	])("when %s cannot register, the rest goes on", async (tool, tools) => {
		await using box = await sandbox({
			extensions: () => [fixtureExtension("refusing-host")],
			env: { ENTRY: join(await extensionDir(), "index.ts"), REFUSED_TOOL: tool },
		});
		const pi = await box.rpc();
		await pi.prompt("hi");
		expect(sorted(toolNames(box.last))).toEqual(tools);
		expect(pi.notices.join()).toMatch(/pi-codex runs without .*: not here/);
		expect(await pi.command("/codex about")).toContain("MIT licence");
	});
});

describe("GitHub Copilot", () => {
	async function headersSent(headers) {
		await using box = await sandbox({
			model: "github-copilot/gpt-6-sol",
			providers: (origin) => ({
				"github-copilot": {
					baseUrl: `${origin}/copilot`,
					apiKey: "copilot-key",
					modelOverrides: { "gpt-6-sol": { headers } },
				},
			}),
		});
		expect((await box.print("hi")).stderr).toBe("");
		expect(sorted(toolNames(box.last))).toEqual(CORE);
		return box.last.headers;
	}

	test("gets the compatibility headers beside its dynamic ones", async () => {
		expect(await headersSent()).toMatchObject({
			"user-agent": "GitHubCopilotChat/0.48.1",
			"editor-version": "vscode/1.136.0",
			"editor-plugin-version": "copilot-chat/0.48.1",
			"copilot-integration-id": "vscode-chat",
			authorization: "Bearer copilot-key",
			"x-initiator": "user",
			"openai-intent": "conversation-edits",
		});
	});

	test("keeps a newer version", async () => {
		expect(await headersSent({ "Editor-Version": "vscode/1.1000.0" })).toMatchObject({
			"editor-version": "vscode/1.1000.0",
		});
	});
});

test("adding only Pi's shell to the active tools does not take the file tools away", async () => {
	const addShell = `export default (pi) =>
		pi.registerCommand("add", { handler: async () => pi.setActiveTools([...pi.getActiveTools(), "bash"]) });`;
	await using box = await sandbox({ files: { "add.ts": addShell }, extensions: (ours) => [ours, "add.ts"] });
	const pi = await box.rpc();
	await pi.prompt("hi");
	const before = toolNames(box.last).toSorted();
	await pi.command("/add");
	await pi.prompt("hi");
	expect([toolNames(box.last).toSorted(), pi.notices]).toEqual([before, []]);
});
