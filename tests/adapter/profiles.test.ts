import { describe, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { getModel } from "@earendil-works/pi-ai/compat";
import { minimalToolsPath } from "../../src/config/legacy.ts";
import { globalSettingsPath, loadSettings } from "../../src/config/load.ts";
import { resolveProfile } from "../../src/profiles/resolve.ts";
import { loadProfileTable, profilesPath } from "../../src/profiles/table.ts";

const sample = (name) =>
	JSON.parse(readFileSync(join(import.meta.dir, "../fixtures/legacy-configs", `minimal-tools-${name}.json`), "utf8"));

function configure({ settings, config, models, own } = {}) {
	const agentDir = mkdtempSync(join(tmpdir(), "pi-codex-profiles-"));
	const files = [
		[globalSettingsPath(agentDir), settings],
		[minimalToolsPath(agentDir, "config.json"), config],
		[minimalToolsPath(agentDir, "models.json"), models],
		[profilesPath(agentDir), own],
	];
	for (const [path, content] of files.filter(([, given]) => given)) {
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, JSON.stringify(content));
	}
	const loaded = loadSettings({ agentDir }, {});
	const table = loadProfileTable(agentDir, loaded);
	rmSync(agentDir, { recursive: true });
	const profile = (name, facts = {}) => {
		const [provider, id] = name.split("/");
		const model = getModel(provider, id) ?? {
			provider,
			id,
			api: "openai-responses",
			baseUrl: "https://gateway.example.com/v1",
			input: ["text"],
		};
		return resolveProfile({ ...model, ...facts }, loaded.settings, table);
	};
	return { profile, problems: loaded.problems.map(({ message }) => message) };
}

describe("scope", () => {
	test.each([
		["openai-codex/gpt-6-sol", "full", "codex"],
		["openai/gpt-6.2-sol", "full", "openai"],
		["github-copilot/gpt-6-sol", "full", "copilot"],
		["github-copilot/grok-4.7", "off", "other"],
		["gateway/gpt-6-sol", "off", "other"],
	])("by default %s is %s", (name, adapter, family) => {
		expect(configure().profile(name)).toMatchObject({ adapter, family });
	});

	test.each([
		[{ scope: { allProviders: "on" } }, "full", "full"],
		[{ scope: { additionalProviders: ["Gateway"] } }, "full", "full"],
		[{ tools: { applyPatchOnly: true } }, "extras", "off"],
		[{ scope: { allProviders: "extras" }, tools: { viewImageOnly: true } }, "extras", "extras"],
		[{ scope: { allProviders: "on" }, tools: { applyPatchOnly: true } }, "full", "full"],
		[{ scope: { allProviders: "on" }, tools: { applyPatchOnly: true }, voiceFeaturesOnly: true }, "extras", "extras"],
		[{ scope: { allProviders: "extras" } }, "off", "off"],
		[{ scope: { allProviders: "on" }, voiceFeaturesOnly: true }, "off", "off"],
	])("%j gives %s on Codex and %s elsewhere", (settings, onCodex, elsewhere) => {
		const { profile } = configure({ settings });
		expect([profile("openai-codex/gpt-6-sol").adapter, profile("gateway/coder").adapter]).toEqual([onCodex, elsewhere]);
	});

	test("an additional provider must speak Responses", () => {
		const { profile } = configure({ settings: { scope: { additionalProviders: ["gateway"] } } });
		expect(profile("gateway/coder", { api: "openai-completions" }).adapter).toBe("off");
	});
});

describe("bundled profiles", () => {
	const { profile } = configure();

	test.each(["openai-codex/gpt-5.6-sol", "openai-codex/gpt-6-luna", "openai-codex/gpt-9-nova", "renamed/gpt-6-sol"])(
		"%s has everything",
		(name) => {
			const facts = {
				api: "openai-codex-responses",
				input: ["text", "image"],
				compat: { supportsOpenAIGrammarTools: true },
			};
			expect(profile(name, facts)).toMatchObject({
				tools: { applyPatch: "custom", viewImage: "image" },
				wire: { endpoint: "codex", transport: "auto", prewarm: true, lite: false, parallelCalls: true },
				fast: { serviceTier: "priority", costMultiplier: 2 },
				compaction: "responses",
			});
		},
	);

	test("OpenAI's API follows the table, and models outside it keep Pi's transport", () => {
		expect(profile("openai/gpt-6.1-sol").wire).toMatchObject({ endpoint: "openai", lite: true, parallelCalls: false });
		expect(profile("openai/gpt-5.5")).toMatchObject({
			fast: { costMultiplier: 2.5 },
			tools: { webSearch: { implementation: "hosted" } },
		});
		expect(profile("openai/gpt-6-sol")).toMatchObject({
			wire: { transport: "sse", lite: false },
			fast: undefined,
			compaction: "pi",
		});
		expect(profile("openai/gpt-5.4-nano")).toMatchObject({ wire: undefined, verbosity: true });
		expect(profile("openai/gpt-4o").verbosity).toBe(false);
		expect(profile("github-copilot/gpt-6-sol").wire).toBeUndefined();
	});

	test.each(["gpt-6.2-sol", "gpt-6.3-astra", "gpt-6.1-terra", "gpt-12-nova"])("openai/%s follows its family", (id) => {
		expect(profile(`openai/${id}`)).toMatchObject({
			verbosity: true,
			wire: { endpoint: "openai", transport: "auto", prewarm: true },
			fast: { costMultiplier: 2 },
			tools: { webSearch: { implementation: "hosted" } },
		});
	});

	test("Lite comes with Code Mode, on a proxy only when asked, and never without Codex extensions", () => {
		const lite = (name, openai) =>
			configure({ settings: { executionMode: "code", scope: { additionalProviders: ["gateway"] }, openai } }).profile(
				name,
			).wire.lite;
		expect([
			lite("openai-codex/gpt-6-sol"),
			lite("gateway/coder"),
			lite("gateway/coder", { proxyResponsesLite: true }),
		]).toEqual([true, false, true]);
		expect(lite("openai-codex/gpt-6-sol", { codexRequestExtensions: false })).toBe(false);
	});
});

