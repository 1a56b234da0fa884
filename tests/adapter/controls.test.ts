import { describe, expect, test } from "bun:test";
import { beside, call, messages, sandbox, textOf, toolNames, toolOutputs, until } from "../support/index.ts";

/** The effort in force at the end of a request. */
const effort = ({ body, input }) =>
	(input.findLast((item) => item.type === "configuration_update") ?? body).reasoning.effort;

describe("change_reasoning", () => {
	const settings = { tools: { autoReasoning: true } };

	test("raises the effort without breaking the delta, keeps the floor, and restores it", async () => {
		await using box = await sandbox({ settings });
		const pi = await box.rpc(["--thinking", "medium"]);
		box.backend.reply(
			call("change_reasoning", { level: "high" }),
			call("change_reasoning", { level: "low" }),
			call("change_reasoning", { level: "high" }),
		);
		await pi.prompt("think");
		expect(toolOutputs(box.last).map((item) => JSON.parse(textOf(item)).level)).toEqual(["high", "medium", "high"]);
		expect((await pi.send("get_state")).thinkingLevel).toBe("medium");
		await pi.prompt("again");
		expect(box.backend.requests.map(effort)).toEqual(["medium", "high", "medium", "high", "medium"]);
		expect(box.backend.requests.slice(1).every(({ body }) => body.previous_response_id)).toBe(true);
	});

	test("leaves a level that the user chose during the run", async () => {
		await using box = await sandbox({ settings });
		const pi = await box.rpc(["--thinking", "low"]);
		box.backend.reply(call("change_reasoning", { level: "high" }), async () => {
			await pi.send("set_thinking_level", { level: "medium" });
			return box.backend.fallback();
		});
		await pi.prompt("think");
		expect((await pi.send("get_state")).thinkingLevel).toBe("medium");
	});

	test("is undone on resume when Pi was killed mid-run", async () => {
		await using box = await sandbox({ settings, piSettings: { defaultThinkingLevel: "low" } });
		const pi = await box.rpc();
		box.backend.reply(call("change_reasoning", { level: "high" }), () => new Promise(() => {}));
		await pi.send("prompt", { message: "think" });
		await until(() => box.backend.requests.length === 2);
		pi.process.kill("SIGKILL");
		await pi.process.exited;
		expect((await (await box.rpc(["--continue"])).send("get_state")).thinkingLevel).toBe("low");
	});

	test("is not offered before GPT-6", async () => {
		await using box = await sandbox({ settings, model: "openai-codex/gpt-5.6-sol" });
		await box.print("hi");
		expect(toolNames(box.last)).not.toContain("change_reasoning");
	});
});

test("the time is told once in each context, and again after the interval", async () => {
	await using box = await sandbox({ settings: { prompt: { currentTimeReminderMinutes: 30 } } });
	const reminders = () =>
		messages(box.last, "developer").filter((text) => /^<current_time>[\d-]+ [\d:]+ UTC/.test(text));
	const first = await box.rpc();
	await first.tool("exec_command", { cmd: "true" });
	await first.prompt("more");
	expect(reminders()).toHaveLength(1);
	const { sessionFile } = await first.send("get_state");
	await first.close();

	const earlier = new Date(Date.now() - 31 * 60_000).toISOString();
	box.write({ [sessionFile]: box.read(sessionFile).replace(/"timestamp":"[^"]+"/g, `"timestamp":"${earlier}"`) });
	const resumed = await box.rpc(["--continue"]);
	await resumed.prompt("later");
	expect(reminders()).toHaveLength(2);

	await resumed.send("compact");
	await resumed.prompt("after");
	expect(textOf(box.last.input.at(-1))).toStartWith("<current_time>");
});

test("an interval that passes while a tool runs is told with its result", async () => {
	await using box = await sandbox({
		settings: { prompt: { currentTimeReminderMinutes: 30 } },
		extensions: beside("slow-tools"),
	});
	box.backend.reply(() => [call("exec_command", { cmd: "true" }), call("exec_command", { cmd: "true" })]);
	await box.print("hi");
	expect(box.last.input.slice(-2).map(textOf)).toEqual([
		expect.stringContaining("exited"),
		expect.stringContaining("<current_time>"),
	]);
});

test("a window that opens in mid-run is told the time", async () => {
	await using box = await sandbox({
		settings: { prompt: { currentTimeReminderMinutes: 60 }, compaction: { continuity: "notes" } },
	});
	box.backend.reply(call("new_context"));
	await box.print("hi");
	expect(toolOutputs(box.last)).toEqual([]);
	expect(messages(box.last, "developer").filter((text) => text.includes("<current_time>"))).toHaveLength(1);
});
