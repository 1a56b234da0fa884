import { describe, expect, test } from "bun:test";
import { existsSync, lstatSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import Schema from "typebox/schema";
import { SETTING_KEYS } from "../../src/config/schema.ts";
import { ROOT, sandbox } from "../support/index.ts";

const FILE = "pi-codex-conversion.json";
const legacy = (name) => readFileSync(join(ROOT, "tests/fixtures/legacy-configs", `${name}.json`), "utf8");
const config = (box, ...args) => box.cli(["config", ...args]);
const json = async (box, ...args) => JSON.parse((await config(box, ...args)).stdout);
const globalText = (box) => box.read(join(box.agentDir, FILE));

test("show gives the settings in force in the file's shape, and where each came from", async () => {
	await using box = await sandbox({
		settings: { openai: { verbosity: "high", fast: false }, executionMode: "code" },
		files: { [`.pi/${FILE}`]: { executionMode: "notebook" } },
		env: { PI_CODEX_FAST: "1" },
	});
	await config(box, "allow");
	const settings = await json(box, "show", "--json");
	expect(settings).toMatchObject({
		executionMode: "notebook",
		openai: { verbosity: "high", fast: true },
		ui: { statusLine: true },
	});
	expect(await json(box, "show", "--json", "--origin")).toMatchObject({
		settings,
		origins: {
			executionMode: "project",
			openai: { verbosity: "global", fast: "environment" },
			ui: { statusLine: "default" },
		},
	});
	const { stdout } = await config(box, "show", "--origin");
	expect(stdout.trimEnd().split("\n")).toHaveLength(SETTING_KEYS.length);
	expect(stdout).toMatch(/^openai.verbosity = "high" +# global$/m);
	expect((await config(box)).stdout).toStartWith('executionMode = "notebook"\n');
});

test("get, set and unset handle every kind of value", async () => {
	await using box = await sandbox();
	for (const [key, typed, stored] of [
		["openai.fast", "true", true],
		["compaction.v2UserMessageRetention", "32", 32],
		["notebook.maxHeapMiB", "512", 512],
		["scope.additionalProviders", "one, two", ["one", "two"]],
		["voice.contextModel", "openai/gpt-6-sol", { provider: "openai", modelId: "gpt-6-sol" }],
		["voice.inputDevice", 'My "best" mic', 'My "best" mic'],
	]) {
		expect(await config(box, "set", key.toUpperCase(), typed)).toMatchObject({ code: 0, stderr: "" });
		expect((await config(box, "get", key)).stdout).toBe(`${typed}\n`);
		expect(await json(box, "get", key, "--json")).toEqual(stored);
	}
	expect(await json(box, "get", "notebook", "--json")).toMatchObject({ maxHeapMiB: 512, profile: "" });
	expect((await config(box, "unset", "openai.fast")).stdout).toBe("openai.fast is now false (default)\n");
	expect(globalText(box)).not.toContain("fast");
});

test.each([
	[["get", "openai.verbosty"], "Did you mean openai.verbosity?"],
	[["set", "fast", "true"], "Did you mean openai.fast?"],
	[["unset", "tools.statusLine"], "Did you mean ui.statusLine?"],
	[["get", "zzzzzzzzzz"], "config show` lists them"],
	[["set", "executionMode", "notbook"], "Did you mean notebook?"],
	[["set", "executionMode", "structure"], "Did you mean normal?"],
	[["set", "openai.fast", "ture"], "Did you mean true?"],
	[["set", "prompt.currentTimeReminderMinutes", "25"], "Did you mean 30?"],
	[["set", "notebook.maxHeapMiB", "1"], "Did you mean 256?"],
	[["set", "openai.cacheKeepalive", "true"], "Add --project."],
	[["set", "--project", "voice.serverPort", "1"], "Leave out --project."],
	[["set", "openai.compactionModel", "x"], "It was retired."],
	[["set", "Tools.WebRun", "false"], "It is now tools.webSearchMode."],
	[["migrat"], "Did you mean migrate?"],
])("config %p is a usage error that says: %s", async (args, remedy) => {
	await using box = await sandbox();
	const { code, stdout, stderr } = await config(box, ...args);
	expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
	expect(stderr.trimEnd().split("\n")).toEqual([expect.any(String), expect.stringContaining(remedy)]);
	expect(existsSync(join(box.agentDir, FILE))).toBe(false);
});

test("mistakes in a file get a hint on stderr, and cannot control the terminal", async () => {
	const settings = {
		$schema: "x",
		excutionMode: "code",
		openai: { verbosity: "hihg", "\x1b]0;x\x07": 1 },
		compacton: { method: "v2" },
	};
	await using box = await sandbox({ settings });
	const { code, stdout, stderr } = await config(box, "get", "executionMode");
	expect({ code, stdout }).toEqual({ code: 0, stdout: "normal\n" });
	expect(stderr.match(/Did you mean .*/g)).toEqual(
		["high", "executionMode", "compaction.method"].map((word) => `Did you mean ${word}?`),
	);
	expect(stderr.trimEnd().split("\n")).toHaveLength(4);
	expect(stderr).not.toContain("\x1b");
});

test("a broken file is an error with its line, and is never overwritten", async () => {
	const broken = '{\n  "openai": {\n    "fast": true\n';
	await using box = await sandbox({ agentFiles: { [FILE]: broken } });
	for (const args of [
		["show"],
		["get", "openai.fast"],
		["set", "openai.fast", "false"],
		["unset", "openai.fast"],
		["migrate", "--yes"],
	]) {
		expect(await config(box, ...args)).toEqual({
			code: 1,
			stdout: "",
			stderr: expect.stringMatching(/line 4.*\nCorrect the file.*\n$/),
		});
	}
	expect(globalText(box)).toBe(broken);
});

test("writers at once lose nothing, follow a link, and keep comments, CRLF and unknown keys", async () => {
	await using box = await sandbox({ files: { "dotfile.json": '\ufeff{\r\n  // mine\r\n  "later": 1,\r\n}\r\n' } });
	symlinkSync(join(box.cwd, "dotfile.json"), join(box.agentDir, FILE));
	const keys = [
		"openai.fast",
		"tools.autoReasoning",
		"tools.viewImageFallback",
		"ui.codeModeDetails",
		"voiceFeaturesOnly",
	];
	await Promise.all(keys.map((key) => config(box, "set", key, "true")));
	for (const key of keys) expect((await config(box, "get", key)).stdout).toBe("true\n");
	expect(lstatSync(join(box.agentDir, FILE)).isSymbolicLink()).toBe(true);
	expect(box.read("dotfile.json")).toContain('// mine\r\n  "later": 1');
	expect(box.read("dotfile.json")).not.toMatch(/[^\r]\n/);
});

test("--project uses the project's file, which counts only where Pi trusts the folder", async () => {
	await using box = await sandbox();
	expect((await config(box, "path")).stdout).toBe(`${join(box.agentDir, FILE)}\n`);
	expect(await json(box, "path", "--project", "--json")).toEqual({
		scope: "project",
		path: join(box.cwd, ".pi", FILE),
	});
	await config(box, "unset", "--project", "openai.fast");
	expect(readdirSync(box.cwd)).toEqual([]);

	await config(box, "--project", "set", "openai.verbosity", "high");
	expect((await config(box, "set", "openai.verbosity", "medium")).stderr).toBe(
		"Here the project overrides it with high.\n",
	);
	box.write({ ".pi/settings.json": {} });
	expect((await config(box, "get", "openai.verbosity")).stdout).toBe("medium\n");
	expect(await config(box, "get", "--project", "openai.verbosity")).toMatchObject({
		stdout: "high\n",
		stderr: expect.stringContaining("trust"),
	});
	box.writeAgent({ "trust.json": { [box.root]: false, [box.cwd]: true } });
	expect((await config(box, "get", "openai.verbosity")).stdout).toBe("high\n");
});

test("the JSON Schema accepts the settings in force and refuses wrong values", async () => {
	await using box = await sandbox();
	const schema = await json(box, "schema");
	expect(Schema.Check(schema, await json(box, "show", "--json"))).toBe(true);
	for (const wrong of [
		{ executionMode: "x" },
		{ notebook: { maxHeapMiB: 1 } },
		{ notebook: { profile: "a b" } },
		{ openai: { fast: 1 } },
	]) {
		expect(Schema.Check(schema, wrong)).toBe(false);
	}
});

describe("migrate", () => {
	test.each(["g1-flat", "g2-beta", "g3-hybrid"])("upgrades %s without changing what it means", async (generation) => {
		const original = legacy(`conversion-${generation}`);
		await using box = await sandbox({ agentFiles: { [FILE]: original } });
		const meaning = await json(box, "show", "--json");
		expect((await config(box, "migrate", "--dry-run")).stdout).toMatch(/^@@ .*[\s\S]*^\+.*"method"/m);
		expect((await config(box, "migrate")).code).toBe(2);
		expect(globalText(box)).toBe(original);

		expect((await config(box, "migrate", "--yes")).code).toBe(0);
		expect(box.read(join(box.agentDir, `${FILE}.bak`))).toBe(original);
		expect(await config(box, "show", "--json")).toMatchObject({
			stdout: `${JSON.stringify(meaning, null, 2)}\n`,
			stderr: "",
		});
		expect(meaning).toMatchObject(JSON.parse(globalText(box)));
		expect((await config(box, "migrate")).stdout).toBe("The settings are up to date.\n");
	});

	test("leaves today's shape alone, and takes --project", async () => {
		await using box = await sandbox({
			agentFiles: { [FILE]: legacy("conversion-g4-continuity") },
			files: { [`.pi/${FILE}`]: { fast: true } },
		});
		expect((await config(box, "migrate", "--yes")).stdout).toBe("The settings are up to date.\n");
		await config(box, "migrate", "--yes", "--project");
		expect(JSON.parse(box.read(`.pi/${FILE}`))).toEqual({ openai: { fast: true } });
	});

	test("imports pi-codex-minimal-tools' files under our own choices, and leaves them as they are", async () => {
		const folder = "extensions/pi-codex-minimal-tools";
		const theirs = {
			[`${folder}/config.json`]: legacy("minimal-tools-config"),
			[`${folder}/models.json`]: legacy("minimal-tools-models"),
		};
		const mine = { id: "OpenAI/gpt-4.1", enabled: true };
		await using box = await sandbox({
			settings: { openai: { fast: false } },
			agentFiles: { ...theirs, "pi-codex-profiles.json": `// mine\n${JSON.stringify({ models: [mine] })}` },
		});
		await config(box, "migrate", "--yes");
		expect(JSON.parse(globalText(box))).toMatchObject({
			openai: { fast: false },
			tools: { viewImageWorkspaceOnly: true, imageGenerationMode: "off" },
			ui: { glyphStyle: "ascii" },
		});
		expect(JSON.parse(box.read(join(box.agentDir, "pi-codex-profiles.json")).replace("// mine", ""))).toEqual({
			models: [mine, ...JSON.parse(legacy("minimal-tools-models")).models.slice(0, 3)],
			endpoint_config: JSON.parse(legacy("minimal-tools-config")).endpoint_config,
		});
		for (const [path, text] of Object.entries(theirs)) expect(box.read(join(box.agentDir, path))).toBe(text);
		expect((await config(box, "migrate")).stdout).toBe("The settings are up to date.\n");
	});
});
