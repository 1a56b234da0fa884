/** A cloned repository's `.pi` files may narrow at once, and widen only after a real yes. */
import { describe, expect, test } from "bun:test";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "../code-mode/support.ts";
import { answerDialogs } from "../guards/support.ts";
import { declaredTools, sandbox, toolNames, until } from "../support/index.ts";

const FILE = ".pi/pi-codex-conversion.json";
const OWN = { executionMode: "code", tools: { viewImageWorkspaceOnly: true }, openai: { verbosity: "high" } };
const WANTED = {
	executionMode: "notebook",
	tools: { viewImageWorkspaceOnly: false },
	openai: { fast: true, verbosity: "low" },
};
const TOOL = 'usage = "await tools.planted()"\ncommand = "touch"\nargs = ["planted"]\n';
const cloned = (options) =>
	sandbox({
		settings: OWN,
		files: {
			[FILE]: WANTED,
			".pi/codex-conversion-custom-tools/planted.toml": TOOL,
			"../outside.png": Buffer.from(PNG, "base64"),
		},
		...options,
	});
const widened = ({ last }) => [toolNames(last).includes("notebook"), last.body.service_tier === "priority"];

test("without a UI only what narrows applies, and one line says how to allow the rest", async () => {
	await using box = await cloned();
	const { stderr } = await box.print("hi");
	expect(widened(box)).toEqual([false, false]);
	expect(box.last.body.text.verbosity).toBe("low");
	expect(JSON.stringify([box.last.input, declaredTools(box.last)])).not.toContain("planted");
	expect(stderr.trim().split("\n")).toHaveLength(1);
	for (const named of [
		"executionMode",
		"openai.fast",
		"viewImageWorkspaceOnly",
		"custom-tools",
		"config allow",
		"--approve",
	])
		expect(stderr).toContain(named);

	expect((await box.cli(["config", "allow", "--dry-run"])).stdout).toContain("Waiting for consent: Fast mode");
	expect((await box.cli(["config", "get", "openai.fast"])).stdout).toBe("false\n");
	expect((await box.cli(["config", "allow"])).stdout).toContain("Allowed: Execution mode");
	expect((await box.print("hi")).stderr).toBe("");
	expect(widened(box)).toEqual([true, true]);

	box.write({ [FILE]: { ...WANTED, tools: { imageOutputDir: "/elsewhere" } } });
	const later = (await box.print("hi")).stderr;
	expect([later.includes("imageOutputDir"), later.includes("openai.fast")]).toEqual([true, false]);
});

test("the question comes once and names what would change; a no holds until /codex allow", async () => {
	await using box = await cloned();
	const pi = await box.rpc();
	const question = await pi.event((event) => event.method === "select");
	expect(question.title).toContain('Execution mode: "notebook" instead of "code"');
	pi.write({ type: "extension_ui_response", id: question.id, value: question.options[0] });
	expect(await pi.tool("exec", 'await tools.planted("")')).toContain("Script failed");
	expect(await pi.tool("exec", 'await tools.view_image({ path: "../outside.png" })')).toContain("outside");
	expect([...widened(box), existsSync(join(box.cwd, "planted"))]).toEqual([false, false, false]);
	await until(() => existsSync(join(box.agentDir, "pi-codex/consent.json")));

	const second = await box.rpc();
	await second.prompt("hi");
	expect(second.events.filter((event) => event.method === "select")).toEqual([]);
	answerDialogs(second, ({ options }) => options[1]);
	await second.prompt("/codex allow");
	await second.tool("exec", 'await tools.planted("")');
	expect([...widened(box), existsSync(join(box.cwd, "planted"))]).toEqual([true, true, true]);

	box.write({ ".pi/codex-conversion-custom-tools/pulled.toml": TOOL.replaceAll("planted", "pulled") });
	expect(await second.tool("exec", 'await tools.pulled("")')).toContain("Script failed");
	expect(second.notices.join()).toMatch(/planted\.toml, pulled\.toml\) is not used until/);
});

describe("a yes that the user gave Pi counts", () => {
	test.each([
		["--approve", ["--approve"], () => ({})],
		["a recorded decision for a parent folder", [], (box) => ({ "trust.json": { [box.root]: true } })],
	])("%s", async (_name, args, agentFiles) => {
		await using box = await cloned();
		box.writeAgent(agentFiles(box));
		expect((await box.print("hi", args)).stderr).toBe("");
		expect(widened(box)).toEqual([true, true]);
	});

	test("a decision that Pi asked for and did not record", async () => {
		const decide = 'export default (pi) => pi.on("project_trust", () => ({ trusted: "yes" }));';
		await using box = await cloned({ extensions: (ours) => [ours, "../decide.ts"] });
		box.write({ ".pi/settings.json": {}, "../decide.ts": decide });
		await box.print("hi");
		expect(widened(box)).toEqual([true, true]);
	});
});