describe("user profiles", () => {
	test("pi-codex-minimal-tools' files resolve through extends, deprecated keys and allowlists", () => {
		const { profile, problems } = configure({ config: sample("config"), models: sample("models") });
		expect(problems).toEqual([]);
		expect(profile("team-gateway/coder-large")).toMatchObject({
			adapter: "full",
			sources: ["your team-gateway/coder-large", "openai/gpt-5.5"],
			wire: { transport: "sse" },
			tools: { webSearch: false, imageGeneration: false },
			fast: { costMultiplier: 1.5 },
			compaction: "responses-compact",
			prefersNativeCompaction: true,
		});
		expect(profile("team-gateway/coder-large", { baseUrl: "https://elsewhere.example.com" }).tools.webSearch).toEqual({
			implementation: "hosted",
			contentTypes: ["text"],
		});
		expect(profile("team-gateway/coder-small")).toMatchObject({
			wire: { parallelCalls: false },
			tools: { applyPatch: "function" },
			fast: undefined,
			compaction: "pi",
		});
		expect(profile("openai/gpt-5.6-sol").wire).toMatchObject({
			reasoningSummary: "concise",
			lite: true,
			prewarm: false,
		});
		expect(profile("openai/gpt-4.1").adapter).toBe("off");
	});

	test("a method in the settings file beats a profile's", () => {
		const { profile } = configure({ settings: { compaction: { method: "pi" } }, models: sample("models") });
		expect(profile("team-gateway/coder-large").prefersNativeCompaction).toBe(false);
	});

	test("our own file wins, in any letter case", () => {
		const own = { Models: [{ ID: "Team-Gateway/Coder-Large", Extends: "OpenAI/GPT-5.6-Sol" }] };
		expect(configure({ models: sample("models"), own }).profile("team-gateway/coder-large").wire.lite).toBe(true);
	});

	test.each([
		[
			[
				{ id: "a/x", extends: "a/y" },
				{ id: "a/y", extends: "a/x" },
			],
			"extends itself",
		],
		[[{ id: "a/x", extends: "openai/gpt-0" }], "does not exist"],
		[[{ id: "a/x", responses: { transport: "pigeon" } }], "responses.transport"],
	])("%j stays inactive and says why", (models, cause) => {
		const { profile, problems } = configure({ own: { models } });
		expect(profile("a/x").adapter).toBe("off");
		expect(problems[0]).toContain(cause);
	});

	test("a mistyped key is named, and the rest of its entry holds", () => {
		const models = [{ id: "a/x", extend: "openai/gpt-5.5", Tools: { aplyPatch: false, VIEWIMAGE: false } }];
		const { profile, problems } = configure({ own: { models } });
		expect(problems.map((message) => /\]: (\S+) is not a known key/.exec(message)[1])).toEqual([
			"extend",
			"Tools.aplyPatch",
		]);
		expect(profile("a/x").tools.viewImage).toBe(false);
	});

	test("an allowlist that names no endpoint is reported", () => {
		const own = { endpoint_config: [{ provider: "openai-codex", webSearch: [] }] };
		expect(configure({ own }).problems).toEqual([expect.stringContaining("lacks provider or baseUrl")]);
	});

	test("an allowlist only forbids, an invalid one forbids all, and the first duplicate wins", () => {
		const rule = (lists) => ({ provider: "openai-codex", baseUrl: "https://chatgpt.com/backend-api/", ...lists });
		const own = {
			endpoint_config: [rule({ webSearch: ["hosted"], compaction: "yes" }), rule({ imageGeneration: [] })],
		};
		expect(configure({ own }).profile("openai-codex/gpt-6-sol")).toMatchObject({
			tools: { webSearch: false, imageGeneration: "standalone" },
			compaction: "pi",
		});
	});
});
