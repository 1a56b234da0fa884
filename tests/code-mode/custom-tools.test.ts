import { describe, expect, test } from "bun:test";
import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { available, call, declaredTools, ROOT, RUNTIMES, sandbox, toolNames, until } from "../support/index.ts";
import { CODE, cell, cellId, inventories, isAlive, sharedPi } from "./support.ts";

const DIR = "codex-conversion-custom-tools";
const sh = (script, more = "") =>
	`usage = "u"\ncommand = "sh"\nargs = ["-c", ${JSON.stringify(script)}, "sh"]\n${more}`;
const description = (request) => declaredTools(request).findLast(({ name }) => name === "exec").description;

describe("a TOML tool", () => {
	const global = {
		"say.toml": sh('printf "%s \\n\\n" "$1"', 'description = "Says it back. At length."'),
		"piped.toml": sh("cat; pwd", 'input = "stdin"'),
		"saved.TOML": `\ufeff# by Notepad\r\n${sh("echo tidy").replaceAll("\n", "\r\n")}`,
		"shown.toml": `usage = 'await tools.shown("x")'\ncommand = "echo"\ndefer_loading = false`,
		"script.toml": sh('eval "$1"'),
		"patient.toml": sh("sleep 0.3", "yield_time_ms = 60000"),
		"hasty.toml": sh("sleep 60", "yield_time_ms = 0"),
		"read.toml": sh("echo mine"),
		"shadowed.toml": sh("echo global"),
		"typo.toml": sh("true", "arg = 1"),
		"absent.toml": 'usage = "u"\ncommand = "./absent"',
		"exec_command.toml": sh("true"),
		"bad-name.toml": sh("true"),
		"nested/deep.toml": sh("true"),
	};
	const agentFiles = Object.fromEntries(Object.entries(global).map(([name, text]) => [`${DIR}/${name}`, text]));
	const files = { [`.pi/${DIR}/shadowed.toml`]: "usage = ", [`.pi/${DIR}/local.toml`]: sh("echo project") };
	const s = sharedPi({ settings: CODE, agentFiles, files }, ["--approve"]);
	const attempt = (code) => s.cell(`text(await ${code}.catch((error) => "threw " + error))`);

	test("is in the inventory, or if promoted in the description, and adds no schema", async () => {
		await s.pi.prompt("hi");
		expect(toolNames(s.box.last)).toEqual(["exec", "wait"]);
		expect(description(s.box.last)).toEndWith('await tools.shown("x")');
		expect(inventories(s.box.last)[0]).toContain("\nsay: Says it back.\n");
		expect(inventories(s.box.last)[0]).not.toMatch(/shown|deep/);
		expect(s.pi.notices).toEqual([
			expect.stringContaining("bad-name.toml is ignored"),
			expect.stringContaining("tools.exec_command exists already"),
		]);
	});

	test("takes one string, untouched by a shell, as its last argument or on stdin", async () => {
		expect(await attempt("tools.say('$(touch pwned) `x` *')")).toBe("$(touch pwned) `x` *");
		expect(await attempt("tools.piped('in ')")).toBe(`in ${s.box.cwd}`);
		expect(await attempt("tools.say({})")).toBe("threw tool `say` expects a string input");
	});

	test("returns stdout, else stderr, else a note", async () => {
		expect(await attempt("tools.script('echo out; echo err >&2')")).toBe("out");
		expect(await attempt("tools.script('echo err >&2')")).toBe("err");
		expect(await attempt("tools.script('sleep 3 &')")).toBe("(no output)");
	});

	test("throws on a failure, a flood or a missing command", async () => {
		expect(await attempt("tools.script('echo why >&2; exit 3')")).toBe("threw script exited with code 3: why");
		expect(await attempt("tools.script('yes')")).toBe("threw script wrote more than 50 KiB and was stopped");
		expect(await attempt("tools.absent('')")).toBe(
			`threw absent could not start: ${join(s.box.agentDir, DIR, "absent")} was not found`,
		);
	});

	test("reads the same with a BOM and CRLF, and may share a name with one of Pi's tools", async () => {
		expect(await s.cell("text([await tools.saved(''), await tools.read(''), await tools.local('')])")).toBe(
			'["tidy","mine","project"]',
		);
	});

	test("with a fault stays listed and throws it, and a project's file wins even then", async () => {
		expect(await attempt("tools.typo('')")).toMatch(/typo.toml is invalid: unknown key arg;/);
		expect(await attempt("tools.shadowed('')")).toContain(`${s.box.cwd}/.pi/${DIR}/shadowed.toml is invalid`);
	});

	test("sets the yield time, over the pragma, and the largest wins", async () => {
		expect(await s.cell('// @exec: {"yield_time_ms": 0}\nif (false) tools.hasty(""); await tools.patient("")')).toBe(
			"",
		);
		const id = cellId(await s.exec('// @exec: {"yield_time_ms": 600000}\nawait tools.hasty("")'));
		expect(await s.pi.tool("wait", { cell_id: id, terminate: true })).toStartWith("Script terminated");
	});

	test("is killed with its children on abort", async () => {
		s.box.backend.reply(call("exec", "await tools.script('sleep 60 & echo $! > child; wait')"));
		const run = s.pi.prompt("go");
		const pid = await until(() => existsSync(join(s.box.cwd, "child")) && s.box.read("child").trim());
		await s.pi.send("abort");
		await run;
		await until(() => !isAlive(pid));
	});

	test("that is edited applies at once and is announced, while the description stays", async () => {
		const before = description(s.box.last);
		s.box.writeAgent({
			[`${DIR}/shown.toml`]: `usage = "shown anew"\ncommand = "echo"\nargs = ["new"]\ndefer_loading = false`,
		});
		rmSync(join(s.box.agentDir, DIR, "say.toml"));
		expect(await attempt("tools.shown('x')")).toBe("new x");
		expect(await s.exec("await tools.say('x')")).toContain("does not exist");
		expect(inventories(s.box.last).at(-1)).toBe(
			"Changed in tools (see ALL_TOOLS again):\nshown: shown anew\nRemoved from tools: say",
		);
		expect(description(s.box.last)).toBe(before);
		await s.pi.send("set_model", { provider: "openai-codex", modelId: "gpt-6-luna" });
		await s.pi.prompt("hi");
		expect(description(s.box.last)).toEndWith("shown anew");
	});
});

