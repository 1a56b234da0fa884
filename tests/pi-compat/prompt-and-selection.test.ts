import { expect, test } from "bun:test";
import { hasToolAllowlist } from "../../extension/pi-compat/tool-allowlist.ts";
import { messages, sandbox } from "../support/index.ts";

const heavy = { prompt: { heavySystemPromptOverwrite: true } };
const later = (body) => ({
	settings: heavy,
	files: {
		"../later.ts": `export default (pi) => pi.on("before_agent_start", ({ systemPromptOptions: options }) => { ${body} });`,
	},
	extensions: (ours) => [ours, "../later.ts"],
});

test("Pi reads prompt sections after the last hook", async () => {
	await using box = await sandbox(later('options.promptGuidelines.push("Late rule.");'));
	expect((await box.print("hi")).stderr).toBe("");
	expect(messages(box.last, "developer")[0]).toContain("- Late rule.");
});

test("sections that were copied early still hold our rules, and the user learns what is missing", async () => {
	await using box = await sandbox(
		later('options.sections = { ...options.sections }; options.promptGuidelines.push("Late rule.");'),
	);
	expect((await box.print("hi")).stderr).toContain("the prompt lacks the tool guidelines");
	expect(messages(box.last, "developer")[0]).toContain("Never discard changes");
});

test.each([
	[["--tools", "exec_command,write_stdin,apply_patch"], true],
	[["--exclude-tools", "view_image"], false],
	[["--exclude-tools", "grep"], false],
])("the tools that Pi registers under %j show whether there is an allowlist: %p", async (args, expected) => {
	const list =
		'export default (pi) => pi.on("session_start", () => console.error(pi.getAllTools().map(({ name }) => name).join()));';
	await using box = await sandbox({ files: { "../list.ts": list }, extensions: (ours) => ["../list.ts", ours] });
	const [registered] = (await box.print("hi", args)).stderr.split("\n");
	expect(hasToolAllowlist(registered.split(","), ["exec_command", "apply_patch", "view_image"])).toBe(expected);
});

test.each([
	["is withheld", "options.sections", false],
	["shows, with a warning, if it was copied early", "{ ...options.sections }", true],
])("in Code Mode, a section that a later hook writes about Pi's own discovery %s", async (_name, sections, shows) => {
	// Without a server, Pi's own hook would delete the section again.
	const options = later(`options.sections = new Proxy(${sections}, { deleteProperty: () => true });
		options.sections.mcp_servers = "Use tool_search.";`);
	await using box = await sandbox({ ...options, settings: { executionMode: "code" } });
	const { stderr } = await box.print("hi");
	expect(stderr.includes("reaches only from a cell")).toBe(shows);
	expect(JSON.stringify(box.last.body).includes("Use tool_search.")).toBe(shows);
});
