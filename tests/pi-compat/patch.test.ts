/** What patches and rewind assume of Pi: see screen-only-rows.ts and session-handover.ts in extension/pi-compat. */
import { expect, test } from "bun:test";
import { join } from "node:path";
import { patchOf, tree } from "../patch/tree.ts";
import { answering, patch, run } from "../rewind/support.ts";
import { call, sandbox, say } from "../support/index.ts";

const TUI_MODES = ["fullscreen", "regular"];

test.each(TUI_MODES)(
	"text that the model never saw is drawn in %s mode, but never saved or exported",
	async (tuiMode) => {
		await using box = await sandbox({
			piSettings: { tuiMode },
			files: { ".env": "KEY=hunter1\n", config: "TOKEN=hunter2\n", other: "hunter3\n" },
		});
		const tui = await box.tui([], { cols: 80, rows: 80 });
		box.backend.reply(
			call("apply_patch", patchOf("*** Delete File: .env", "*** Add File: config", "+fresh")),
			say("ok"),
		);
		await tui.submit("please edit");
		await tui.shows("2 files changed");
		await tui.shows(/-KEY=hunter1.*-TOKEN=hunter2/s);
		box.backend.reply(
			call("exec_command", { cmd: `apply_patch <<'E'\n${patchOf("*** Delete File: other")}\nE` }),
			say("gone"),
		);
		await tui.submit("and the other");
		await tui.shows("-hunter3");
		await tui.shows("1 file changed");
		await tui.submit(`/export ${box.tmp}/out.html`);
		await tui.shows("exported");
		const html = box.read(`${box.tmp}/out.html`);
		const exported = Buffer.from(/id="session-data"[^>]*>([^<]+)/.exec(html)[1], "base64").toString();
		expect(exported).toContain("changed line");
		expect(html + exported + JSON.stringify(tree(join(box.agentDir, "sessions")))).not.toContain("hunter");
		expect(tui.raw).not.toContain("On this Pi");

		await tui.close();
		const resumed = await box.tui(["--continue"], { cols: 80, rows: 80 });
		await resumed.shows(/-KEY=hunter1.*-hunter3/s);
	},
);

test("a row that cannot be found on screen leaves that text out, and the user is told", async () => {
	const hideComponents = `export default (pi) => pi.on("session_start", (_event, { ui }) => ui.setWidget("hide", (tui) => {
		const inClosure = (child) => ({ render: (width) => child.render(width), invalidate: () => child.invalidate() });
		tui.children.splice(0, Infinity, ...tui.children.map(inClosure));
		return { render: () => [], invalidate() {} };
	}));`;
	await using box = await sandbox({
		piSettings: { tuiMode: "regular" },
		files: { ".env": "KEY=hunter1\n", "../hide.ts": hideComponents },
		extensions: (ours) => [ours, "../hide.ts"],
	});
	const tui = await box.tui([], { cols: 140, rows: 80 });
	box.backend.reply(call("apply_patch", patchOf("*** Delete File: .env")), say("ok"));
	await tui.submit("please edit");
	await tui.shows("leaves out the lines of deleted and replaced files");
	await tui.shows("1 changed line");
	expect(tui.raw).not.toContain("hunter");
});

test("a fork of an unsaved session is handed the entries and the undo folder of the old one", async () => {
	await using box = await sandbox({ files: { a: "1\n" } });
	const pi = await box.rpc(["--no-session"]);
	await run(box, pi, patch("*** Delete File: a"));
	const { entries } = await pi.send("get_entries");
	const entryId = entries.find(({ message }) => message?.role === "user").id;
	await answering(pi, true, () => pi.send("fork", { entryId }));
	expect(tree(box.cwd)).toEqual({ a: "1\n" });
});
