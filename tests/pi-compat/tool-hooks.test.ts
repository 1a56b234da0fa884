/** The guards' tests show that the assumptions hold. These change Pi so that they do not. */
import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { sandbox, toolNames } from "../support/index.ts";

const changedPi = (change) =>
	sandbox({
		files: {
			"../change.ts": `import { AgentSession, ExtensionRunner } from "@earendil-works/pi-coding-agent";
				export default () => { ${change} };`,
		},
		extensions: (ours) => ["../change.ts", ours],
	});

test.each([
	[
		"its extension runner cannot be reached",
		`const { createContext } = ExtensionRunner.prototype;
		ExtensionRunner.prototype.createContext = function () {
			return Object.defineProperty(createContext.call(this), "hasUI", { value: false });
		};`,
	],
	["it delivers tool events in a new way", "ExtensionRunner.prototype.emitToolCall = async () => undefined;"],
])("Pi's tools stay, and the user is told, when %s", async (cause, change) => {
	await using box = await changedPi(change);
	expect((await box.print("hi")).stderr).toContain(`cannot show our tools to other extensions' guards (${cause})`);
	expect(toolNames(box.last).sort()).toEqual(["bash", "edit", "read", "write"]);
});

test("a call that Pi delivers around the interceptor is blocked, and Pi's tools return", async () => {
	await using box = await changedPi(`AgentSession.prototype._beforeToolCall = function ({ toolCall, args }) {
		const event = { type: "tool_call", toolName: toolCall.name, toolCallId: toolCall.id, input: args };
		return ExtensionRunner.prototype.emitToolCall.call(this._extensionRunner, event);
	};`);
	const pi = await box.rpc();
	expect(await pi.tool("exec_command", { cmd: "touch ran" })).toContain("it delivered a call without us");
	expect(existsSync(join(box.cwd, "ran"))).toBe(false);
	expect(await pi.tool("bash", { command: "echo through Pi" })).toContain("through Pi");
	expect(pi.notices.join()).toContain("Pi's own tools stay in use");
});
