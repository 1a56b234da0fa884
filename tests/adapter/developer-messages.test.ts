import { expect, test } from "bun:test";
import { beside, fixtureExtension, KEYS, messages, sandbox, until } from "../support/index.ts";

const api = (pi, name, ...args) => pi.command(`/api ${name} ${JSON.stringify(args)}`);

test("messages go out as developer, as user on other models, and as developer again", async () => {
	await using box = await sandbox({ extensions: (ours) => [fixtureExtension("messenger"), ours] });
	const pi = await box.rpc();
	await api(pi, "sendCodexDeveloperMessage", "Check the plan.", { deliverAs: "nextTurn" });
	const custom = { customType: "mine", content: "Tide is out.", display: false, details: { secret: "unseen" } };
	expect(await api(pi, "trySendCodexDeveloperCustomMessage", custom)).toBe("true");
	await pi.prompt("hi");
	expect(messages(box.last, "developer").slice(1)).toEqual(["Tide is out.", "Check the plan."]);
	expect(JSON.stringify(box.last.input)).not.toContain("unseen");
	const stored = (await pi.send("get_messages")).messages.find((message) => message.customType === "mine");
	expect(stored.details).toEqual({
		secret: "unseen",
		"@howaboua/pi-codex-conversion/developer-message": { protocol: 1, id: expect.any(String) },
	});

	await pi.send("set_model", { provider: "other", modelId: "plain" });
	expect(await api(pi, "trySendCodexDeveloperMessage", "Lost")).toBe("false");
	expect(await api(pi, "sendCodexDeveloperMessage", "Lost")).toStartWith("threw:");
	await pi.prompt("hi");
	expect(messages(box.last, "user")).toContain("Check the plan.");
	expect(JSON.stringify(box.last.input)).not.toContain("Lost");

	await pi.send("set_model", { provider: "openai-codex", modelId: "gpt-6-sol" });
	await pi.prompt("hi");
	expect(messages(box.last, "developer")).toContain("Check the plan.");
});

test("bad messages throw, triggerTurn starts a turn, and wake-ups share one", async () => {
	await using box = await sandbox({ extensions: beside("messenger") });
	const pi = await box.rpc();
	expect(await api(pi, "trySendCodexDeveloperMessage", " ")).toContain("needs text");
	expect(
		await api(pi, "trySendCodexDeveloperCustomMessage", { customType: "mine", content: "x", details: [] }),
	).toContain("plain object");

	await api(pi, "sendCodexDeveloperMessage", "Go on.", { deliverAs: "steer", triggerTurn: true });
	await pi.event("agent_settled");
	expect(messages(box.last, "developer").at(-1)).toBe("Go on.");

	expect(await pi.command("/wake")).toBe("started pending pending");
	await until(() => box.backend.requests.length === 3);
	expect(messages(box.last, "user")).toEqual(["Continue.", "my own prompt"]);
});

test("a wake-up during a manual compaction starts after it", async () => {
	await using box = await sandbox({ extensions: beside("messenger") });
	const pi = await box.rpc();
	await pi.prompt("hi");
	box.backend.reply(async () => {
		expect(await api(pi, "tryStartCodexPreparedIdlePrompt", null, "Wake up.")).toBe("pending");
		return box.backend.fallback();
	});
	await pi.send("compact");
	await until(() => messages(box.last, "user").includes("Wake up."));
});

test("the TUI shows a notice that Ctrl+O expands", async () => {
	await using box = await sandbox({ extensions: beside("messenger") });
	const tui = await box.tui();
	await tui.submit('/api sendCodexDeveloperMessage ["one\\ntwo\\u001b]0;title\\u0007"]');
	await tui.shows("Developer message one two");
	tui.type(KEYS.ctrlO);
	await tui.shows(/Developer message\n one\n two\n/);
	expect(tui.raw).not.toContain("\x1b]0;title");
});