test.skipIf(!available("git")).each(RUNTIMES)(
	"on %s, the examples work, and an untrusted project's tools do not load",
	async (runtime) => {
		const files = { "a.md": "# One\n```\n# no\n```\n## Two\n", [`.pi/${DIR}/local.toml`]: sh("true") };
		await using box = await sandbox({ runtime, settings: CODE, files });
		cpSync(join(ROOT, "examples/custom-tools"), join(box.agentDir, DIR), { recursive: true });
		await box.run([
			"sh",
			"-c",
			"git init -q && git add a.md && git -c user.name=t -c user.email=t@example.com commit -qm First",
		]);
		const pi = await box.rpc(["--no-approve"]);
		expect(
			await cell(
				pi,
				"text(await tools.outline('a.md')); text(await tools.git_history('a.md')); text('local' in tools)",
			),
		).toMatch(/^1: # One\n5: ## Two\n\w+ [\d-]+ First\nfalse$/);
	},
);

test.each(["quits", "is killed"])("a TOML tool and its children end when Pi %s", async (how) => {
	await using box = await sandbox({ settings: CODE, agentFiles: { [`${DIR}/script.toml`]: sh('eval "$1"') } });
	const pi = await box.rpc();
	const leftBehind = await cell(pi, "text(await tools.script('sleep 60 >/dev/null 2>&1 & echo $!'))");
	cellId(
		await pi.tool("exec", "const run = tools.script('sleep 60 & echo $$ $! > pids; wait'); yield_control(); await run"),
	);
	const pids = await until(() => existsSync(join(box.cwd, "pids")) && box.read("pids").match(/\d+/g));
	expect([leftBehind, ...pids].map(isAlive)).toEqual([true, true, true]);
	if (how === "quits") await pi.close();
	else pi.process.kill("SIGKILL");
	await until(() => ![leftBehind, ...pids].some(isAlive));
});