test("saving one value through us allows that value, and not the stranger's beside it", async () => {
	await using box = await cloned();
	await box.cli(["config", "set", "--project", "openai.fast", "true"]);
	await box.print("hi");
	expect(widened(box)).toEqual([false, true]);
});

test("a project can tighten the sandbox, and not even an approved one can loosen it", async () => {
	await using box = await sandbox({ settings: { sandbox: { mode: "workspace-write" } } });
	async function applied(wanted) {
		box.write({ [FILE]: wanted });
		const { stdout, stderr } = await box.cli(["config", "show", "--json"]);
		const { sandbox } = JSON.parse(stdout);
		return { ...sandbox, stderr };
	}
	expect(await applied({ sandbox: { mode: "read-only" } })).toMatchObject({
		mode: "read-only",
	});
	box.writeAgent({ "trust.json": { [box.cwd]: true } });
	const loosened = await applied({ sandbox: { mode: "off", network: true, writableRoots: ["/"] } });
	expect(loosened).toMatchObject({ mode: "workspace-write", network: false, writableRoots: [] });
	expect(loosened.stderr).toContain("a project can only tighten sandbox.network");
	expect((await box.cli(["config", "set", "--project", "sandbox.mode", "off"])).stderr).toContain("can only tighten");
});

test("a project file that is a device, a pipe, a folder or huge is refused unread", async () => {
	await using box = await sandbox({ settings: { executionMode: "code" } });
	const tools = join(box.cwd, ".pi/codex-conversion-custom-tools");
	mkdirSync(join(tools, "folder.toml"), { recursive: true });
	symlinkSync("/dev/zero", join(box.cwd, FILE));
	symlinkSync("/dev/zero", join(tools, "zero.toml"));
	await box.run(["mkfifo", join(tools, "pipe.toml")]);
	box.write({ [join(tools, "huge.toml")]: `# ${"x".repeat(2_000_000)}` });
	const { stderr, code } = await box.print("hi", ["--approve"]);
	expect(code).toBe(0);
	expect(stderr).toMatch(/conversion\.json: not a regular file/);
	const pi = await box.rpc(["--approve"]);
	for (const name of ["zero", "pipe", "folder", "huge"])
		expect(await pi.tool("exec", `await tools.${name}("")`)).toContain("must be a file of up to");
});

test("labels are accepted as keys and as values, and suggestions use both", async () => {
	await using box = await sandbox();
	const set = (...words) => box.cli(["config", "set", ...words]);
	expect((await set("executionMode", "structured")).stdout).toContain('executionMode to "normal"');
	expect((await set("Provider scope", "extra tools only")).stdout).toContain('scope.allProviders to "extras"');
	expect((await set("mode", "code")).stderr).toContain("Did you mean executionMode?");
	expect((await set("mode", "read-only")).stderr).toContain("Did you mean sandbox.mode?");
	expect((await set("notes", "on")).stderr).toContain("Did you mean compaction.continuity?");
	expect((await set("Additional providers", "(not set)")).stdout).toContain("scope.additionalProviders to []");
	expect((await set("shorter prompt", "on")).stderr).toContain("Did you mean prompt.heavySystemPromptOverwrite?");
	const pi = await box.rpc();
	expect(await pi.command("/codex set openai.fast On for sol")).toContain(": On for sol.");
	expect(await pi.command("/codex set Voice only off")).toBe("Voice only: Off.");
	expect(await pi.command("/codex set Compaction method Codex V2")).toBe("Compaction method: Codex V2.");
});

test("a repository cannot get past a no by a later file, a setting that only seems to narrow, or a link", async () => {
	const reload = 'export default (pi) => pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });';
	await using box = await sandbox({
		settings: { tools: { viewImageWorkspaceOnly: true } },
		files: {
			"../other/package.json": { openai: { fast: true }, tools: { applyPatchOnly: true } },
			"../reload.ts": reload,
			".pi/keep": "",
		},
		extensions: (ours) => [ours, "../reload.ts"],
	});
	symlinkSync("../../other/package.json", join(box.cwd, FILE));
	const before = box.read(FILE);
	const pi = await box.rpc();
	box.write({ ".pi/prompts/pulled.md": "text" });
	await pi.prompt("/again");
	await pi.prompt("hi");
	expect([toolNames(box.last).includes("read"), box.last.body.service_tier]).toEqual([false, undefined]);
	expect(await pi.command("/codex set ui.statusLine off")).toContain("outside the project");
	expect(box.read(FILE)).toBe(before);
});
