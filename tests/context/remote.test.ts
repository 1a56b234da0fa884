import { expect, test } from "bun:test";
import { call, requestValue, say, textOf, toolNames, toolOutputs } from "../support/index.ts";
import { developerText, remoteCall, rig, serveRemote, text, userTexts } from "./rig.ts";

const REMOTE = { continuity: "notes", historyStorage: "remote" };
const save = () => remoteCall("notes", "write_file", { path: "plan.md", text: "ciphertext" });
const metadata = (request) => JSON.parse(requestValue(request, "x-codex-turn-metadata"));
const namespaces = (request) =>
	request.input.flatMap((item) => item.tools ?? []).filter((tool) => tool.type === "namespace");

test.each(["normal", "code"])(
	"in %s mode, speaks Codex's namespaces and replays encrypted results",
	async (executionMode) => {
		await using box = await rig(REMOTE, { settings: { executionMode } });
		const calls = serveRemote(box);
		let pi = await box.start();
		const { sessionId } = await pi.send("get_state");
		const written = await pi.turn("the task", save());
		const notes = namespaces(written).find(({ name }) => name === "notes");
		expect(notes.tools.find(({ name }) => name === "write_file").parameters).toEqual({
			type: "object",
			properties: { path: { type: "string" }, text: { type: "string", encrypted: true } },
			required: ["text", "path"],
		});
		expect(calls[1]).toMatchObject({
			name: "notes.write_file",
			body: { path: "plan.md", text: "ciphertext", context: { session_id: sessionId, current_agent_name: "/root" } },
			headers: {
				"chatgpt-account-id": "loopback-account",
				"x-openai-encrypted-tool-arguments": "true",
				"x-openai-tool-output-truncation-policy": '{"mode":"tokens","limit":10000}',
			},
		});
		expect(written.body.input.map((item) => item.output)).toEqual([
			[{ type: "encrypted_content", encrypted_content: "sealed:ciphertext" }],
		]);
		expect(metadata(written)).toMatchObject({ history_ingest_requested: true, agent_name: "/root", window_number: 0 });

		await pi.close();
		pi = await box.start(["--continue"]);
		const resumed = await pi.turn("more");
		expect(resumed.input.slice(0, written.input.length)).toEqual(written.input);
		const fresh = await pi.turn("next", call("new_context"));
		expect(userTexts(fresh)).toEqual([]);
		expect(developerText(fresh)).toContain("1 remote notes");
		expect(metadata(fresh)).toMatchObject({ window_id: `${sessionId}:1`, window_number: 1 });
		expect(metadata(fresh).context_window_id).not.toBe(metadata(written).context_window_id);
		await pi.turn("save", save());
		await pi.send("compact");
		expect(userTexts(await pi.turn("third window"))).toEqual(["third window"]);
	},
);

test("a failing service is an error everywhere, and no other storage steps in", async () => {
	await using box = await rig(REMOTE);
	const pi = await box.start();
	const failed = await pi.turn("the task", save(), call("new_context"));
	expect(pi.told()).toContain("Remote notes thread_hint failed: HTTP 404");
	expect(textOf(toolOutputs(failed)[0])).toBe("Remote notes write_file failed: HTTP 404");
	expect(userTexts(failed)).toEqual(["the task"]);
	const branch = await pi.probe("branch");
	expect(branch.filter((entry) => entry.customType === "codex-context-note")).toEqual([]);

	const { id } = branch.find((entry) => entry.customType === "codex-context-window");
	expect(await pi.probe("jump", id, true)).toMatchObject({ cancelled: true });
	const calls = serveRemote(box);
	box.script.summary.push(say("handed over"));
	await pi.probe("jump", id, true);
	expect(calls[0].body).toMatchObject({ path: expect.stringContaining("/handoff/"), text: "handed over" });
	expect(calls[0].headers["x-openai-encrypted-tool-arguments"]).toBeUndefined();
});

test("other transports and other storage get no encrypted results, and no notes are copied", async () => {
	await using box = await rig(REMOTE, { settings: { scope: { additionalProviders: ["other"] } } });
	serveRemote(box);
	const pi = await box.start();
	await pi.turn("the task", save());
	await pi.switchTo("other/plain");
	const elsewhere = await pi.turn("elsewhere");
	expect(pi.told()).toContain("Remote storage needs the Codex backend");
	expect(toolNames(elsewhere)).not.toContain("notes");
	expect(text(elsewhere)).not.toContain("sealed:");

	await pi.switchTo("openai-codex/gpt-6-sol");
	await pi.configure({ ...REMOTE, historyStorage: "local" });
	expect((await pi.use("notes", { action: "list_files_by_prefix" })).files).toEqual([]);
	expect(text(box.last)).not.toContain("sealed:");
	expect(userTexts(box.last)[0]).toBe("the task");
});

test("when the server refuses the reserved schemas, the tools go on as plain functions", async () => {
	await using box = await rig(REMOTE);
	const calls = serveRemote(box);
	const answer = box.backend.fallback;
	const refusal = { status: 400, once: true, error: { message: "Function 'notes.write_file' is reserved." } };
	box.backend.fallback = (request) => (namespaces(request).length > 0 ? refusal : answer(request));
	const pi = await box.start();
	const last = await pi.turn(
		"the task",
		call("notes", { action: "write_file", path: "a.md", text: "plain" }),
		say("saved"),
	);
	expect((await pi.send("get_last_assistant_text")).text).toBe("saved");
	expect([namespaces(last), toolNames(last).includes("notes")]).toEqual([[], true]);
	expect(calls.at(-1).body.text).toBe("plain");
	expect(calls.at(-1).headers).not.toHaveProperty("x-openai-encrypted-tool-arguments");
});
