import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { SCHEMA, SETTING_KEYS } from "../../src/config/schema.ts";
import { machine } from "../install/machine.ts";
import { KEYS, sandbox } from "../support/index.ts";
import { press } from "./press.ts";

const FILE = "pi-codex-conversion.json";
const SMALL = { cols: 80, rows: 24 };

test("the home screen shows health and usage, and opens a command", async () => {
	await using box = await machine({ programs: { pi: undefined } });
	const screen = await box.cliScreen([], SMALL);
	await screen.shows("Pi is not on PATH");
	await screen.shows(/usage +Nothing recorded/);
	await press(screen, KEYS.down + KEYS.down + KEYS.enter, "Global settings");
	await press(screen, "q");
	expect(await screen.process.exited).toBe(0);
});

test("the editor cycles, types, refuses, resets and switches file", async () => {
	await using box = await sandbox();
	const screen = await box.cliScreen(["config"], SMALL);
	expect(await screen.shows(/❯ Execution mode +Structured/)).not.toContain("heap limit");
	await press(screen, KEYS.enter, /Execution mode +Code \(global\)/);
	await press(screen, " ", "Notebook heap limit");

	await press(screen, KEYS.down.repeat(6) + KEYS.enter, "New value: 4096");
	await press(screen, "q", "New value: 4096q");
	await press(screen, KEYS.enter, "Expected a whole number from 256");
	await press(screen, KEYS.enter, "New value: 4096█");
	await press(screen, "\x15", "New value: █");
	await press(screen, "512\r", /heap limit \(MiB\) +512/);

	await press(screen, KEYS.right.repeat(3), "[OpenAI]");
	await press(screen, "s", "This project's settings");
	const rowsAbove = SETTING_KEYS.filter((key) => SCHEMA[key].tab === "openai").indexOf("openai.fast");
	await press(screen, KEYS.down.repeat(rowsAbove) + KEYS.enter, /Fast mode +On \(project\)/);
	expect(JSON.parse(box.read(`.pi/${FILE}`))).toEqual({ openai: { fast: true } });
	await press(screen, "r", /Fast mode +Off$/m);
	await press(screen, "q");
	expect(await screen.process.exited).toBe(0);
	expect(JSON.parse(box.read(join(box.agentDir, FILE)))).toEqual({
		executionMode: "notebook",
		notebook: { maxHeapMiB: 512 },
	});
});

test("the editor names a broken file and leaves it alone", async () => {
	await using box = await sandbox({ agentFiles: { [FILE]: "{ oops" } });
	const screen = await box.cliScreen(["config", "voice"], { cols: 160, rows: 24, env: { NO_COLOR: "1" } });
	expect(await screen.shows("line 1, column 3")).toContain("[Voice]");
	await press(screen, KEYS.enter);
	await press(screen, KEYS.escape);
	await screen.process.exited;
	expect(box.read(join(box.agentDir, FILE))).toBe("{ oops");
	expect(screen.raw).not.toMatch(/\x1b\[3\dm/);
});

test("migrate shows its diff and asks on a terminal", async () => {
	await using box = await sandbox({ settings: { fast: true } });
	for (const [answer, code] of [
		["n", 1],
		["y", 0],
	]) {
		const screen = await box.cliScreen(["config", "migrate"]);
		expect(await screen.shows("[y/N]")).toContain('-{"fast":true}');
		await press(screen, answer);
		expect(await screen.process.exited).toBe(code);
		expect(existsSync(join(box.agentDir, `${FILE}.bak`))).toBe(code === 0);
	}
});
