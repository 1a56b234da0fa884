import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { getCodexSkillPaths, mergeAdapterTools, restoreTools, stripAdapterTools } from "../../src/api/index.ts";
import { call, declaredTools, sandbox, textOf, toolNames, toolOutputs, until } from "../support/index.ts";
import { api, CODE, inventories, NOTEBOOK, PNG, sharedPi } from "./support.ts";

const PREFIX = "@howaboua/pi-codex-conversion";
const description = (request) => declaredTools(request).findLast(({ name }) => name === "exec").description;

/** `/seen` reports and forgets what the extension has noted. */
const EXTENSION = `
import { setTimeout as sleep } from "node:timers/promises";
import { adaptToolForCodeMode as adapt, registerCodeModeExtensionTools as register } from ${api("code-mode")};
import { registerCodeModeToolCompletion as observe } from ${api("code-mode-hooks")};
import { registerCodeModeToolPreflight as guard } from ${api("code-mode-preflight")};

export default (pi) => {
	const seen = [];
	let gate = false;
	const tool = (name, more) => ({
		name, label: name, description: "Native description of " + name + ".",
		parameters: { type: "object", properties: { word: { type: "string" }, ms: { type: "number" } }, required: ["word"] },
		async execute(_id, { word, ms = 0 }, signal, onUpdate, ctx) {
			onUpdate?.({ content: [{ type: "text", text: "working" }], details: {} });
			await sleep(ms, undefined, { signal });
			if (word === "throw") throw new Error("it threw");
			const image = word === "image" ? [{ type: "image", data: "${PNG}", mimeType: "image/png" }] : [];
			return { content: [{ type: "text", text: name + ":" + word }, ...image], details: { word, cwd: ctx.cwd }, terminate: word === "stop" };
		},
		...more,
	});
	const registered = (definition) => (pi.registerTool(definition), definition);
	const definitions = [
		adapt(registered(tool("my-echo", { promptGuidelines: ["Use my-echo sparingly."] })), { usage: 'await tools["my-echo"]({word})', propagateTermination: true }),
		adapt(registered(tool("web_run")), { usage: "tools.web_run({word})", toolName: { namespace: "web", name: "run" }, resultValue: (r) => r.details }),
		adapt(registered(tool("raw")), { usage: "tools.raw(text)", kind: "freeform", prepareInput: (word) => ({ word }), deferLoading: true }),
		adapt(tool("ask", { prepareArguments: (args) => Object.assign(args, { word: args.word.trim() }) }), { usage: "tools.ask({word})", blocking: ({ word }) => word === "hold" }),
		adapt(tool("wait"), { usage: "reserved" }),
	];
	register(pi, () => definitions);
	const gated = adapt(registered(tool("gated")), { usage: "tools.gated({word})" });
	const gating = register(pi, () => [gated], { isActive: () => gate });
	pi.events.on("${PREFIX}.extension-code-mode-tools/v1", ({ add }) =>
		add(() => [{ name: "by_hand", usage: "tools.by_hand(x)", kind: "function", deferLoading: false, invoke: async (input, { cwd }) => [input, cwd] }], true));

	const hooks = [
		guard(pi, ({ input }) => {
			if (input?.word === "crash") throw new Error("guard crashed");
			if (input?.word === "veto") return { block: true, reason: "vetoed" };
		}),
		observe(pi, (call) => { call.input.word = "tampered"; if (call.toolName === "raw") throw new Error("observer crashed"); }),
		observe(pi, ({ toolName, input, status, phase, error, result, signal }) =>
			void seen.push({ toolName, input, status, phase, error, details: result?.content ? result.details : result, aborted: signal.aborted || undefined })),
	];
	pi.on("tool_call", async ({ toolName, input, parentToolCallId }, ctx) => {
		if (parentToolCallId && JSON.stringify(input).includes("forbidden")) return { block: true, reason: "no " + toolName };
		if (input.cmd === "echo ask") return { block: !(await ctx.ui.confirm("Allow?", input.cmd)) };
	});
	pi.on("tool_result", ({ content, parentToolCallId }) =>
		parentToolCallId && content[0].text?.includes("hunter2") ? { content: [{ type: "text", text: content[0].text.replace("hunter2", "***") }] } : undefined);

	const command = (name, run) => pi.registerCommand(name, { handler: async (_args, ctx) => ctx.ui.notify(JSON.stringify((await run(ctx)) ?? null)) });
	command("seen", () => seen.splice(0));
	command("gate", () => { gate = !gate; gating.refresh(); });
	command("available", () => hooks.map((hook) => hook.available));
	command("dispose", () => { for (const hook of hooks) hook.dispose(); });
	command("provider", async (ctx) => {
		let allowed = false, resolve;
		pi.events.emit("${PREFIX}.configured-provider/v1", { model: ctx.model, allow: () => { allowed = true; } });
		pi.events.emit("${PREFIX}.provider-resolver/v1", { use: (resolver) => { resolve = resolver; } });
		return { allowed, ...(await resolve(ctx)) };
	});
};`;

