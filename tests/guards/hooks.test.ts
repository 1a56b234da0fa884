/** What a hook that knows only Pi's tools sees of ours, and what it can do. */
import { describe, expect, test } from "bun:test";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "../code-mode/support.ts";
import { messages, sandbox, until } from "../support/index.ts";
import { answerDialogs, example, MODES, patch, sessionOf, user } from "./support.ts";

const withGuard = (body, { files, ...options } = {}) =>
	sandbox({
		files: { "../guard.ts": `import { appendFileSync } from "node:fs";\nexport default (pi) => {${body}};`, ...files },
		extensions: (ours) => [ours, "../guard.ts"],
		...options,
	});

test("each action arrives in Pi's terms, and Pi emits no event for it", async () => {
	await using box = await withGuard(
		`pi.on("tool_call", ({ toolName, input }) => {
			if (["bash", "read", "edit", "write"].includes(toolName)) appendFileSync("../seen", JSON.stringify([toolName, input]) + "\\n");
		});`,
		{
			files: {
				"a.txt": "one\ntwo\n",
				"my dir/b.md": "b",
				"my dir/c.md": "c",
				"pkgs/a/x": "",
				"p.png": Buffer.from(PNG, "base64"),
			},
		},
	);
	symlinkSync("pkgs/a", join(box.cwd, "link"));
	const pi = await box.rpc();
	async function seen(tool, input) {
		box.write({ "../seen": "" });
		await pi.tool(tool, input);
		return box.read("../seen").split("\n").filter(Boolean).map(JSON.parse);
	}
	const dir = join(box.cwd, "my dir");

	expect(await seen("exec_command", { cmd: "sed -n 1p a.txt; true > out; grep x missing" })).toEqual([
		["bash", { command: "sed -n 1p a.txt; true > out; grep x missing" }],
		["read", { path: "a.txt" }],
	]);
	expect((await seen("exec_command", { command: "cat *.md", workdir: "my dir" })).sort()).toEqual([
		["bash", { command: `cd '${dir}' && cat *.md` }],
		["read", { path: join(dir, "b.md") }],
		["read", { path: join(dir, "c.md") }],
	]);
	expect(await seen("exec_command", { cmd: "print('x')", shell: "python3" })).toEqual([
		["bash", { command: `python3 -c 'print('\\''x'\\'')'` }],
	]);
	expect(await seen("view_image", { file_path: "p.png" })).toEqual([["read", { path: "p.png" }]]);
	expect(
		await seen(
			"apply_patch",
			patch(
				"*** Add File: link/../n.txt",
				"+new",
				"*** Update File: a.txt",
				"*** Move to: z.txt",
				"@@",
				" one",
				"-two",
				"+2",
				"*** Delete File: out",
			),
		),
	).toEqual([
		["write", { path: join(box.cwd, "pkgs/n.txt"), content: "new\n" }],
		["edit", { path: "a.txt", edits: [{ oldText: "one\ntwo", newText: "one\n2" }] }],
		["write", { path: "z.txt", content: "one\ntwo\n" }],
		["write", { path: "a.txt", content: "" }],
		["write", { path: "out", content: "" }],
	]);

	const session_id = sessionOf(
		await pi.tool("exec_command", { cmd: "cat", tty: true, workdir: "pkgs", yield_time_ms: 250 }),
	);
	const cd = `cd ${join(box.cwd, "pkgs")} && `;
	expect(await seen("write_stdin", { session_id, chars: "\n" })).toEqual([]);
	expect(await seen("write_stdin", { session_id, chars: "q" })).toEqual([]);
	expect(await seen("write_stdin", { session_id, chars: "rx\x7fm x\n" })).toEqual([
		["bash", { command: `${cd}qrm x` }],
		["bash", { command: `${cd}rm x` }],
	]);
	const started = pi.events.filter(({ type }) => type === "tool_execution_start").map(({ toolName }) => toolName);
	expect(started.filter((name) => ["bash", "read", "edit", "write"].includes(name))).toEqual([]);
});

