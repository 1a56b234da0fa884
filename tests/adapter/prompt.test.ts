import { expect, test } from "bun:test";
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
	await box.print("hi");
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
	[{}, 1200],
	[heavy, 650],
	[{ ...heavy, executionMode: "code" }, 555],
])("the first request under %j stays within %d tokens", async (settings, budget) => {
	await using box = await sandbox({ settings });
	await box.print("hi");
	const text =
		JSON.stringify(declaredTools(box.last)) +
		messages(box.last, "developer").join("").replaceAll(box.cwd, "/home/me/project");
	expect(countTokens(text)).toBeLessThanOrEqual(budget);
});
