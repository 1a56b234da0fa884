import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { beside, call, declaredTools, messages, sandbox } from "../support/index.ts";

const heavy = { prompt: { heavySystemPromptOverwrite: true } };

test.each([
	["default", {}, true],
	["heavy", heavy, false],
])("the %s prompt keeps project context, skills and other extensions' additions", async (_name, settings, scaffold) => {
	await using box = await sandbox({
		settings,
		extensions: beside("neighbour"),
		files: { "AGENTS.md": "Boats are named after birds." },
		agentFiles: { "skills/knots/SKILL.md": "---\nname: knots\ndescription: Tie knots\n---\nOver and under." },
	});
	box.backend.reply(call("tide"));
	expect((await box.print("hi")).stderr).toBe("");
	const [prompt, ...later] = messages(box.last, "developer");
	for (const kept of [
		"named after birds",
		"<name>knots</name>",
		"harbour closes",
		"Ask the tide tool",
		"Mind the ropes",
		box.cwd,
	]) {
		expect(prompt).toContain(kept);
	}
	expect(prompt).not.toMatch(/Use (bash|the read tool)/);
	expect(prompt.includes("Pi documentation")).toBe(scaffold);
	expect(later).toEqual([]);
});

test("the heavy overwrite leaves the user's own system prompt", async () => {
	await using box = await sandbox({ settings: heavy, agentFiles: { "SYSTEM.md": "You are a lighthouse keeper." } });
	await box.print("hi");
	expect(messages(box.last, "developer")[0]).toStartWith("You are a lighthouse keeper.");
});

test.each([
	[{}, 1500],
	[heavy, 1100],
	[{ ...heavy, executionMode: "code" }, 1000],
])("the first request under %j stays within %d tokens", async (settings, budget) => {
	await using box = await sandbox({ settings });
	await box.print("hi");
	const text =
		JSON.stringify(declaredTools(box.last)) +
		messages(box.last, "developer").join("").replaceAll(box.cwd, "/home/me/project");
	expect(countTokens(text)).toBeLessThanOrEqual(budget);
});

test.each([{}, heavy, { executionMode: "code" }, { ...heavy, executionMode: "notebook" }])(
	"the model is told how to work under %j",
	async (settings) => {
		await using box = await sandbox({ settings });
		await box.print("hi");
		const [prompt] = messages(box.last, "developer");
		for (const rule of [
			"not yours",
			"destructive git",
			"with apply_patch",
			"non-interactive",
			"verify",
			"one long yield_time_ms",
		])
			expect(prompt).toContain(rule);
		expect(prompt + JSON.stringify(declaredTools(box.last))).toMatch(
			settings.executionMode ? /Promise\.all/ : /independent reads/,
		);
		expect(prompt).toMatch(/Today is \d{4}-\d\d-\d\d/);
	},
);

test("on a later day the prompt keeps its bytes, and one new message gives the date", async () => {
	// In this zone it is now about noon, so that no midnight falls within the test.
	const hoursAhead = 12 - new Date().getUTCHours();
	const TZ = `Etc/GMT${hoursAhead > 0 ? "-" : "+"}${Math.abs(hoursAhead)}`;
	await using box = await sandbox({ env: { TZ } });
	const args = ["--session-dir", box.tmp, "--continue"];
	await box.print("one", args);
	const file = join(
		box.tmp,
		readdirSync(box.tmp).find((name) => name.endsWith(".jsonl")),
	);
	const today = new Date().toLocaleDateString("sv", { timeZone: TZ });
	box.write({
		[file]: box
			.read(file)
			.replace(/"timestamp":"[\d-]+T\d\d/g, `"timestamp":"2020-05-05T${String(12 - hoursAhead).padStart(2, "0")}`)
			.replace(`Today is ${today}`, "Today is 2020-05-05"),
	});

	await box.print("two", args);
	const second = box.last;
	await box.print("three", args);
	expect(box.last.input.slice(0, second.input.length)).toEqual(second.input);
	const [prompt, ...later] = messages(box.last, "developer");
	expect(prompt).toContain("Today is 2020-05-05");
	expect(later).toEqual([`Today is now ${today}.`]);
});
