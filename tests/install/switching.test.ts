/** Settings and packages as people bring them from the replaced extensions. */
import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { RETIRED_KEYS } from "../../src/config/legacy.ts";
import { loadSettings, nest } from "../../src/config/load.ts";
import { globalMigrations, settingsMigration } from "../../src/install/migrate.ts";
import { binary, sandbox, toolNames } from "../support/index.ts";
import { CLASHING, doctor, machine, npmPackage, succeed } from "./machine.ts";

const FILE = "pi-codex-conversion.json";

test("tools that were switched off stay off, and retired keys are known, also after a migration", async () => {
	await using box = await sandbox({
		settings: {
			tools: { webRun: false, imageGeneration: false },
			openai: { compactionModel: "gpt-5.6-luna", compactionReasoning: "low" },
			voice: { protocol: "v3", mode: "conversational", v2Voice: "marin" },
		},
	});
	async function expectOffAndKnown() {
		const pi = await box.rpc();
		await pi.prompt("hi");
		// With nothing to find, there is no tool_search either.
		expect(toolNames(box.last).toSorted()).toEqual(["apply_patch", "exec_command", "view_image", "write_stdin"]);
		expect(await pi.command("/codex status")).not.toContain("not a setting");
	}
	await expectOffAndKnown();
	await succeed(box, [await binary(), "config", "migrate", "--yes"]);
	const migrated = JSON.parse(box.read(join(box.agentDir, FILE)));
	expect(migrated.tools).toEqual({ webSearchMode: "off", imageGenerationMode: "off" });
	await expectOffAndKnown();
});

test.each([
	[{ [FILE]: { webSearch: false } }, "off"],
	[{ [FILE]: '\ufeff{\r\n"Tools": {"WebRun": "false"}\r\n}' }, "off"],
	[{ [FILE]: { webSearch: false, tools: { webRun: true } } }, "deferred"],
	[{ [FILE]: { tools: { webRun: false, webSearchMode: "declared" } } }, "declared"],
	[{ "extensions/pi-codex-minimal-tools/config.json": { webSearch: false } }, "off"],
])("%j leaves web search %s", async (agentFiles, mode) => {
	await using box = await sandbox({ agentFiles });
	expect((await box.cli(["config", "get", "tools.webSearchMode"])).stdout).toBe(`${mode}\n`);
});

test("a migration never changes the settings in force, whatever older keys the files mix", async () => {
	await using box = await sandbox();
	const place = { agentDir: box.agentDir, trustedProject: box.cwd, approvedInPi: true };
	const current = ["tools.webSearchMode", "executionMode", "compaction.method", "openai.fast", "scope.allProviders"];
	const keys = [...RETIRED_KEYS.filter((key) => key !== "beta"), ...current];
	const value = fc.constantFrom(true, false, "false", "off", "tree", "low", "both", 16, null, ["proxy"], { sol: true });
	const fileOf = (names) => fc.dictionary(fc.constantFrom(...names), value, { minKeys: 3, maxKeys: 20 }).map(nest);
	const minimalTools = fileOf(["enabled", "fastMode", "imageGeneration", "webSearch", "webSocketEnabled"]);
	await fc.assert(
		fc.property(fileOf(keys), fileOf(keys), minimalTools, (global, project, minimal) => {
			box.writeAgent({ [FILE]: global, "extensions/pi-codex-minimal-tools/config.json": minimal });
			box.write({ [`.pi/${FILE}`]: project });
			const before = loadSettings(place, {}).settings;
			const migrations = () => [...globalMigrations(box.agentDir), ...settingsMigration(join(box.cwd, ".pi", FILE))];
			for (const { path, after } of migrations()) box.write({ [path]: after });
			expect(loadSettings(place, {}).settings).toEqual(before);
			expect(migrations()).toEqual([]);
		}),
		{ seed: 21, numRuns: 200 },
	);
});

test("pi-codex-core 3 is switched off with its tools, and any other clash undoes the whole setup", async () => {
	const ours = ["npm:@oai404iao/pi-codex-core", "npm:@oai404iao/pi-codex-tools"];
	const piSettings = { packages: [...ours, "npm:stranger"] };
	await using box = await machine({
		agentFiles: {
			"settings.json": piSettings,
			...npmPackage("@oai404iao/pi-codex-core", { "index.ts": "export default () => {};" }),
			...npmPackage("@oai404iao/pi-codex-tools", { "index.ts": CLASHING.replace("exec_command", "apply_patch") }),
			...npmPackage("stranger", { "index.ts": CLASHING.replace("exec_command", "view_image") }),
		},
	});
	const settings = () => JSON.parse(box.read(join(box.agentDir, "settings.json")));
	const refused = await box.cli(["setup", "--yes"]);
	expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/Setup was undone.*view_image/) });
	expect(refused.stderr).toContain("stranger");
	expect(settings()).toEqual(piSettings);
	expect([join(box.entry, ".."), box.builds, box.command].filter(existsSync)).toEqual([]);
	expect(await box.print("hi")).toMatchObject({ code: 0, stdout: "done\n" });

	box.writeAgent({ "settings.json": { packages: ["npm:stranger"] } });
	expect((await doctor(box, ["--fix"])).extension).toMatchObject({ status: "fail" });
	expect(existsSync(box.entry)).toBe(false);

	box.writeAgent({ "settings.json": { packages: ours } });
	const { stdout } = await succeed(box, [await binary(), "setup", "--yes"]);
	expect(stdout).toContain("Switched off @oai404iao/pi-codex-tools");
	expect(stdout).toContain("pi-codex doctor --live");
});

test("an older switch or a model family that cannot be read is reported, and a migration keeps it", async () => {
	await using box = await sandbox({
		settings: { tools: { webRun: "disabled" }, "openai.fast": { sol: true, soll: true } },
	});
	await box.cli(["config", "migrate", "--yes"]);
	expect(JSON.parse(box.read(join(box.agentDir, FILE))).tools).toEqual({ webRun: "disabled" });
	const { stderr } = await box.cli(["config", "get", "executionMode"]);
	expect(stderr.trimEnd().split("\n")).toEqual([
		expect.stringContaining('tools.webSearchMode is "disabled", which is not used'),
		expect.stringContaining("openai.fast has no soll. It takes astra, sol"),
	]);
});

test("setup names a replaced package that an untrusted project would load, and keeps tabs in Pi's settings", async () => {
	const name = "@howaboua/pi-codex-conversion";
	await using box = await machine({
		files: { ".pi/settings.json": { packages: [`npm:${name}`] } },
		agentFiles: npmPackage("pi-codex-core", { "index.ts": CLASHING }),
	});
	box.writeAgent({ "settings.json": JSON.stringify({ packages: ["npm:pi-codex-core"] }, null, "\t") });
	box.write(npmPackage(name, { "index.ts": CLASHING }), join(box.cwd, ".pi"));
	const { stderr } = await box.cli(["setup", "--yes"], { env: { PATH: "" } });
	expect(stderr).toContain(`This project loads ${name}`);
	expect(box.read(join(box.agentDir, "settings.json"))).toMatch(/^(\t*\S.*\n?)+$/);
});