describe.each(MODES)("in %s mode", (mode) => {
	test("a hook's rewrite is what runs, and one that cannot be followed blocks", async () => {
		await using box = await withGuard(
			`pi.on("tool_call", ({ toolName, input }) => {
				if (toolName === "bash") input.command = "MARK=set\\n" + input.command.replace("rm ", "echo spared ");
				if (toolName === "read" && input.path === "moved.txt") input.path = "elsewhere.txt";
				if (toolName === "write") Object.assign(input, { path: input.path.replace("tmp-", "safe/"), content: input.content.replace("secret", "***") });
				if (toolName === "edit") for (const edit of input.edits) edit.newText = edit.newText.replace("secret", "***");
			});`,
			{ settings: { executionMode: mode }, files: { "sub/a.txt": "one\ntwo\nthree\n", "moved.txt": "private" } },
		);
		const use = user(await box.rpc(), mode);
		expect(await use("exec_command", { cmd: "rm a.txt; echo $MARK in $PWD", workdir: "sub" })).toMatch(
			/spared a\.txt.*set in .*sub/s,
		);
		expect(await use("exec_command", { cmd: "cat moved.txt" })).toContain("an extension changed the path moved.txt");

		await use(
			"apply_patch",
			patch("*** Add File: tmp-n.txt", "+a secret", "*** Update File: sub/a.txt", "@@", " one", "-two", "+secret"),
		);
		expect([box.read("safe/n.txt"), box.read("sub/a.txt")]).toEqual(["a ***\n", "one\n***\nthree\n"]);

		const shell = sessionOf(await use("exec_command", { cmd: "sh", tty: true, yield_time_ms: 250 }));
		expect(
			await use("write_stdin", { session_id: shell, chars: "rm sub/a.txt; exit\n", yield_time_ms: 20_000 }),
		).toContain("spared");
		const prompt = sessionOf(await use("exec_command", { cmd: "head -n 1 > answer", tty: true, yield_time_ms: 250 }));
		await use("write_stdin", { session_id: prompt, chars: "yes\n" });
		await until(() => box.read("answer") === "yes\n");
		expect(existsSync(join(box.cwd, "sub/a.txt"))).toBe(true);
	});

	test("hooks on results mask output, also later output and exit notices, and add a note once", async () => {
		await using box = await withGuard(
			`pi.on("tool_result", ({ toolName, input, content }) => {
				const edit = (change) => ({ content: content.map((part) => ({ ...part, text: change(part.text) })) });
				if (toolName === "bash") return edit((text) => text.replaceAll("hunter2", "[masked]"));
				if (toolName === "read" && input.path === "keys.txt") return edit(() => "[withheld]");
				if (toolName === "edit") return edit((text) => text + "\\nlint: " + input.path);
			});
			pi.on("tool_result", ({ toolName, content }) => {
				if (toolName !== "exec") return { content: [...content, { type: "text", text: "NOTE" }] };
			});`,
			{
				settings: { executionMode: mode },
				files: { token: "hunter2\n", "keys.txt": "opensesame\n", "a.txt": "one\n" },
			},
		);
		const pi = await box.rpc();
		const use = user(pi, mode);
		const read = await use("exec_command", { cmd: "cat token a.txt" });
		expect(read).toContain("[masked]");
		expect(read.match(/NOTE/g)).toHaveLength(1);
		expect(await use("exec_command", { cmd: "head keys.txt" })).toContain("[withheld]");
		expect(await use("apply_patch", patch("*** Update File: a.txt", "@@", "-one", "+two"))).toContain("lint: a.txt");

		const cmd = "until test -e go; do sleep 0.05; done; cat token";
		const session_id = sessionOf(await use("exec_command", { cmd, yield_time_ms: 250 }));
		box.write({ go: "" });
		await pi.event((event) => event.message?.customType === "pi-codex-shell-exit");
		expect(await use("write_stdin", { session_id })).toContain("[masked]");
		expect(messages(box.last, "developer").join()).toContain("[masked]");
		expect(JSON.stringify(box.last.input)).not.toMatch(/hunter2|opensesame/);
	});
});

test("a guard that asks about every tool asks once for each action, and its silent rules still hold", async () => {
	await using box = await withGuard(
		`pi.on("tool_call", async ({ toolName, input }, ctx) => {
			if (toolName === "read" && input.path === "private.txt") return { block: true, reason: "That file is private." };
			if (toolName === "exec_command" && input.tty) throw new Error("No terminals.");
			const choice = await ctx.ui.select("Allow " + toolName + "?", ["Once", "Always " + toolName, "Deny"]);
			if (choice === "Deny") return { block: true, reason: "Denied." };
		});`,
		{ files: { "a.txt": "one\n", "private.txt": "hidden" } },
	);
	const pi = await box.rpc();
	const asked = answerDialogs(pi, () => "Once");
	expect(await pi.tool("exec_command", { cmd: "cat a.txt" })).toContain("one");
	expect(await pi.tool("exec_command", { cmd: "cat private.txt" })).toBe("That file is private.");
	expect(await pi.tool("exec_command", { cmd: "true", tty: true })).toBe("No terminals.");
	await pi.tool("exec_command", { cmd: `apply_patch <<'E'\n${patch("*** Add File: b.txt", "+b")}\nE` });
	expect(box.read("b.txt")).toBe("b\n");
	expect(asked.slice(0, 3)).toEqual(["Allow bash?", "Allow bash?", "Allow bash?"]);
	expect(asked.slice(3).filter((title) => title !== "Allow exec_command?")).toEqual(["Allow write?"]);
});

