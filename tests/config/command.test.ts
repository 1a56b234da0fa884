import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, KEYS, sandbox, toolNames, until } from "../support/index.ts";

const FILE = "pi-codex-conversion.json";
const saved = (box) => JSON.parse(box.read(join(box.agentDir, FILE)));

describe("without a TUI", () => {
	test("/codex answers in text and changes settings", async () => {
		await using box = await sandbox({ settings: { mine: 1 } });
		const pi = await box.rpc();
		expect(await pi.command("/codex")).toMatch(
			/Execution mode: Structured \(executionMode\)[\s\S]*Settings scope: Global/,
		);
		expect(await pi.command("/codex about")).toMatch(/pi-codex \d.* on Pi \d/);
		expect(await pi.command("/codex tols")).toContain('no "tols". Did you mean tools?');
		expect(await pi.command("/codex scope local")).toContain('"local" is not a scope');
		expect(await pi.command("/codex set verbosty high")).toContain("Did you mean openai.verbosity?");
		expect(await pi.command("/codex set openai.verbosity loud")).toContain("one of low, medium, high");
		expect(await pi.command("/codex set openai.verbosity high")).toBe("Verbosity: High.");
		await pi.prompt("hi");
		expect(box.last.body.text.verbosity).toBe("high");
		expect(saved(box)).toEqual({ mine: 1, openai: { verbosity: "high" } });
		expect((await box.print("/codex openai")).stderr).toContain("Verbosity: High");
	});

	test("a change during a run is saved at once and applies when it settles", async () => {
		await using box = await sandbox();
		const pi = await box.rpc();
		box.backend.reply(async () => {
			expect(await pi.command("/codex set voiceFeaturesOnly true")).toContain("when this run settles");
			expect(saved(box)).toEqual({ voiceFeaturesOnly: true });
			return call("exec_command", { cmd: "true" });
		});
		await pi.prompt("hi");
		expect(toolNames(box.last)).not.toContain("bash");
		await pi.prompt("again");
		expect(toolNames(box.last)).toContain("bash");
	});

	test("a change during a compaction applies to the next run", async () => {
		await using box = await sandbox();
		const pi = await box.rpc();
		await pi.prompt("hi");
		box.backend.reply(async () => {
			await pi.command("/codex set openai.verbosity high");
			return box.backend.fallback();
		});
		await pi.send("compact");
		await pi.prompt("again");
		expect(box.last.body.text.verbosity).toBe("high");
	});

	test("only a trusted project's file is read", async () => {
		await using box = await sandbox({ files: { [`.pi/${FILE}`]: { openai: { verbosity: "high" } } } });
		await box.print("hi", ["--approve"]);
		await box.print("hi", ["--no-approve"]);
		expect(box.backend.requests.map(({ body }) => body.text.verbosity)).toEqual(["high", "low"]);
	});

	test("a broken file is reported, Pi works, and nothing overwrites it", async () => {
		const broken = '{\n  "openai": { "fast" true }\n}';
		await using box = await sandbox({ agentFiles: { [FILE]: broken } });
		const pi = await box.rpc();
		await pi.prompt("hi");
		expect(pi.notices).toEqual([expect.stringContaining("line 2, column 22: colon expected")]);
		expect(toolNames(box.last)).toContain("exec_command");
		expect(await pi.command("/codex set openai.fast true")).toContain("line 2");
		expect(box.read(join(box.agentDir, FILE))).toBe(broken);
	});

	test("Edit config hands back text that cannot be saved", async () => {
		await using box = await sandbox({ settings: {} });
		const pi = await box.rpc();
		const done = pi.command("/codex edit");
		const answer = async (value) => {
			const dialog = await pi.event((event) => event.method === "editor" && !event.answered);
			dialog.answered = true;
			pi.write({ type: "extension_ui_response", id: dialog.id, value });
			return dialog;
		};
		await answer('{"openai": oops}');
		const retry = await answer('{"openai": {"verbosity": "medium"}}');
		expect(retry).toMatchObject({ title: expect.stringContaining("Not saved: line 1"), prefill: '{"openai": oops}' });
		await done;
		await pi.prompt("hi");
		expect(box.last.body.text.verbosity).toBe("medium");
	});
});

describe("the screen", () => {
	test("has eight tabs, saves each change, and hides controls without losing their values", async () => {
		await using box = await sandbox({ settings: { compaction: { method: "both" } } });
		const tui = await box.tui([], { cols: 80 });
		await tui.submit("/codex context");
		expect(await tui.shows("Preserved user messages")).toMatch(
			/General \[Context\] Tools +OpenAI +Display +Voice +Usage +About/,
		);
		tui.type(KEYS.enter);
		await tui.shows("History and notes storage");
		await tui.hides("Compaction method");
		expect(saved(box).compaction).toEqual({ method: "both", continuity: "notes" });

		for (const key of [KEYS.left, KEYS.down, KEYS.down, KEYS.down, KEYS.down, KEYS.enter]) tui.type(key);
		await tui.shows("Enter save");
		tui.type(`One, two${KEYS.enter}`);
		await tui.shows(/Additional providers +one, two/);
		expect(saved(box).scope).toEqual({ additionalProviders: ["one", "two"] });

		tui.type(KEYS.left);
		await tui.shows("MIT licence");
		tui.type(KEYS.escape);
		await tui.hides("[About]");
	});

	test("This project takes a snapshot, and going back confirms and keeps a backup", async () => {
		await using box = await sandbox({ settings: { openai: { verbosity: "high" } }, env: { PI_CODEX_FAST: "1" } });
		const tui = await box.tui(["--approve"]);
		await tui.shows("fast • high verbosity");
		await tui.submit("/codex");
		await tui.shows(/Settings scope +Global/);
		tui.type(KEYS.enter);
		await tui.shows(/Settings scope +This project/);
		tui.type(KEYS.down + KEYS.enter);
		await tui.shows("code mode");
		expect(JSON.parse(box.read(`.pi/${FILE}`))).toMatchObject({
			executionMode: "code",
			openai: { verbosity: "high", fast: false },
		});
		expect(saved(box)).toEqual({ openai: { verbosity: "high" } });

		tui.type(KEYS.up + KEYS.enter);
		await tui.shows("Go back to the global settings?");
		tui.type(KEYS.enter);
		await tui.shows(/Settings scope +Global/);
		await tui.hides("code mode");
		expect([FILE, `${FILE}.bak`].map((name) => existsSync(join(box.cwd, ".pi", name)))).toEqual([false, true]);
	});

	test("completes subcommands, and the status line follows its settings", async () => {
		await using box = await sandbox({ settings: { ui: { glyphStyle: "ascii" } } });
		const tui = await box.tui();
		await tui.shows("Codex tools | low verbosity");
		tui.type("/codex set ui.statusL");
		await tui.shows("ui.statusLine");
		tui.type(KEYS.tab);
		await tui.shows("/codex set ui.statusLine");
		await tui.submit(" false");
		await tui.hides("Codex tools");
		await until(() => saved(box).ui.statusLine === false);
	});
});
