import { describe, expect, test } from "bun:test";
import { lstatSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { nextValue, parseValue, startProjectScope, typedValue } from "../../src/config/edit.ts";
import { minimalToolsPath } from "../../src/config/legacy.ts";
import { globalSettingsPath, loadSettings, projectSettingsPath, settingValue } from "../../src/config/load.ts";
import { editSettings, saveSettings } from "../../src/config/save.ts";
import { SCHEMA, SETTING_KEYS } from "../../src/config/schema.ts";

const sample = (name) => readFileSync(join(import.meta.dir, "../fixtures/legacy-configs", `${name}.json`), "utf8");

function place({ global, project, minimal } = {}) {
	const dir = mkdtempSync(join(tmpdir(), "pi-codex-config-"));
	const files = [
		[globalSettingsPath(dir), global],
		[projectSettingsPath(dir), project],
		[minimalToolsPath(dir, "config.json"), minimal],
	];
	for (const [path, content] of files.filter(([, given]) => given !== undefined)) {
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
	}
	return {
		dir,
		path: globalSettingsPath(dir),
		load: (env = {}) => loadSettings({ agentDir: dir, trustedProject: dir, approvedInPi: true }, env),
		[Symbol.dispose]: () => rmSync(dir, { recursive: true }),
	};
}

function load(files, env) {
	using at = place(files);
	return at.load(env);
}

describe("older shapes", () => {
	test.each([
		[
			"conversion-g1-flat",
			["normal", "off", "compaction", "v2"],
			{ "scope.additionalProviders": ["team-gateway"], "openai.fast": true, "ui.statusLine": false },
		],
		[
			"conversion-g2-beta",
			["code", "on", "compaction", "v2"],
			{
				"compaction.v2UserMessageRetention": 32,
				"ui.toolRenaming": false,
				"ui.compactTools": "on",
				"openai.proxyResponsesLite": true,
			},
		],
		[
			"conversion-g3-hybrid",
			["notebook", "off", "notes-and-compaction", "both"],
			{ "compaction.historyStorage": "tree", "notebook.profile": "log-triage" },
		],
		["conversion-g4-continuity", ["code", "off", "notes-and-compaction", "v2"], { "voice.inputDevice": "USB Headset" }],
	])("%s reads the same before and after saving", (name, axes, others) => {
		const { settings, problems } = load({ global: sample(name) });
		expect(problems).toEqual([]);
		expect([
			settings.executionMode,
			settings.scope.allProviders,
			settings.compaction.continuity,
			settings.compaction.method,
		]).toEqual(axes);
		for (const [key, value] of Object.entries(others)) expect(settingValue(settings, key)).toEqual(value);

		const saved = editSettings(sample(name), {});
		expect(saved).not.toMatch(/"(beta|contextManagement|hybridCompaction|responsesCompaction|useOnAllModels|mode)"/);
		expect(load({ global: saved }).settings).toEqual(settings);
	});

	test("new keys beat old ones", () => {
		expect(load({ global: { executionMode: "notebook", beta: { codeMode: true } } }).settings.executionMode).toBe(
			"notebook",
		);
	});

	test("a mistyped contextManagement is named and turns no notes on", () => {
		const { settings, problems } = load({ global: { compaction: { contextManagement: "tre" } } });
		expect(settings.compaction.continuity).toBe("compaction");
		expect(problems).toEqual([{ level: "warning", message: expect.stringContaining('contextManagement is "tre"') }]);
	});

	test("a file that holds only prompt or voice is read", () => {
		expect(load({ global: { voice: { v3Voice: "maple" } } }).settings.voice.v3Voice).toBe("maple");
	});

	test("a partial project file overrides only the axes that it names", () => {
		const { settings } = load({
			global: { compaction: { method: "both" } },
			project: { compaction: { contextManagement: "tree" } },
		});
		expect(settings.compaction).toMatchObject({ method: "both", continuity: "notes", historyStorage: "tree" });
	});

	test("shapes of later releases are kept and raise no warning", () => {
		const text = JSON.stringify({ openai: { fast: { sol: true }, harnessIdentifierHeader: "codex" }, later: 1 });
		expect(load({ global: text }).problems.map(({ level }) => level)).toEqual(["note"]);
		expect(JSON.parse(editSettings(text, { executionMode: "code" }))).toEqual({
			...JSON.parse(text),
			executionMode: "code",
		});
	});
});

describe("layers", () => {
	test("each layer beats the one below", () => {
		const { settings, origins } = load(
			{
				minimal: sample("minimal-tools-config"),
				global: { ui: { glyphStyle: "unicode" }, openai: { verbosity: "high" } },
				project: { openai: { verbosity: "medium" } },
			},
			{ PI_CODEX_FAST: "0" },
		);
		const keys = ["tools.viewImageWorkspaceOnly", "ui.glyphStyle", "openai.verbosity", "openai.fast", "executionMode"];
		expect(keys.map((key) => [settingValue(settings, key), origins[key]])).toEqual([
			[true, "minimal-tools"],
			["unicode", "global"],
			["medium", "project"],
			[false, "environment"],
			["normal", "default"],
		]);
	});

	test("a project cannot name the helper, and keepalive settings keep to their files", () => {
		const { settings } = load({
			global: { openai: { cacheKeepalive: true } },
			project: { tools: { customRustBinariesDir: "./bin" }, openai: { lunaCacheKeepaliveMinutes: 5 } },
		});
		expect(settings.tools.customRustBinariesDir).toBe("");
		expect(settings.openai).toMatchObject({ cacheKeepalive: false, lunaCacheKeepaliveMinutes: 0 });
	});
});

describe("files as people save them", () => {
	const clean = load({ global: { executionMode: "code", openai: { fast: true } } });

	test.each([
		['\ufeff{"executionMode":"code","openai":{"fast":true}}'],
		['{\r\n// mine\r\n"executionMode": "code", /* too */\r\n"openai": {"fast": true,},\r\n}'],
		['{"ExecutionMode":" CODE ","OpenAI":{"FAST":"True"}}'],
		['{"executionMode":"code","openai.fast":true}'],
	])("%j reads like a clean file", (global) => {
		expect(load({ global })).toEqual(clean);
	});

	test.each([
		['{\n"executionMode": "code"\n"openai": {}}', "line 3, column 1: comma expected"],
		['{"openai": {"fast": tru', "line 1"],
		["[]", "expected an object"],
		["{\0}\0", "not UTF-8"],
		["[".repeat(200_000), "pi-codex-conversion.json"],
	])("a broken file names its cause and is never overwritten (%#)", async (global, cause) => {
		using at = place({ global });
		expect(at.load().problems).toEqual([{ level: "error", message: expect.stringContaining(cause) }]);
		await expect(saveSettings(at.path, { "openai.fast": true })).rejects.toThrow(cause);
		expect(readFileSync(at.path, "utf8")).toBe(global);
	});

	test.each([
		['{"openai":{"verbosity":"loud"}}', "Expected one of low, medium, high"],
		['{"openai":{"verbosity":"high","Verbosity":"medium"}}', "set twice"],
		['{"openai":{"verbosity":"high","verbosity":"medium"}}', "set twice"],
		['{"openai":"high"}', "openai should be an object"],
	])("%s takes the default and says why", (global, cause) => {
		const { settings, problems } = load({ global });
		expect(settings.openai.verbosity).toBe("low");
		expect(problems).toMatchObject([{ level: "warning", message: expect.stringContaining(cause) }]);
	});

	test("a section that appears twice is read whole", () => {
		const global = '{"openai":{"fast":true},"openai":{"verbosity":"high"}}';
		expect(load({ global }).settings.openai).toMatchObject({ fast: true, verbosity: "high" });
		const saved = editSettings(global, { "openai.verbosity": "medium" });
		expect(load({ global: saved }).settings.openai).toMatchObject({ fast: true, verbosity: "medium" });
	});
});

describe("saving", () => {
	test("keeps comments, unknown keys, line endings and a symlink", async () => {
		using at = place();
		const real = join(at.dir, "dotfiles.json");
		writeFileSync(
			real,
			'{\r\n\t// why\r\n\t"mine": [1],\r\n\t"OpenAI": {\r\n\t\t"Fast": false // for now\r\n\t}\r\n}\r\n',
		);
		symlinkSync(real, at.path);
		await saveSettings(at.path, { "openai.fast": true });
		expect(lstatSync(at.path).isSymbolicLink()).toBe(true);
		expect(readFileSync(real, "utf8")).toBe(
			'{\r\n\t// why\r\n\t"mine": [1],\r\n\t"OpenAI": {\r\n\t\t"Fast": true // for now\r\n\t}\r\n}\r\n',
		);
		expect(statSync(real).mode & 0o777).toBe(0o600);
	});

	test("refuses a file whose bytes it could not keep", async () => {
		using at = place();
		const latin1 = Buffer.from('{"executionMode": "code"} // caf\xe9', "latin1");
		writeFileSync(at.path, latin1);
		expect(at.load().settings.executionMode).toBe("code");
		await expect(saveSettings(at.path, { "openai.fast": true })).rejects.toThrow("not UTF-8");
		expect(readFileSync(at.path)).toEqual(latin1);
	});

	test("removing a key keeps the comments around it", () => {
		const text =
			'{\n  "executionMode": "code", // about the mode\n  // about fast\n  "fast": true,\n  // about mine\n  "mine": 1\n}\n';
		const saved = editSettings(text, {});
		for (const comment of ["about the mode", "about fast", "about mine"]) expect(saved).toContain(comment);
		expect(load({ global: saved }).settings).toEqual(load({ global: text }).settings);
	});

	test("any series of changes reads back as made", async () => {
		const keys = SETTING_KEYS.filter((key) => !SCHEMA[key].only && nextValue(key, SCHEMA[key].default) !== undefined);
		const starts = ["", "// only a comment", '{"ui":7,}', sample("conversion-g2-beta"), sample("conversion-g1-flat")];
		const steps = fc.array(fc.tuple(fc.constantFrom(...keys), fc.boolean()), { maxLength: 12 });
		await fc.assert(
			fc.property(fc.constantFrom(...starts), steps, (start, changes) => {
				const before = load({ global: start }).settings;
				const expected = Object.fromEntries(keys.map((key) => [key, settingValue(before, key)]));
				let text = start;
				for (const [key, remove] of changes) {
					expected[key] = remove ? SCHEMA[key].default : nextValue(key, expected[key]);
					text = editSettings(text, { [key]: remove ? undefined : expected[key] });
				}
				const { settings, problems } = load({ global: text });
				expect(problems.filter(({ level }) => level === "error")).toEqual([]);
				expect(Object.fromEntries(keys.map((key) => [key, settingValue(settings, key)]))).toEqual(expected);
			}),
			{ seed: 7, numRuns: 60 },
		);
	});

	test("a project's snapshot leaves an unset method to profiles, and needs a readable source", async () => {
		using at = place({ global: "{" });
		const start = () => startProjectScope({ agentDir: at.dir, trustedProject: at.dir, approvedInPi: true });
		await expect(start()).rejects.toThrow("line 1");
		writeFileSync(at.path, "{}");
		await start();
		expect(at.load().origins).toMatchObject({ "compaction.method": "default", "compaction.continuity": "project" });
	});

	test("every default can be typed back", () => {
		for (const key of SETTING_KEYS)
			expect(parseValue(key, typedValue(key, SCHEMA[key].default))).toEqual(SCHEMA[key].default);
	});
});
