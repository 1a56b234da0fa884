import { describe, expect, test } from "bun:test";
import { messages, RUNTIMES, sandbox, say } from "../support/index.ts";

describe.each(RUNTIMES)("Pi on %s", (runtime) => {
	test("print mode answers and writes nothing else", async () => {
		await using box = await sandbox({ runtime });
		box.backend.reply(say("hello there"));
		expect(await box.print("hi")).toEqual({ stdout: "hello there\n", stderr: "", code: 0 });
		expect(messages(box.last, "user")).toEqual(["hi"]);
	});

	test("RPC mode gets no status and no escapes", async () => {
		await using box = await sandbox({ runtime });
		const pi = await box.rpc();
		await pi.prompt("hi");
		expect(pi.events.filter((event) => event.type === "extension_ui_request")).toEqual([]);
		expect(JSON.stringify(pi.events)).not.toContain("\\u001b");
	});

	test("the TUI shows the badge", async () => {
		await using box = await sandbox({ runtime });
		const tui = await box.tui();
		await tui.shows("Codex tools • low verbosity");
		box.backend.reply(say("hello there"));
		await tui.submit("good morning");
		expect(await tui.shows("hello there")).toContain("good morning");
	});
});

test.each([
	[80, "Codex tools • code mode • fast • low verbosity"],
	[40, "Codex tools • code mode • fast"],
	[20, "code mode • fast"],
])("a footer of %d columns drops what matters least", async (cols, expected) => {
	await using box = await sandbox({ settings: { executionMode: "code", openai: { fast: true } } });
	await box.screen(box.piArgv(), { cols }).shows(new RegExp(`^${expected}$`, "m"));
});
