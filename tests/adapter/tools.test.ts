import { describe, expect, test } from "bun:test";
import { beside, piRelease, sandbox, toolNames } from "../support/index.ts";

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
			piSettings: { defaultTools: ["read", "grep"] },
		});
		const first = await box.rpc();
		await first.prompt("hi");
		await first.prompt("/again");
		expect(await active(first)).toEqual(sorted(OURS, "grep", "tide"));
		await select(first, "other/plain");
		expect(await active(first)).toEqual(["grep", "read", "tide"]);
		await select(first, "openai-codex/gpt-6-sol");
		await first.prompt("hi");
		await first.close();

		const resumed = await box.rpc(["--continue", "--model", "other/plain"]);
		expect(await active(resumed)).toEqual(["grep", "read", "tide"]);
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

	test("an allowlist without our tools keeps Pi's and says why", async () => {
		await using box = await sandbox();
		const { stderr } = await box.print("hi", ["--tools", "read,grep,apply_patch"]);
		expect(sorted(toolNames(box.last))).toEqual(["grep", "read"]);
		expect(stderr).toMatch(/leaves out .*exec_command.*Pi's own tools stay/);
	});

	test("/codex-minimal-tools shows the profile and why", async () => {
		await using box = await sandbox();
		const pi = await box.rpc();
		expect(await pi.command("/codex-minimal-tools")).toMatch(
			/runs on the Codex backend[\s\S]*WebSocket with SSE fallback, prewarm/,
		);
		await select(pi, "other/plain");
		expect(await pi.command("/codex status")).toContain("other/plain is outside the provider scope");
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
