import { expect, test } from "bun:test";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { call, requestValue, toolOutputs } from "../support/index.ts";
import { developerText, remoteCall, rig, serveRemote, text, write } from "./rig.ts";

const SHARING = { continuity: "notes", shareSubagentContext: true };
const read = (path) => ({ action: "read_file", path });

test("a parent and a child share Local notes and history through routers, within their family only", async () => {
	await using box = await rig(SHARING);
	await using childBox = await rig({ continuity: "notes", historyStorage: "tree" });
	let [parent, child] = await Promise.all([box.start(), childBox.start()]);
	box.backend.routes.set("POST /route", async (http) => {
		const request = await http.json();
		const reply = (request.agentName === "/root" ? parent : child).probe("service", "execute", request);
		return Response.json(
			await reply.then(
				(value) => ({ value }),
				({ message }) => ({ error: message }),
			),
		);
	});
	const url = `${box.backend.origin}/route`;
	await parent.turn("the parent's task", write("brief.md", "do the thing"));
	await expect(parent.probe("child", { name: "worker", routing: url })).rejects.toThrow("needs a router");
	await parent.probe("route", url);
	await expect(parent.probe("child", { name: "a/b", routing: url })).rejects.toThrow("name is 1 to 64");
	const binding = await parent.probe("child", { name: "worker", routing: url });
	const sibling = await parent.probe("service", "createChild", { name: "worker", routing: url });
	expect(binding).toMatchObject({
		sessionId: (await parent.send("get_state")).sessionId,
		storage: "session",
		routing: url,
	});
	expect(sibling.agentName).not.toBe(binding.agentName);

	expect(await child.probe("service", "canCreateChild")).toBe(false);
	await expect(child.probe("service", "bind", binding)).rejects.toThrow("needs a router");
	await child.probe("route", url);
	await expect(child.probe("service", "bind", { ...binding, agentName: "worker" })).rejects.toThrow(
		"no valid agentName",
	);
	const identity = await child.probe("service", "bind", binding);
	expect(identity).toEqual({ ...binding, threadId: (await child.send("get_state")).sessionId });
	expect(await child.probe("service", "bind", binding)).toEqual(identity);
	await expect(child.probe("service", "bind", sibling)).rejects.toThrow("cannot be bound again");

	const first = await child.turn("the child's task", write("result.md", "it is done"), call("new_context"));
	expect(developerText(first)).toContain(`Agent: ${binding.agentName}`);
	expect(childBox.backend.requests.map(text).join()).not.toContain("the parent's task");
	expect((await child.use("notes", read("/root/notes/brief.md"))).file.content).toBe("do the thing");
	await child.use("notes", { action: "append_to_file", path: "/root/notes/brief.md", text: "!" });
	expect(await child.use("notes", read("/root/notes/../x"))).toContain('".." part');
	expect((await parent.use("notes", read("brief.md"))).file.content).toBe("do the thing!");

	await child.close();
	child = await childBox.start(["--continue"]);
	await parent.configure({ ...SHARING, shareSubagentContext: false });
	await parent.probe("route", url);
	await expect(parent.probe("child", { name: "late", routing: url })).rejects.toThrow("is off");
	expect((await parent.use("notes", read(`${binding.agentName}/notes/result.md`))).file.content).toBe("it is done");
	const search = { action: "search_contents", query: "child's task", agent_name: binding.agentName.slice(6) };
	expect((await parent.use("history", search)).items).toHaveLength(1);

	const request = {
		sessionId: binding.sessionId,
		agentName: binding.agentName,
		namespace: "notes",
		params: read("result.md"),
	};
	await expect(child.probe("service", "execute", { ...request, sessionId: "strangers" })).rejects.toThrow(
		"another family",
	);
	await expect(child.probe("service", "execute", { ...request, agentName: sibling.agentName })).rejects.toThrow(
		"not for this agent",
	);
	await expect(child.probe("service", "execute", { ...request, params: read(7) })).rejects.toThrow("path must be");

	await child.send("clone");
	expect(await child.probe("service", "describe")).toMatchObject({
		agentName: "/root",
		sessionId: (await child.send("get_state")).sessionId,
	});
	expect((await child.use("notes", read("result.md"))).file.content).toBe("it is done");
	await expect(child.probe("service", "bind", sibling)).rejects.toThrow("Only a fresh, idle session");
});

test("Remote sharing needs the same account and Remote storage throughout", async () => {
	const remote = { ...SHARING, historyStorage: "remote" };
	await using box = await rig(remote);
	await using childBox = await rig(SHARING);
	const files = new Map();
	serveRemote(box, files);
	const calls = serveRemote(childBox, files);
	const logIn = (account) => childBox.writeAgent({ "auth.json": { "openai-codex": loopbackAuth(account) } });
	logIn("second-account");
	let [parent, child] = await Promise.all([box.start(), childBox.start()]);
	await parent.turn("brief", remoteCall("notes", "write_file", { path: "brief.md", text: "cipher" }));
	const binding = await parent.probe("child", { name: "worker" });
	await expect(child.probe("service", "bind", binding)).rejects.toThrow("needs Remote storage");
	await child.configure(remote);
	await expect(child.probe("service", "bind", binding)).rejects.toThrow("another Codex account");

	logIn(undefined);
	child = await childBox.start();
	await child.probe("service", "bind", binding);
	await child.probe("service", "verify");
	const turn = await child.turn("work", remoteCall("notes", "read_file", { path: "/root/notes/brief.md" }));
	expect(toolOutputs(turn)[0].output[0].encrypted_content).toBe("sealed:cipher");
	expect(calls.at(-1).body.context).toEqual({ session_id: binding.sessionId, current_agent_name: binding.agentName });
	expect(turn.headers["response-session-id"]).toBe(binding.sessionId);
	expect(JSON.parse(requestValue(turn, "x-codex-turn-metadata"))).toMatchObject({
		session_id: binding.sessionId,
		thread_id: (await child.send("get_state")).sessionId,
	});

	await child.configure(SHARING);
	expect(await child.use("notes", read("brief.md"))).toContain("needs Remote storage");
	await child.configure(remote);
	await child.close();
	logIn("second-account");
	child = await childBox.start(["--continue"]);
	await expect(child.probe("service", "verify")).rejects.toThrow("another Codex account");
});
