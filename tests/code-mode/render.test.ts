import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { buildApi } from "../../scripts/build/api.ts";
import { call, KEYS, ROOT, sandbox, say } from "../support/index.ts";
import { CODE, cell, NOTEBOOK } from "./support.ts";

const SOURCE = `const listed = await tools.exec_command({ cmd: "printf 'from-%s' shell" });
await tools.apply_patch("*** Begin Patch\\n*** Add File: note.txt\\n+a new line\\n*** End Patch");
text("printed-" + listed.exit_code);`;

let turns = 0;
async function turn(box, tui, ...calls) {
	const answer = `answer ${++turns}.`;
	box.backend.reply(...calls, say(answer));
	await tui.submit(`question ${turns}.`);
	const screen = await tui.shows(answer);
	return screen.slice(screen.lastIndexOf(`question ${turns}.`), screen.lastIndexOf(answer));
}

async function set(tui, key, value) {
	await tui.submit(`/codex set ${key} ${value}`);
	await tui.shows(new RegExp(`: ${value === "true" ? "on" : value}\\.\\s*─`, "i"));
}

/** The example extension, installed beside the built package's subpaths. */
async function withExample(options) {
	const box = await sandbox({ extensions: (ours) => [ours, "checklist"], ...options });
	cpSync(join(ROOT, "examples/code-mode-extension"), join(box.cwd, "checklist"), { recursive: true });
	cpSync(join(ROOT, "package.json"), join(box.cwd, "node_modules/pi-codex/package.json"));
	await buildApi(join(box.cwd, "node_modules/pi-codex/dist"));
	return box;
}

test("the example extension works in cells", async () => {
	await using box = await withExample({ settings: CODE });
	const pi = await box.rpc();
	expect(await cell(pi, "text(await tools.checklist({ add: 'tests' }))")).toBe('["tests"]');
	expect(await pi.tool("exec", "await tools.exec_command({ cmd: 'echo git push' })")).toEndWith("Still open: tests");
	expect(await pi.command("/checklist")).toBe("The checklist is off. Cells have made 2 tool calls.");
	expect(await cell(pi, "text('checklist' in tools)")).toBe("false");
});

test("a cell is drawn as its calls, with more or less as the settings ask", async () => {
	await using box = await withExample({ settings: CODE });
	const tui = await box.tui([], { cols: 80, rows: 200 });
	const plain = await turn(box, tui, call("exec", `${SOURCE}\nawait tools.checklist({ add: "x" });`));
	expect(plain).toMatch(/• Ran printf.*\n +└ from-shell\n +• Added note.txt .*\n.*\+a new line\n +Checklist\n +1 open/);
	expect(plain).not.toMatch(/const listed|printed-0/);

	const failed = await turn(
		box,
		tui,
		call("exec", "await tools.exec_command({ cmd: 'true' }); throw '\\x1b]0;owned\\x07\\x1b[2Jbroke'"),
	);
	expect(failed).toMatch(/• Ran cell \(failed\)\n +└ broke/);
	expect(tui.raw).not.toContain("\x1b]0;owned");

	const missing = "*** Begin Patch\n*** Update File: note.txt\n-absent\n+x\n*** End Patch";
	const uncaught = await turn(box, tui, call("exec", `await tools.apply_patch(${JSON.stringify(missing)})`));
	expect(uncaught.match(/Failed to find|verification failed/g)).toEqual(["Failed to find"]);

	await set(tui, "ui.codeModeDetails", "true");
	expect(await turn(box, tui, call("exec", SOURCE))).toMatch(
		/• Ran cell\n +│ const listed[\s\S]*from-shell[\s\S]*└ printed-0/,
	);
	await set(tui, "ui.compactTools", "on");
	expect(await turn(box, tui, call("exec", SOURCE))).not.toMatch(/from-shell|printed-0/);
	await set(tui, "ui.compactTools", "minimal");
	expect((await turn(box, tui, call("exec", SOURCE))).match(/^ *[•│└].*/gm)).toHaveLength(2);

	tui.type(KEYS.ctrlO);
	await tui.shows(/question 1\.[\s\S]*const listed[\s\S]*printed-0[\s\S]*answer 1\./);
});

test("the session and its export hold only the output that a cell printed, and draw cells in any mode", async () => {
	const files = { ".env": "KEY=hush-1\n", "quoted.txt": 'say "shown"\n' };
	await using box = await sandbox({ settings: CODE, files });
	const first = await box.rpc();
	await cell(
		first,
		`await tools.exec_command({ cmd: "cat .env" });
		await tools.apply_patch("*** Begin Patch\\n*** Delete File: .env\\n*** End Patch");
		text(await tools.exec_command({ cmd: "tr a-z A-Z <quoted.txt" }))`,
	);
	const { sessionFile } = await first.send("get_state");
	await first.close();
	expect(box.read(sessionFile)).not.toContain("hush-1");

	box.writeAgent({ "pi-codex-conversion.json": { executionMode: "normal" } });
	const { path } = await (await box.rpc(["--continue"])).send("export_html", { outputPath: "out.html" });
	const data = /id="session-data"[^>]*>([^<]+)/.exec(box.read(path))[1];
	const exported = JSON.parse(Buffer.from(data, "base64").toString());
	expect(JSON.stringify(exported)).not.toContain("hush-1");
	expect(Object.values(exported.renderedTools)[0].resultHtmlCollapsed).toMatch(/Deleted.*SAY &quot;SHOWN/s);
});

test("calls show while they run, and notices expand", async () => {
	await using box = await sandbox({ settings: { ...NOTEBOOK, ui: { glyphStyle: "ascii" } } });
	const tui = await box.tui([], { cols: 80, rows: 100 });
	box.backend.reply(
		call(
			"exec",
			"await tools.exec_command({ cmd: 'echo so-$((1+1))-far; until [ -e go ]; do sleep 0.02; done', yield_time_ms: 30000 })",
		),
		call("notebook", { action: "list", query: "x*" }),
	);
	await tui.submit("go on");
	expect(await tui.shows("so-2-far")).toMatch(/\* Running cell.*\n +\| await tools.exec_command[\s\S]*\* Running echo/);
	box.write({ go: "" });
	const done = await tui.shows("Profiles: none");
	expect(done).toMatch(/^ Status Notebook: 0 bindings/m);
	expect(done).toContain("* Notebook list x*");
	expect(done).toMatch(/^ Tools Cells can call .*image_generation/m);

	const hidden = `await tools.exec_command({ cmd: "true" }); ${" ".repeat(90)}await Bun.$\`rm -f keep.txt\``;
	expect(await turn(box, tui, call("exec", hidden))).toContain("keep.txt");

	const underOtherName = call("exec", { input: `${hidden}; "also.txt"` });
	expect(await turn(box, tui, underOtherName)).toContain("also.txt");

	const slow = "yield_control(); while (!(await Bun.file('again').exists())) await Bun.sleep(20); tools.nope()";
	box.backend.reply(call("exec", slow), call("wait", { cell_id: "4", yield_time_ms: 60_000 }));
	await tui.submit("wait for it");
	const waiting = await tui.shows(/\* Waiting for cell 4 yield_control.* \(\d+s of up to 1m 0s\)/);
	expect(waiting).toMatch(/^.*1 .*cell.*\n.*4 .*yield_control/m);
	box.write({ again: "" });
	await tui.shows("tools.nope is not a function");
	tui.type(KEYS.ctrlO);
	expect(await tui.shows(/^ Tools *\n Cells can call/m)).not.toMatch(/ALL_TOOLS|Wall time/);
});
