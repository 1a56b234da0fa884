import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { encodeRecord, STEP_STARTED } from "../../src/patch/record.ts";
import { rewriteOf } from "../../src/patch/rewrite.ts";
import { call, declaredTools, messages, piRelease, ROOT, sandbox, textOf, toolOutputs } from "../support/index.ts";
import { measure, png } from "../view-image/images.ts";
import { patchOf, tree, update } from "./tree.ts";

const add = (name) => patchOf(`*** Add File: ${name}`, "+1");
const declared = (box) => declaredTools(box.last).findLast(({ name }) => name === "apply_patch");
const added = (path) => ({
	summary: `Success. Updated the following files:\nA ${path}\n`,
	files: [{ action: "add", path, added: 1, removed: 0 }],
});

describe("the tool's form", () => {
	test("is freeform with a grammar, and answers as Codex does", async () => {
		await using box = await sandbox();
		expect(await (await box.rpc()).tool("apply_patch", add("sub/new.txt"))).toBe(
			"Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess. Updated the following files:\nA sub/new.txt\n",
		);
		expect(declared(box)).toMatchObject({ type: "custom", format: { type: "grammar", syntax: "lark" } });
	});

	test("is a function that explains the format where the profile says so, under any name for its input", async () => {
		const models = [{ id: "openai-codex/gpt-6-sol", tools: { applyPatch: "function" } }];
		await using box = await sandbox({
			agentFiles: { "extensions/pi-codex-minimal-tools/models.json": { version: 1, models } },
		});
		const pi = await box.rpc();
		for (const name of ["input", "patch", "patchText"]) await pi.tool("apply_patch", { [name]: add(name) });
		expect(tree(box.cwd)).toEqual({ input: "1\n", patch: "1\n", patchText: "1\n" });
		expect(declared(box)).toMatchObject({ type: "function", description: expect.stringContaining("*** Move to:") });
		expect(await pi.tool("apply_patch", { diff: add("x") })).toStartWith("failed to parse function arguments: `input`");
	});
});

test("a patch run in the shell honours the working directory and can be undone", async () => {
	await using box = await sandbox({ files: { "sub/a": "1\n" } });
	const pi = await box.rpc();
	const cmd = `apply_patch <<'EOF'\n${update("a", "-1", "+$HOME")}\nEOF`;
	expect(await pi.tool("exec_command", { cmd, workdir: "sub" })).toContain("Success.");
	expect(tree(box.cwd)).toEqual({ "sub/a": "$HOME\n" });
	await pi.command("/codex undo yes");
	expect(tree(box.cwd)).toEqual({ "sub/a": "1\n" });
});

describe("scripts", () => {
	const attempt = `await tools.apply_patch({input: "nonsense"}).then(() => "resolved", () => "rejected")`;

	test("Pi's codemode gets {summary, files}, a rejection on failure, and no view_image", async () => {
		await using box = await sandbox();
		const pi = await box.rpc(["--tools", "+codemode"]);
		const code = `text(JSON.stringify([await tools.apply_patch({input: ${JSON.stringify(add("a"))}}), ${attempt}, ALL_TOOLS.some((tool) => tool.name === "view_image")]))`;
		expect(await pi.tool("codemode", code)).toContain(JSON.stringify([added("a"), "rejected", false]));
	});

	test("our cells reach apply_patch, view_image and the deferred tools", async () => {
		const picture = png(40, 30);
		await using box = await sandbox({ settings: { executionMode: "code" }, files: { "p.png": picture } });
		box.backend.routes.set("POST /backend-api/codex/alpha/search", () => Response.json({ output: "found it" }));
		box.backend.routes.set("POST /backend-api/codex/images/generations", () =>
			Response.json({ data: [{ b64_json: picture.toString("base64") }] }),
		);
		const pi = await box.rpc();
		expect(await pi.tool("exec", `text(await tools.apply_patch(${JSON.stringify(add("a"))}))`)).toContain(
			JSON.stringify(added("a")),
		);
		expect(await pi.tool("exec", `text(await tools.web_search({search_query: [{q: "x"}]}))`)).toContain("found it");
		for (const code of [
			`image(await tools.view_image({path: "p.png"}))`,
			`generatedImage(await tools.image_generation({prompt: "x"}))`,
		]) {
			const { output } = await pi.toolOutput("exec", code);
			expect(await measure(output.find((part) => part.image_url).image_url)).toBe("png 40x30");
		}
		expect(JSON.stringify([declaredTools(box.last), messages(box.last, "developer")])).toContain("web_search");
	});
});

