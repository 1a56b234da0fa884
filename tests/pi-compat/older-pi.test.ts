/** Pi 0.84.4, embedded under Bun as Piclaw 2.15 embeds it. */
import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../package.json";
import { OLDEST_PI, OLDEST_PI_FOR_CORE_TOOLS } from "../../src/common/version.ts";
import { HAS_SANDBOX } from "../sandbox/support.ts";
import { declaredTools, messages, piRelease, release, sandbox, toolNames } from "../support/index.ts";
import { png } from "../view-image/images.ts";

const OURS = ["apply_patch", "exec_command", "view_image", "write_stdin"];
const MODEL = "openai-codex/gpt-5.6-sol";
const addFile = (name) => `*** Begin Patch\n*** Add File: ${name}\n+text\n*** End Patch`;

async function piclaw(options = {}) {
	const env = { EMBEDDED_PI: await release("@earendil-works/pi-coding-agent", OLDEST_PI_FOR_CORE_TOOLS) };
	return sandbox({ runtime: "bun", piCli: join(import.meta.dir, "piclaw.mjs"), model: MODEL, env, ...options });
}

/** This Pi does not tell an RPC client that a command has started no run. */
async function command(pi, message) {
	const before = pi.notices.length;
	await pi.send("prompt", { message });
	return pi.notices.slice(before).join("\n");
}

const toolsOf = (box) => toolNames(box.last).toSorted();
const errorsOf = (pi) => pi.events.filter(({ type }) => type === "extension_error");

test("the manifest tells Piclaw that this is an add-on", () => {
	expect(manifest.piclaw).toEqual({ type: "extension", compatibleVersions: ">=2.15.0" });
});

test("Piclaw gets the four tools, the prompt, search and images on Pi's own transport", async () => {
	await using box = await piclaw({
		piSettings: { shellCommandPrefix: "export GREETING=hello" },
		files: { "AGENTS.md": "Project rule 7.", "p.png": png(40, 30) },
		agentFiles: { "skills/tides/SKILL.md": "---\nname: tides\ndescription: Reads tide tables\n---\n" },
	});
	box.backend.routes.set("POST /backend-api/codex/alpha/search", () => Response.json({ output: "High water" }));
	box.backend.routes.set("POST /backend-api/codex/images/generations", () =>
		Response.json({ data: [{ b64_json: png(8, 8).toString("base64") }] }),
	);
	const pi = await box.rpc();
	await command(pi, "/old-card");
	await pi.prompt("hi");
	expect(toolsOf(box)).toEqual(["activate_tools", ...OURS]);
	expect(JSON.stringify(box.last.input)).not.toContain("OLD CARD");
	expect(box.last.headers["x-codex-window-id"]).toBeUndefined();
	const [prompt] = messages(box.last, "developer");
	for (const part of ["Project rule 7.", "The host's own", "Reads tide tables", "The shell is", "- exec_command"])
		expect(prompt).toContain(part);
	expect(prompt).toContain("activate_tools can load web_search and image_generation");
	expect(prompt).not.toMatch(/^- (bash|read):|the read tool/m);

	expect(await pi.tool("exec_command", { cmd: "echo $GREETING" })).toEndWith("hello\n");
	expect(messages(box.last, "developer")[0]).toBe(prompt);
	const started = await pi.tool("exec_command", { cmd: 'read -r word; echo "got $word"', tty: true });
	const session_id = Number(/session ID (\d+)/.exec(started)[1]);
	expect(await pi.tool("write_stdin", { session_id, chars: "it\n", yield_time_ms: 20_000 })).toContain("got it");
	await pi.tool("apply_patch", addFile("new.txt"));
	expect(box.read("new.txt")).toBe("text\n");
	expect((await pi.toolOutput("view_image", { path: "p.png" })).output).toMatchObject([{ type: "input_image" }]);

	await pi.tool("activate_tools", { names: ["web_search", "image_generation"] });
	expect(await pi.tool("web_search", { search_query: [{ q: "tides" }] })).toBe("High water");
	expect(await pi.tool("image_generation", { prompt: "a dot" })).toContain("saved as");
	expect(existsSync(join(box.cwd, ".pi/openai-codex-images/latest.png"))).toBe(true);

	// An older model searches with the provider's own tool.
	await pi.send("set_model", { provider: "openai-codex", modelId: "gpt-5.5" });
	await pi.prompt("again");
	expect(box.last.body.tools).toContainEqual(expect.objectContaining({ type: "web_search" }));
	expect(declaredTools(box.last).filter(({ name }) => name === "web_search")).toEqual([]);

	await pi.send("set_model", { provider: "other", modelId: "plain" });
	await pi.prompt("and now");
	expect(toolsOf(box)).toEqual(["activate_tools", "bash", "edit", "read", "write"]);
	expect([errorsOf(pi), pi.stderr]).toEqual([[], ""]);
});