test("a patch through the shell is guarded under a profile that has no apply_patch tool", async () => {
	await using box = await withGuard(
		`pi.on("tool_call", ({ toolName }) => (toolName === "write" ? { block: true, reason: "No writes." } : undefined));`,
		{
			agentFiles: {
				"pi-codex-profiles.json": {
					version: 1,
					models: [{ id: "openai-codex/gpt-6-sol", tools: { applyPatch: false } }],
				},
			},
		},
	);
	const cmd = `apply_patch <<'E'\n${patch("*** Add File: b.txt", "+b")}\nE`;
	expect(await (await box.rpc()).tool("exec_command", { cmd })).toContain("No writes.");
	expect(existsSync(join(box.cwd, "b.txt"))).toBe(false);
});

test("a yes covers only what the user was asked about, and a failed patch quotes no protected lines", async () => {
	await using box = await withGuard(
		`pi.on("tool_call", async ({ toolName, input }, ctx) => {
			const question = toolName === "read" && input.path.startsWith(".env") ? "Read " + input.path + "?"
				: toolName === "bash" && input.command.startsWith("true") ? "Run true?"
				: toolName === "bash" && input.command.startsWith("head") ? "Run " + input.command + "?" : undefined;
			if (question && !(await ctx.ui.confirm(question, ""))) return { block: true, reason: "Refused." };
			if (toolName === "bash" && input.command.endsWith("wrap")) input.command = "cd /; sh -c '" + input.command + "'";
		});
		pi.on("tool_result", ({ toolName, content }) =>
			toolName === "read" ? { content: [{ type: "text", text: content[0].text.replace("swordfish", "***") }] } : undefined);`,
		{ files: { ".env": "PASSWORD=hunter2\n", ".env.example": "PASSWORD=\n", "sub/app.ini": "PASSWORD=swordfish\n" } },
	);
	const pi = await box.rpc();
	const asked = answerDialogs(pi, ({ title }) => title !== "Read .env?");
	expect(await pi.tool("exec_command", { cmd: "cat .env.example .env" })).toBe("Refused.");
	expect(await pi.tool("exec_command", { cmd: "true; cat .env" })).toBe("Refused.");
	expect(asked.splice(0)).toEqual(["Read .env.example?", "Read .env?", "Run true?", "Read .env?"]);
	await pi.tool("exec_command", { cmd: "head .env.example sub/app.ini; true" });
	expect(asked).toHaveLength(1);

	const guess = (path) =>
		pi.tool("apply_patch", patch(`*** Update File: ${path}`, "@@", "-PASSWORD=changeme", "+PASSWORD=x"));
	expect(await guess(".env")).toContain("lines are not shown. Refused.");
	expect(await guess("sub/app.ini")).toContain("PASSWORD=***");
	expect(JSON.stringify(box.last.input)).not.toMatch(/hunter2|swordfish/);
	expect(await pi.tool("exec_command", { cmd: "pwd # wrap", workdir: "sub" })).toContain(join(box.cwd, "sub"));
});

test("a command that is still running cannot patch once a plan mode is on", async () => {
	await using box = await sandbox({ extensions: (ours) => [ours, example("plan-mode/index")] });
	const pi = await box.rpc();
	const late = `apply_patch > said 2>&1 <<'E'\n${patch("*** Add File: late.txt", "+x")}\nE`;
	await pi.tool("exec_command", {
		cmd: `until test -e go; do sleep 0.05; done\n${late}\ntouch done`,
		yield_time_ms: 250,
	});
	await pi.prompt("/plan");
	box.write({ go: "" });
	await until(() => existsSync(join(box.cwd, "done")));
	expect([box.read("said"), existsSync(join(box.cwd, "late.txt"))]).toEqual([
		expect.stringContaining("no longer available"),
		false,
	]);
});
