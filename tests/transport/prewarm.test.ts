import { describe, expect, test } from "bun:test";
import { messages, piRelease, sandbox, say, toolNames, until } from "../support/index.ts";
import { how, play, profiles, refusal, silence, withProbe } from "./support.ts";

const openai = (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key" } });

/** Runs `start`, then one turn. Gives what the prewarm in between held, having checked that the turn continued it. */
async function prewarmed(box, start) {
	const count = box.backend.prewarms.length;
	const pi = await start();
	await until(() => box.backend.prewarms[count]?.completedAt);
	expect((await play(box, pi)).ways).toEqual(["delta"]);
	const prewarm = box.backend.prewarms.at(-1);
	const whole = (read) => read(prewarm).length > 0 && read(prewarm).join() === read(box.last).join();
	const prompt = (request) => messages(request, "developer").slice(0, 1);
	return { pi, held: [whole(toolNames) && "tools", whole(prompt) && "prompt"].filter(Boolean) };
}

const switching = (pi, type, fields) => () => pi.send(type, fields).then(() => pi);

describe.each([
	["the current Pi", undefined],
	["Pi 0.99.1", "0.99.1"],
])("%s", (_name, version) => {
	test("the first request continues a prewarm with the tools, and in a resumed session with the prompt too", async () => {
		await using box = await sandbox({ piCli: version && (await piRelease(version)), providers: openai });
		const { pi, held } = await prewarmed(box, () => box.rpc());
		expect(held).toEqual(["tools"]);
		const { sessionFile } = await pi.send("get_state");
		const resume = switching(pi, "switch_session", { sessionPath: sessionFile });
		expect((await prewarmed(box, resume)).held).toEqual(["tools", "prompt"]);

		await pi.send("compact");
		expect((await prewarmed(box, resume)).held).toEqual(["tools", "prompt"]);
		const hosted = await prewarmed(box, switching(pi, "set_model", { provider: "openai", modelId: "gpt-5.5" }));
		expect(hosted.held).toContain("tools");

		for (const settings of [
			{ executionMode: "code" },
			{ executionMode: "notebook", prompt: { heavySystemPromptOverwrite: true } },
			{ compaction: { continuity: "notes" }, tools: { autoReasoning: true, webSearchMode: "declared" } },
		]) {
			box.writeAgent({ "pi-codex-conversion.json": settings });
			expect((await prewarmed(box, switching(pi, "new_session"))).held).toEqual(["tools"]);
			const sessionPath = (await pi.send("get_state")).sessionFile;
			const resumed = await prewarmed(box, switching(pi, "switch_session", { sessionPath }));
			expect(resumed.held).toEqual(["tools", "prompt"]);
		}
	}, 120_000);
});

test("tools that cannot be foreseen stay out of the input, and are guessed where they are a field", async () => {
	const responses = { providerShim: true, transport: "auto", websocketPrewarm: true };
	await using box = await sandbox({ extensions: withProbe, agentFiles: profiles({ id: "other/plain", responses }) });
	const { pi, held } = await prewarmed(box, () => box.rpc());
	expect(held).toEqual([]);
	const plain = switching(pi, "set_model", { provider: "other", modelId: "plain" });
	expect((await prewarmed(box, plain)).held).toEqual(["tools"]);
});

test("a prewarm follows the settings, and one that hangs or is refused does not hold up the turn", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	await until(() => box.backend.prewarms[0]?.completedAt);
	await prewarmed(box, switching(pi, "set_thinking_level", { level: "low" }));

	for (const step of [silence, refusal(400, "invalid_value")]) {
		const count = box.backend.prewarms.length;
		box.backend.prewarmStep = step;
		await pi.send("new_session");
		await until(() => box.backend.prewarms[count]);
		const { ways, reply } = await play(box, pi);
		expect([ways, reply.stopReason]).toEqual([["full"], "stop"]);
	}
	await until(() => box.backend.openSockets.size === 1);
});

test("print mode prewarms while something holds up its first request", async () => {
	const slow = `export default (pi) => pi.on("before_agent_start", async () => {
		while (!(await import("node:fs")).existsSync("go")) await new Promise((wake) => setTimeout(wake, 5));
	});`;
	await using box = await sandbox({ files: { "slow.ts": slow }, extensions: (ours) => [ours, "slow.ts"] });
	box.backend.reply(say("late"));
	const printing = box.print("hi");
	await until(() => box.backend.prewarms[0]?.completedAt);
	box.write({ go: "" });
	expect([(await printing).stdout, how(box.last)]).toEqual(["late\n", "delta"]);
});
