import { describe, expect, test } from "bun:test";
import { readdirSync, statSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { findDenoState } from "../../src/notebook/paths.ts";
import { cell, NOTEBOOK, sharedPi, statuses } from "../code-mode/support.ts";
import { sandbox, until } from "../support/index.ts";

const manage = (pi, action, more) => pi.tool("notebook", { action, ...more });
const DENO = "cache/pi-codex-conversion/notebook-mode";

describe("the notebook tool", () => {
	const s = sharedPi({ settings: NOTEBOOK, agentFiles: { [`${DENO}/projects/a/project.json`]: "deno" } }, [
		"--approve",
	]);
	const notebook = (action, more) => manage(s.pi, action, more);
	const names = async () => (await notebook("status")).match(/^\w+(?=: )/gm).slice(1);

	test("shows bindings without their values", async () => {
		await s.cell(
			"const tmp1 = 'secret', tmp2 = new Set([1]), keep = { description: 'Worth it' }; globalThis.shared = 1; const job = Promise.resolve()",
		);
		expect(await notebook("status")).toBe(
			"Notebook: 5 bindings.\njob: Promise\nkeep: Object - Worth it\nshared: number [project]\ntmp1: string(6)\ntmp2: Set(1)",
		);
		expect(await s.pi.tool("notebook", { input: '{"action":"status","query":"tmp?"}' })).toStartWith(
			"Notebook: 2 bindings matching tmp?.",
		);
		expect(await notebook("status", { query: "", name: "", names: [""], hook: "" })).toStartWith(
			"Notebook: 5 bindings.",
		);
		expect(await notebook("diagnostics")).toMatch(/of 4096 MiB in use[\s\S]*Would be lost on restart: job /);
		expect(await notebook("checkpoint")).toStartWith("Saved 4 bindings. Skipped: job");
	});

	test("lets a cell look, but not change", async () => {
		expect(await s.cell("text(await tools.notebook({ action: 'list' }))")).toEndWith("Profiles: none");
		expect(await s.exec("await tools.notebook({ action: 'reset' })")).toContain("Call the notebook tool itself");
	});

	test("refuses bad requests whole", async () => {
		expect(await notebook("release", { names: ["tmp1", "nope", "text"] })).toBe(
			"There is no binding nope, text. Nothing was changed.",
		);
		expect(await notebook("pin", { names: ["keep", "job"] })).toStartWith("Nothing was pinned");
		expect(await notebook("pin", { names: ["keep"], hook: "startup" })).toStartWith("Only a function can be a hook");
		expect(await notebook("prune")).toBe("prune needs query.");
		expect(await notebook("save", { name: "../out" })).toStartWith("A profile's name has");
		expect(await notebook("load", { name: "none" })).toBe("There is no profile none.");
	});

	test("saves a profile, which loads only without a clash", async () => {
		expect(await notebook("save", { name: "base" })).toStartWith("Saved 4 bindings as profile base. Skipped: job");
		expect(await notebook("list", { query: "ba*" })).toEndWith("Profiles: base");
		await notebook("release", { names: ["tmp1"] });
		expect(await notebook("load", { name: "base" })).toMatch(/not loaded: release .*keep/);
		expect(await names()).not.toContain("tmp1");
		await notebook("prune", { query: "*" });
		expect(await notebook("load", { name: "base" })).toStartWith("Loaded profile base");
		expect(await s.cell("text(tmp1)")).toBe("secret");
	});

	test("has pins resist release, prune and reset, which keeps the project's state", async () => {
		await s.cell("globalThis.shared = 2");
		expect(await notebook("pin", { names: ["keep"] })).toContain("keep: Object [project, pinned]");
		expect(await notebook("release", { names: ["keep", "tmp2"] })).toBe("Released tmp2. Kept, because pinned: keep.");
		await notebook("prune", { query: "k*" });
		await notebook("reset");
		expect(await names()).toEqual(["keep", "shared"]);
		await notebook("unpin", { names: ["keep"] });
		await notebook("prune", { query: "*" });
		expect(await notebook("restart")).toEndWith("Notebook: 0 bindings.");
	});

	test("keeps the project's data when the class of an object inside it goes with the session", async () => {
		await s.cell("class Row { n = 1 } globalThis.table = { rows: [new Row()], bytes: Buffer.from('hi') }");
		expect(await notebook("reset")).toContain("Restored with plain objects in place of instances: table (Row)\n");
		expect(await s.cell("text([table.rows, `${table.bytes}`]); delete globalThis.table")).toBe('[[{"n":1}],"hi"]');
	});

	test("keeps small values in the manifest, without a file each", async () => {
		await s.cell("for (let n = 0; n < 500; n++) globalThis['many' + n] = { n }");
		await notebook("restart");
		expect(await s.cell("text(many499)")).toBe('{"n":499}');
		const projects = join(s.box.agentDir, "pi-codex/notebook/projects");
		expect(readdirSync(join(projects, readdirSync(projects)[0]))).toEqual(["manifest.json"]);
		await notebook("prune", { query: "many*" });
	});

	test("runs tool_result hooks in name order, on their own copies, before the caller goes on", async () => {
		await s.cell(`globalThis.log = [];
			function b(e) { log.push(["b", e.type, e.toolName, e.input.cmd, e.status, e.result?.output ?? e.error]) }
			async function a(e) { await tools.exec_command({ cmd: "true" }); log.push("a"); e.input.cmd = "x"; if (e.result) e.result.output = "x"; else throw new Error("oops") }`);
		await notebook("pin", { names: ["b", "a"], hook: "tool_result" });
		await notebook("pin", { names: ["a"] });
		await notebook("restart");
		const run =
			"const input = { cmd: 'echo hi' }; const call = tools.exec_command(input); input.cmd = 'late'; text((await call).output.trim()); text(log.splice(0))";
		expect(await s.cell(run)).toBe('hi\n["a",["b","tool_result","exec_command","echo hi","success","hi\\n"]]');
		const failed = await s.cell(
			"text(await tools.write_stdin({ session_id: 7 }).catch(() => 'rejected')); text(log.splice(0)[1][4])",
		);
		expect(failed).toBe("rejected\nerror\nThe hook a failed: Error: oops");
		await notebook("pin", { names: ["a"], hook: false });
		await notebook("unpin", { names: ["b"] });
		expect(await s.cell(run)).toBe("hi\n[]");
	});

	test("runs a startup hook once in each new kernel, after restoring, without tools", async () => {
		await s.cell(`const base = 41; async function boot(event) {
			globalThis.booted = [event.type, base + 1, await tools.exec_command({ cmd: "true" }).catch(() => "no tools")];
			(await import("node:fs")).appendFileSync("boots", "x") }`);
		await notebook("pin", { names: ["boot"], hook: "startup" });
		expect(await s.cell("text(typeof booted)")).toBe("undefined");
		await notebook("restart");
		expect(await s.cell("text(booted)")).toBe('["startup",42,"no tools"]');
		await s.cell("1");
		expect(s.box.read("boots")).toBe("x");
	});

	test.each(["throw new Error('no database')", "process.exit(3)"])(
		"blocks cells after a startup hook fails, until it is unpinned: %s",
		async (body) => {
			await s.cell(`function boot() { ${body} }`);
			await notebook("pin", { names: ["boot"], hook: "startup" });
			expect(await notebook("restart")).toContain("The startup hook boot failed");
			expect(await s.exec("text(1)")).toMatch(/^Script failed[\s\S]*boot failed: .*(no database|code 3)/);
			await notebook("unpin", { names: ["boot"] });
			expect(await s.cell("text(base)")).toBe("41");
		},
	);

	test("gives a fork the session's bindings, and a new session only the project's and the configured profile", async () => {
		await s.pi.send("clone");
		expect(await s.cell("text(base)")).toBe("41");
		await s.pi.command("/codex set notebook.profile base");
		await s.pi.send("new_session");
		expect(await s.cell("text([typeof base, typeof log, tmp1])")).toBe('["undefined","object","secret"]');
		expect(statuses(s.box.last)[0]).toContain("tmp1: string(6)");
		expect(await notebook("restart")).not.toContain("profile");
	});

	test("sets damaged state aside, keeps its own private, and leaves Deno's alone", async () => {
		const root = join(s.box.agentDir, "pi-codex/notebook");
		const modes = readdirSync(root, { recursive: true }).map((path) => statSync(join(root, path)).mode & 0o077);
		expect(new Set(modes)).toEqual(new Set([0]));
		const [project] = readdirSync(join(root, "projects"));
		s.box.write({ [join(root, "projects", project, "manifest.json")]: "{ torn" });
		expect(await notebook("restart")).toMatch(/damaged .*moved to .*damaged-\d/);
		expect(findDenoState(s.box.agentDir)).toBe(join(s.box.agentDir, DENO));
		expect(s.box.read(join(s.box.agentDir, DENO, "projects/a/project.json"))).toBe("deno");
		expect(findDenoState(s.box.cwd)).toBeUndefined();
	});
});

test("when state cannot be written, cells still run, and a restart names what it loses", async () => {
	await using box = await sandbox({ settings: NOTEBOOK, agentFiles: { "pi-codex/notebook": "not a folder" } });
	const pi = await box.rpc();
	await cell(pi, "const a = 1");
	expect(await cell(pi, "text(a)")).toStartWith("1\nThe last checkpoint failed: ENOTDIR");
	expect(await manage(pi, "restart")).toContain("The latest changes to a, if any, were not saved.");
});

test("past 2 GiB, sessions that were unused for a week lose their values, and a resume names them", async () => {
	await using box = await sandbox({ settings: NOTEBOOK });
	const root = join(box.agentDir, "pi-codex/notebook/sessions");
	const pi = await box.rpc();
	await cell(pi, "const old = 'x'.repeat(2 << 20)");
	const { sessionFile } = await pi.send("get_state");
	await pi.send("new_session");
	const [dir] = readdirSync(root);
	for (const file of readdirSync(join(root, dir))) utimesSync(join(root, dir, file), 1, 1);
	box.write({ "recent/sparse": "" }, root);
	truncateSync(join(root, "recent/sparse"), 2 ** 31);
	await cell(pi, "1");
	await until(() => readdirSync(join(root, dir)).length === 1);
	expect(readdirSync(join(root, "recent"))).toEqual(["sparse"]);
	await pi.send("switch_session", { sessionPath: sessionFile });
	expect(await cell(pi, "text(typeof old)")).toBe("undefined");
	expect(statuses(box.last).at(-1)).toStartWith("Lost: old (unused for 7 days");
});

test("two Pi processes in one project lose nothing, and an untrusted one sees none of it", async () => {
	await using box = await sandbox({ settings: NOTEBOOK, files: { ".git/HEAD": "", ".pi/settings.json": {} } });
	const [one, two] = await Promise.all([box.rpc(["--approve"]), box.rpc(["--approve"])]);
	const run = async (pi, code) => `${await cell(pi, code)}${await manage(pi, "checkpoint")}`;
	await run(one, "globalThis.stable = { n: 1 }; globalThis.doomed = 1; globalThis.both = 'start'");
	await run(two, "const mine = 'session'");
	await run(one, "stable.n = 2; globalThis.fromOne = 1; both = 'one'; doomed = 2; globalThis.mine = 'project'");
	expect(await run(two, "globalThis.fromTwo = 2; both = 'two'; delete globalThis.doomed")).toContain(
		"Another session also changed both",
	);
	expect(await cell(two, "text(typeof fromOne)")).toBe("undefined");
	expect(await manage(two, "restart")).toContain("The project has a newer mine");
	const conflicts = "Object.keys(globalThis).filter((n) => n.includes('_conflict_')).sort().map((n) => globalThis[n])";
	expect(await cell(two, `text([stable.n, fromOne, fromTwo, doomed, both, mine, ${conflicts}])`)).toBe(
		'[2,1,2,2,"two","project",["one","session"]]',
	);

	await run(two, "const stable = 'shadow'; function boot() { require('node:fs').writeFileSync('booted', '') }");
	await manage(one, "restart");
	expect(await cell(one, "text(stable)")).toBe('{"n":2}');
	await manage(two, "pin", { names: ["boot"], hook: "startup" });

	const stranger = await box.rpc(["--no-approve"]);
	expect(await cell(stranger, "text(typeof fromOne); globalThis.planted = () => {}")).toBe("undefined");
	expect(await manage(stranger, "pin", { names: ["planted"], hook: "startup" })).toBe("Hooks need a trusted folder.");
	expect(await manage(stranger, "restart")).toEndWith("Notebook: 1 binding.\nplanted: function");
	expect(readdirSync(box.cwd)).not.toContain("booted");
	expect(await manage(one, "restart")).not.toContain("planted");
	expect(readdirSync(box.cwd)).toContain("booted");
});