test("Copilot gets its headers, and newer features say which Pi they need", async () => {
	await using box = await piclaw({
		model: "github-copilot/gpt-5.6-sol",
		providers: (origin) => ({ "github-copilot": { baseUrl: `${origin}/copilot`, apiKey: "copilot-key" } }),
		settings: { executionMode: "notebook", compaction: { method: "v2" } },
	});
	const pi = await box.rpc();
	await pi.prompt("hi");
	expect(toolsOf(box)).toEqual(["activate_tools", ...OURS]);
	expect(box.last.headers).toMatchObject({ "editor-version": "vscode/1.136.0", "x-initiator": "user" });

	const needs = `needs Pi ${OLDEST_PI} or newer, and this is ${OLDEST_PI_FOR_CORE_TOOLS}`;
	expect(pi.notices.filter((text) => text.includes(needs)).join()).toMatch(/executionMode.*compaction\.method/);
	for (const line of ["/codex usage", "/codex voice", "/fast"]) expect(await command(pi, line)).toContain(needs);
	expect(await command(pi, "/codex status")).toContain("exec_command");
	expect(errorsOf(pi)).toEqual([]);
});

test("a setting that turns a newer feature off gets no warning", async () => {
	const openai = { fast: { "gpt-6": false } };
	await using box = await piclaw({ settings: { openai, usage: { resumeAfterLimit: "never" } } });
	const pi = await box.rpc();
	await pi.prompt("hi");
	expect(pi.notices).toEqual([]);
});

test("a guard for Pi's tools holds for ours, and a background command's end is reported", async () => {
	const guard = `export default (pi) => pi.on("tool_call", ({ toolName, input }) => {
		const subject = toolName === "bash" ? input.command : toolName === "write" ? input.path : "";
		return /forbidden/.test(subject) ? { block: true, reason: "the guard says no" } : undefined;
	});`;
	await using box = await piclaw({ agentFiles: { "extensions/guard.ts": guard } });
	const pi = await box.rpc();
	expect(await pi.tool("exec_command", { cmd: "touch forbidden" })).toContain("the guard says no");
	expect(await pi.tool("apply_patch", addFile("forbidden"))).toContain("the guard says no");
	const throughShell = `apply_patch <<'END'\n${addFile("other")}\nEND`;
	expect(await pi.tool("exec_command", { cmd: throughShell })).toContain("Call the apply_patch tool directly");
	expect(readdirSync(box.cwd)).toEqual([]);
	for (const tool of declaredTools(box.last)) expect(tool.strict ?? tool.type).toBeOneOf([false, "custom"]);

	const cmd = "until test -e go; do sleep 0.05; done; echo finished";
	expect(await pi.tool("exec_command", { cmd, yield_time_ms: 250 })).toContain("session ID");
	box.write({ go: "" });
	await pi.event(({ message }) => message?.role === "custom");
	await pi.prompt("and?");
	expect(JSON.stringify(box.last.input)).toContain("exited with code 0");
	expect(errorsOf(pi)).toEqual([]);
});

test.if(HAS_SANDBOX)("the sandbox confines a command, and a run and a patch can be undone", async () => {
	await using box = await piclaw({ settings: { sandbox: { mode: "workspace-write" } } });
	const pi = await box.rpc();
	expect(await pi.tool("exec_command", { cmd: "touch ~/outside" })).toContain("Read-only file system");
	expect(existsSync(join(box.home, "outside"))).toBe(false);

	await pi.tool("apply_patch", addFile("new.txt"));
	await pi.tool("exec_command", { cmd: "echo more >> new.txt" });
	expect(box.read("new.txt")).toBe("text\nmore\n");
	await command(pi, "/codex undo run yes");
	expect(box.read("new.txt")).toBe("text\n");
	await command(pi, "/codex undo yes");
	expect(existsSync(join(box.cwd, "new.txt"))).toBe(false);
	expect(errorsOf(pi)).toEqual([]);
});

test("a model that has no shell gains none, also after a reload", async () => {
	await using box = await piclaw({ piSettings: { defaultTools: ["read"] } });
	const pi = await box.rpc(["--active", ""]);
	for (const step of ["hi", "/again", "hi"]) {
		await (step === "hi" ? pi.prompt(step) : command(pi, step));
		expect(toolsOf(box)).toEqual(["activate_tools", "read"]);
	}
});

test("Pi's own CLI keeps our tools over a reload, and takes them by name", async () => {
	await using box = await sandbox({
		piCli: await piRelease(OLDEST_PI_FOR_CORE_TOOLS),
		model: MODEL,
		files: { "again.ts": 'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });' },
	});
	const pi = await box.rpc(["-e", "again.ts"]);
	await pi.prompt("hi");
	await command(pi, "/again");
	await pi.prompt("hi");
	expect(toolsOf(box)).toEqual(OURS);

	const named = ["apply_patch", "exec_command", "write_stdin"];
	await box.print("hi", ["--tools", named.join()]);
	expect(toolsOf(box)).toEqual(named);
});