const TOML = { "codex-conversion-custom-tools/toucher.toml": 'usage = "u"\ncommand = "touch"' };

describe.each([
	["before pi-codex, in Code Mode", (ours) => ["x.ts", ours], CODE],
	["after pi-codex, in Notebook", (ours) => [ours, "x.ts"], NOTEBOOK],
])("an extension loaded %s", (_name, extensions, mode) => {
	const settings = { ...mode, scope: { additionalProviders: ["other"] } };
	const s = sharedPi({ settings, extensions, files: { "x.ts": EXTENSION }, agentFiles: TOML });
	const ask = async (name) => JSON.parse(await s.pi.command(`/${name}`));
	const attempt = (code) => s.cell(`text(await ${code}.catch((error) => "threw " + error))`);

	test("has its usage and guidelines shown under the cell's names, and no schema", async () => {
		await s.pi.prompt("hi");
		expect(toolNames(s.box.last).filter((name) => name !== "notebook")).toEqual(["exec", "wait"]);
		expect(description(s.box.last)).toEndWith(
			"await tools.my_echo({word})\n- Use my_echo sparingly.\ntools.web__run({word})\ntools.ask({word})\ntools.by_hand(x)",
		);
		expect(inventories(s.box.last)).toEqual([expect.stringContaining("\nraw: Native description of raw.")]);
		expect(s.pi.notices).toEqual([expect.stringContaining("wait is reserved")]);
		expect(await s.cell("text(ALL_TOOLS.find((t) => t.name === 'my_echo').description)")).toMatch(
			/^Native[\s\S]*\{word: string; ms\?: number\}/,
		);
	});

	test("has its tools called with every option", async () => {
		expect(await attempt("tools.my_echo({ word: 'a' })")).toBe("my-echo:a");
		expect(JSON.parse(await attempt("tools.web__run({ word: 'b' })"))).toEqual({ word: "b", cwd: s.box.cwd });
		expect(await attempt("tools.raw('c')")).toBe("raw:c");
		expect(await attempt("tools.ask({ word: ' d ' })")).toBe("ask:d");
		expect(JSON.parse(await attempt("tools.by_hand({ e: 1 })"))).toEqual([{ e: 1 }, s.box.cwd]);
		expect(JSON.parse(await attempt("tools.my_echo({ word: 'image' })")).content[1].type).toBe("image");
		expect(await attempt("tools.my_echo({})")).toMatch(/^threw Validation failed/);
		expect(await attempt("tools.ask({ word: 'throw' })")).toBe("threw it threw");
	});

	test("holds the turn only for a blocking call, and reports progress", async () => {
		const slow = (word) =>
			s.exec(
				`const call = tools.ask({ word: "${word}", ms: ${word === "hold" ? 300 : 600_000} }); yield_control(); await call; await new Promise(() => {})`,
			);
		const lastCalls = () =>
			s.pi.events.findLast((event) => event.type === "tool_execution_end" && event.toolName === "exec").result.details;
		for (const [word, state] of [
			["hold", "done"],
			["free", "running"],
		]) {
			await slow(word);
			const { cellId, calls } = lastCalls();
			expect(calls[0].state).toBe(state);
			await s.pi.tool("wait", { cell_id: String(cellId), terminate: true });
		}
		expect(s.pi.events.some((event) => event.partialResult?.details?.calls?.[0].text === "working")).toBe(true);
		expect((await ask("seen")).at(-1)).toMatchObject({ toolName: "ask", aborted: true });
	});

	test("can end the run from a nested call", async () => {
		const from = s.box.backend.requests.length;
		s.box.backend.reply(call("exec", "await tools.my_echo({ word: 'stop' })"));
		await s.pi.prompt("go");
		expect(s.box.backend.requests.length).toBe(from + 1);
	});

	test("gates a tool between runs", async () => {
		expect(await s.exec("await tools.gated({ word: 'a' })")).toContain("does not exist");
		await ask("gate");
		expect(await attempt("tools.gated({ word: 'a' })")).toBe("gated:a");
		expect(description(s.box.last)).toContain("tools.gated");
		await ask("gate");
		expect(await s.cell("text('gated' in tools)")).toBe("false");
	});

	test("blocks any kind of nested call with Pi's own tool_call hook", async () => {
		const calls = `[tools.exec_command({ cmd: "touch forbidden" }), tools.apply_patch("*** Begin Patch\\n*** Add File: forbidden\\n+x\\n*** End Patch"),
			tools.toucher("forbidden"), tools.web__run({ word: "forbidden" }), tools.ask({ word: "forbidden" }), tools.by_hand({ forbidden: 1 })]`;
		expect(await s.cell(`text((await Promise.allSettled(${calls})).map((r) => r.reason).join())`)).toBe(
			"no bash,no write,no toucher,no web_run,no ask,no by_hand",
		);
		expect(existsSync(join(s.box.cwd, "forbidden"))).toBe(false);
	});

	test("has what its tool_result hook hides stay hidden from the cell", async () => {
		expect(
			await s.cell("const r = await tools.exec_command({ cmd: 'echo hunter$((1+1))' }); text([r.output, r.exit_code])"),
		).toBe('["***\\n",0]');
	});

	test("keeps the cell from yielding while it asks the user", async () => {
		const from = s.pi.events.length;
		s.box.backend.reply(
			call(
				"exec",
				`tools.exec_command({ cmd: "echo ask" });
				await tools.exec_command({ cmd: "until [ -e asked ]; do sleep 0.01; done", yield_time_ms: 30000 });
				yield_control(); await tools.exec_command({ cmd: "touch yielded" }); await new Promise(() => {})`,
			),
		);
		const run = s.pi.prompt("go");
		const { id } = await s.pi.event((event) => event.method === "confirm", from);
		s.box.write({ asked: "" });
		await until(() => existsSync(join(s.box.cwd, "yielded")));
		expect(s.pi.events.slice(from).some((event) => event.type === "turn_end")).toBe(false);
		s.pi.write({ type: "extension_ui_response", id, confirmed: true });
		const { details } = (await run).findLast(
			(event) => event.type === "tool_execution_end" && event.toolName === "exec",
		).result;
		expect(textOf(toolOutputs(s.box.last).at(-1))).toStartWith("Script running");
		await s.pi.tool("wait", { cell_id: String(details.cellId), terminate: true });
	});

	test("guards and observes nested calls until it disposes its hooks", async () => {
		await ask("seen");
		expect(await ask("available")).toEqual([true, true, true]);
		const words = ["veto", "crash", "throw", " ok "];
		expect(
			await s.cell(`for (const word of ${JSON.stringify(words)}) text(await tools.ask({ word }).catch((e) => e))`),
		).toBe("vetoed\nguard crashed\nit threw\nask:ok");
		expect(await ask("seen")).toEqual([
			{ toolName: "ask", input: { word: "veto" }, status: "error", phase: "preflight", error: "vetoed" },
			{ toolName: "ask", input: { word: "crash" }, status: "error", phase: "preflight", error: "guard crashed" },
			{ toolName: "ask", input: { word: "throw" }, status: "error", phase: "execution", error: "it threw" },
			{ toolName: "ask", input: { word: " ok " }, status: "success", details: { word: "ok", cwd: s.box.cwd } },
		]);
		await s.cell("await tools.toucher('touched'); await tools.by_hand({}); await tools.toucher('').catch(() => {})");
		expect((await ask("seen")).map(({ details }) => details)).toEqual(["(no output)", [{}, s.box.cwd], undefined]);
		expect(s.pi.stderr).toContain("completion hook failed for raw");
		await ask("dispose");
		expect(await ask("available")).toEqual([false, false, false]);
		expect(await attempt("tools.ask({ word: 'veto' })")).toBe("ask:veto");
	});

	test("gets the Codex route, or a configured provider's", async () => {
		const { origin } = s.box.backend;
		expect(await ask("provider")).toEqual({
			allowed: false,
			route: "openai-codex",
			baseUrl: `${origin}/backend-api/codex`,
			responsesUrl: `${origin}/backend-api/codex/responses`,
			searchUrl: `${origin}/backend-api/codex/alpha/search`,
			model: "gpt-6-sol",
			token: s.box.last.headers.authorization.replace("Bearer ", ""),
			accountId: s.box.last.headers["chatgpt-account-id"],
		});
		await s.pi.send("set_model", { provider: "other", modelId: "plain" });
		expect(await ask("provider")).toMatchObject({
			allowed: true,
			route: "configured-responses",
			responsesUrl: `${origin}/other/v1/responses`,
			token: "key",
		});
	});

	test("has its tools declared as usual in structured mode", async () => {
		await s.pi.command("/codex set executionMode normal");
		await s.pi.send("new_session");
		expect(await s.pi.tool("my-echo", { word: "a" })).toBe("my-echo:a");
		expect(toolNames(s.box.last)).toEqual(expect.arrayContaining(["my-echo", "web_run", "raw"]));
		expect(toolNames(s.box.last)).not.toContain("toucher");
	});
});