test("another extension's display gets an entry for each call, in either load order", async () => {
	const display = `import { registerApplyPatchDisplay } from ${JSON.stringify(join(ROOT, "src/api/apply-patch-display.ts"))};
export default (pi) => {
	const registration = registerApplyPatchDisplay(pi, { customType: "their-diff", render: () => undefined });
	pi.registerCommand("leave", { handler: async (_, ctx) => {
		const before = registration.available;
		registration.dispose();
		ctx.ui.notify(before + " " + registration.available);
	} });
};`;
	for (const extensions of [(ours) => [ours, "display.ts"], (ours) => ["display.ts", ours]]) {
		await using box = await sandbox({ files: { "display.ts": display }, extensions });
		const pi = await box.rpc(["--tools", "+codemode"]);
		const content = await pi.tool("apply_patch", add("a"));
		const error = await pi.tool("apply_patch", "nonsense");
		await pi.tool("codemode", `await tools.apply_patch({input: ${JSON.stringify(add("b"))}})`);
		expect(await pi.command("/leave")).toBe("true false");
		await pi.tool("apply_patch", add("c"));
		const { entries } = await pi.send("get_entries");
		expect(entries.filter(({ customType }) => customType === "their-diff").map(({ data }) => data)).toMatchObject([
			{
				input: add("a"),
				content,
				isError: false,
				source: "direct",
				details: { status: "success", result: { createdFiles: ["a"] } },
			},
			{ input: "nonsense", error, isError: true, source: "direct" },
			{ input: add("b"), isError: false, source: "nested" },
		]);
	}
});

test("the root exports report a rollback, and mark another tool's partial patch as an error", async () => {
	const embedder = `import * as root from ${JSON.stringify(join(ROOT, "src/api/index.ts"))};
export default (pi) => {
	const tool = root.createApplyPatchTool();
	const partial = { content: [], details: { status: "partial_failure", result: {} } };
	pi.registerTool({ ...tool, execute: async (...args) => (args[1].input === "partial" ? partial : tool.execute(...args)) });
	root.registerApplyPatchResultEvent(pi);
};`;
	await using box = await sandbox({ files: { "embedder.ts": embedder, a: "2\n" }, extensions: () => ["embedder.ts"] });
	const step = { op: "write", path: join(box.cwd, "a"), ...rewriteOf(Buffer.from("1\n"), Buffer.from("2\n")) };
	box.writeAgent({ "pi-codex/patches/pending/1-abc.1": Buffer.concat([...encodeRecord([step]), STEP_STARTED]) });
	const pi = await box.rpc();
	for (const input of [update("a", "-1", "+3"), "partial"]) await pi.tool("apply_patch", { input });
	expect(box.read("a")).toBe("3\n");
	expect((await pi.event((event) => event.method === "notify", 0)).message).toContain("was rolled back");
	expect(pi.events.filter(({ type }) => type === "tool_execution_end").map(({ isError }) => isError)).toEqual([
		false,
		true,
	]);
});

test("patches, undo, images and search work on the oldest supported Pi", async () => {
	await using box = await sandbox({ piCli: await piRelease("0.99.1"), files: { "p.png": png(2400, 100) } });
	box.backend.routes.set("POST /backend-api/codex/alpha/search", () => Response.json({ output: "found it" }));
	const pi = await box.rpc();
	box.backend.reply(
		call("apply_patch", add("a")),
		call("view_image", { path: "p.png", detail: "original" }),
		call("tool_search", { query: "web search" }),
		call("web_search", { search_query: [{ q: "x" }] }),
	);
	await pi.prompt("go");
	const [patched, viewed, , searched] = toolOutputs(box.last);
	expect([textOf(patched), await measure(viewed.output[0].image_url), textOf(searched)]).toEqual([
		expect.stringContaining("A a\n"),
		"png 2400x100",
		"found it",
	]);
	expect(await pi.command("/codex undo yes")).toContain("a (removed)");
});
