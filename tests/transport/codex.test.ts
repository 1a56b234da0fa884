/** Keeps the loopback backend and our Lite requests honest, with the real Codex CLI as the yardstick. */
import { expect, test } from "bun:test";
import { startCodex } from "../support/codex.ts";
import { call, isLite, sandbox, say, textOf, toolOutputs } from "../support/index.ts";

async function runCodex(box, model) {
	const codex = (await startCodex(box, model))();
	const [stdout, stderr, code] = await Promise.all([codex.stdout.text(), codex.stderr.text(), codex.exited]);
	expect(code, stderr).toBe(0);
	return stdout;
}

test("Codex completes a tool turn against the backend, with a prewarm and deltas", async () => {
	await using box = await sandbox();
	box.backend.reply(call("exec_command", { cmd: "echo $((6 * 7))" }), say("all done"));
	expect(await runCodex(box, "gpt-5.5")).toContain("all done");
	expect(textOf(toolOutputs(box.last)[0])).toContain("42");
	expect(box.backend.prewarms).toHaveLength(1);
	expect(box.last.body.input).toHaveLength(1);
}, 180_000);

/** Field names and fixed values, without ids, texts and telemetry. */
function shapeOf(request) {
	const { input, client_metadata, previous_response_id, prompt_cache_key, reasoning, ...fields } = request.body;
	const ofItem = ({ id, internal_chat_message_metadata_passthrough, ...item }) => Object.keys(item).sort();
	const [tools, prompt] = request.input;
	const { tools: functions, ...namespace } = tools.tools[0];
	const user = request.input.find((item) => item.role === "user");
	const exec = functions.find((tool) => tool.name === "exec");
	return {
		lite: isLite(request),
		fields,
		context: reasoning.context,
		namespace,
		exec: exec && [exec.type, exec.format.type, exec.format.syntax],
		items: [tools, prompt, user, ...request.input.slice(-2)].map((item) => [item.type, item.role, ofItem(item)]),
		parts: [prompt.content[0].type, user.content[0].type],
		headers: ["openai-beta", "x-codex-beta-features", "x-codex-routing-hint"].map((name) => request.headers[name]),
		thread: ["session-id", "thread-id", "x-client-request-id"].map(
			(name) => request.headers[name] === prompt_cache_key,
		),
		window: client_metadata["x-codex-window-id"].replace(prompt_cache_key, "<thread>"),
		kind: JSON.parse(client_metadata["x-codex-turn-metadata"]).request_kind,
	};
}

test("our Lite request has the shape of Codex's", async () => {
	await using box = await sandbox({ model: "openai-codex/gpt-6.1-sol", settings: { executionMode: "code" } });
	box.backend.reply(call("exec", "text(1)"), say("done"), call("exec", "text(1)"));
	await runCodex(box, "gpt-6.1-sol");
	const theirs = shapeOf(box.last);
	await box.print("go");
	expect(theirs.lite).toBe(true);
	expect(shapeOf(box.last)).toEqual(theirs);
}, 180_000);