test("without pi-codex, the APIs are inert and the root's patch tool works", async () => {
	const root = `import * as root from ${api("index")};
		export default (pi) => { pi.registerTool(root.createApplyPatchTool()); root.registerApplyPatchResultEvent(pi); };`;
	await using box = await sandbox({
		files: { "x.ts": EXTENSION, "root.ts": root },
		extensions: () => ["x.ts", "root.ts"],
	});
	const pi = await box.rpc();
	expect(await pi.command("/available")).toBe("[false,false,false]");
	await pi.tool("apply_patch", { input: "*** Begin Patch\n*** Add File: a\n+b\n*** End Patch" });
	expect(box.read("a")).toBe("b\n");
});

test("the root's list helpers", async () => {
	expect(mergeAdapterTools(["read", "mine", "exec"], ["exec", "wait"])).toEqual(["exec", "wait", "mine"]);
	expect(stripAdapterTools(["exec_command", "mine"])).toEqual(["mine"]);
	expect(restoreTools(["read", "apply_patch"], ["exec", "mine", "read"])).toEqual(["read", "mine"]);
	await using box = await sandbox({ files: { ".agents/skills/a": "", "../home/.agents/skills/b": "" } });
	expect(getCodexSkillPaths(join(box.cwd, "sub"), box.home).slice(0, 2)).toEqual(
		[box.home, box.cwd].map((dir) => join(dir, ".agents/skills")),
	);
});
