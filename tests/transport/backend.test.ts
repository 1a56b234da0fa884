import { expect, test } from "bun:test";
import { call, sandbox } from "../support/index.ts";

/** Edits each request on its way out. pi-codex is not loaded, so nothing mends it. */
const editing = (fields) =>
	`export default (pi) => pi.on("before_provider_request", ({ payload }) => ({ ...payload, ...${JSON.stringify(fields)} }));`;

test.each([
	["an unpaired call", { input: [call("run")] }, "No tool output found"],
	["an unknown previous response", { previous_response_id: "resp_none" }, "resp_none was not found"],
	["a malformed item", { input: [{ type: "message", role: "user" }] }, "lacks content"],
])("the loopback backend refuses %s from real Pi", async (_name, fields, cause) => {
	const files = { "edit.ts": editing(fields) };
	await using box = await sandbox({ model: "other/plain", files, extensions: () => ["edit.ts"] });
	expect(await box.print("go")).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
	expect(box.backend.refused.splice(0)).toEqual([expect.stringContaining(cause)]);
	expect(box.backend.requests).toEqual([]);
});
