import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { available, call, textOf, toolOutputs, until } from "../support/index.ts";
import { BRIEF, gate, NO_REWIND, sandbox, sharedPi, WITH_PROBE } from "./support.ts";

const adding = (path, line = "made") => `*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch`;
const heredoc = (patch) => `apply_patch <<'EOF'\n${patch}\nEOF`;

describe("apply_patch in the shell", () => {
	// Without rewind, undo covers only what went through the patch tool, which shows that these patches did.
	const sh = sharedPi({ ...WITH_PROBE, settings: NO_REWIND, files: { ...WITH_PROBE.files, "sub/deep er/keep": "" } });
	const exists = (path) => existsSync(join(sh.box.cwd, path));

	test("a heredoc is applied word for word, with Codex's result, and can be undone", async () => {
		const { text } = await sh.exec(`apply_patch <<EOF\n${adding("a.txt", "$HOME `id`")}\nEOF\n`);
		expect(text).toBe(
			"Wall time: 0.0000 seconds\nOutput:\nExit code: 0\nWall time: 0 seconds\nOutput:\nSuccess. Updated the following files:\nA a.txt\n",
		);
		expect(sh.box.read("a.txt")).toBe("$HOME `id`\n");
		await sh.pi.command("/codex undo yes");
		expect(exists("a.txt")).toBe(false);
	});

	test("workdir and cd both count, and guards see the true path", async () => {
		await sh.exec(`cd 'deep er' && ${heredoc(adding("b.txt"))}`, { workdir: "sub" });
		expect(sh.box.read("sub/deep er/b.txt")).toBe("made\n");
		expect(sh.box.read("seen-patches")).toContain("*** Add File: sub/deep er/b.txt");
	});

	test("a path through a link names the file that the shell would open", async () => {
		await sh.exec("mkdir -p pkgs/a && ln -s ../pkgs/a sub/link");
		await sh.exec(heredoc(adding("link/../beside")), { workdir: "sub" });
		expect([exists("pkgs/beside"), exists("sub/beside")]).toEqual([true, false]);
	});

	test("a login shell around it, which would drop it from the PATH, is not started", async () => {
		const command = ["bash", "-lc", `cd sub && ${heredoc(adding("wrapped", "it's $x"))}`];
		expect(await sh.pi.tool("exec_command", { command })).toStartWith("Wall time");
		expect(sh.box.read("sub/wrapped")).toBe("it's $x\n");
	});

	test("a folder that does not exist is not made", async () => {
		expect((await sh.exec(`cd gone && ${heredoc(adding("c.txt"))}`)).text).toContain("gone does not exist");
		expect((await sh.exec(heredoc(adding("c.txt")), { workdir: "gone" })).text).toContain("does not exist");
		expect([exists("gone"), exists("c.txt")]).toEqual([false, false]);
	});

	test("a folder that is a loop of links is named as one", async () => {
		await sh.exec("ln -s loop loop");
		for (const cmd of [heredoc(adding("c.txt")), "true"])
			expect((await sh.exec(cmd, { workdir: "loop" })).text).toContain("its symbolic links form a loop");
	});

	test("a guard can block it, alone or inside a longer command", async () => {
		expect((await sh.exec(heredoc(adding("secret")))).text).toContain("The guard says no.");
		const { output } = await sh.exec(`${heredoc(adding("secret"))}\necho "status $?"`);
		expect(output).toBe("The guard says no.\nstatus 1\n");
		expect(exists("secret")).toBe(false);
	});

	test("it runs in its turn inside a compound command, a pipeline or a script", async () => {
		const update = "*** Begin Patch\n*** Update File: d.txt\n-one\n+two\n*** End Patch";
		sh.box.write({ "fix.sh": `cd new; apply_patch '${adding("e.txt")}'`, "f.patch": adding("f.txt") });
		const cmd = `mkdir new && cd new && echo one > d.txt && ${heredoc(update)}\ncat d.txt; cd ..; sh fix.sh; cat f.patch | apply_patch`;
		const { output, exitCode } = await sh.exec(cmd);
		const done = "Success. Updated the following files:\n";
		expect([output, exitCode]).toEqual([`${done}M new/d.txt\ntwo\n${done}A new/e.txt\n${done}A f.txt\n`, 0]);
		await sh.pi.command("/codex undo run yes");
		expect([sh.box.read("new/d.txt"), exists("new/e.txt"), exists("f.txt")]).toEqual(["one\n", false, false]);
	});

	test.each([
		["the tool", (patch) => call("apply_patch", patch)],
		["a heredoc", (patch) => call("exec_command", { cmd: heredoc(patch) })],
	])("a command in the same reply sees what %s before it wrote", async (name, patching) => {
		sh.box.backend.reply([patching(adding(name)), call("exec_command", { cmd: `cat '${name}'` })]);
		await sh.pi.prompt("both");
		expect(textOf(toolOutputs(sh.box.last).at(-1))).toEndWith("\nmade\n");
	});

	test("a failed patch stops an && chain", async () => {
		const bad = "*** Begin Patch\n*** Delete File: absent\n*** End Patch";
		const { output, exitCode } = await sh.exec(`apply_patch <<'EOF' && touch after\n${bad}\nEOF`);
		expect([exitCode, exists("after")]).toEqual([1, false]);
		expect(output).toStartWith("apply_patch verification failed: ");
	});

	test("a command in the background can use it while the agent is idle", async () => {
		await sh.exec(`${gate("go")}; ${heredoc(adding("late.txt"))}`, BRIEF);
		sh.box.write({ go: "" });
		await until(() => exists("late.txt"));
		expect(sh.box.read("seen-patches")).toContain("late.txt");
	});

	test("a script gets a command's result", async () => {
		const result = await sh.pi.tool("script", { tool: "exec_command", args: { cmd: heredoc(adding("g.txt")) } });
		expect(JSON.parse(result)).toMatchObject({ exit_code: 0, output: expect.stringMatching(/^Success.*\nA g.txt\n$/) });
	});

	test("a bare patch is applied or refused, and never run", async () => {
		sh.box.write({ config: "precious" });
		const line = "const pick = c => config";
		const forms = [
			"PATCH",
			"\n PATCH\n",
			"apply_patch\nPATCH",
			"apply_patch PATCH",
			"````\nPATCH\n````",
			"~~~diff\nPATCH\n~~~",
		];
		for (const [at, form] of forms.entries()) {
			await sh.exec(form.replace("PATCH", adding(`bare${at}`, line)));
			expect(sh.box.read(`bare${at}`)).toBe(`${line}\n`);
		}
		for (const form of ["cd . && PATCH", "ls\nPATCH", "bash -lc 'PATCH'"])
			expect((await sh.exec(form.replace("PATCH", adding("never", line)))).text).toContain("nothing was run");
		await sh.exec(`*** Add File: headless\n+${line}`);
		expect(sh.box.read("config")).toBe("precious");
	});

	const HARMFUL = "const pick = c => config";
	const holding = (form, ...lines) => form.replace("PATCH", () => adding("held", lines.join("\n+")));

	test.each([
		["apply_patch 'PATCH'", ["// it's", HARMFUL], "drop quotes"],
		["apply_patch 'PATCH'", ["const a = 'x';"], "drop quotes"],
		["bash -lc 'apply_patch <<EOF\nPATCH\nEOF'", ["// it's", HARMFUL, "// it's"], "drop quotes"],
		["Here's the patch:\nPATCH", ["// it's", HARMFUL], "drop quotes"],
		["if true; then cd $(pwd); fi\nPATCH", [HARMFUL], "lines for commands"],
		[`${heredoc(adding("held"))}\nPATCH`, [HARMFUL], "lines for commands"],
		["apply_patch <<'E' && ls\nPATCH\nE", ["x\nE", HARMFUL], "a heredoc ends before"],
		["apply_patch <<EOF && echo ok\nPATCH\nEOF", ["Use `c => config` and $NAME"], "expand"],
		['apply_patch "PATCH"', ["Use `c => config`"], "expand"],
	])("%j with the lines %j is refused", async (form, lines, reason) => {
		sh.box.write({ config: "precious" });
		expect((await sh.exec(holding(form, ...lines))).text).toMatch(new RegExp(`nothing was run, because .*${reason}`));
		expect([sh.box.read("config"), exists("held")]).toEqual(["precious", false]);
	});

	const onOneLine = (command) => command.replaceAll("\n", "\\n");

	test.each([
		["apply_patch <<'E'\nPATCH\nE", [`${HARMFUL};`]],
		["cd . && PATCH", [`${HARMFUL};`]],
		[`bash -c "apply_patch <<'E'\nPATCH\nE"`, [`${HARMFUL};`]],
		["printf 'PATCH' | apply_patch", ["// it's", `${HARMFUL};`, "// it's"]],
		["printf 'PATCH' | apply_patch", ["run('make > config now')"]],
		["printf 'PATCH' | apply_patch", ["run(' > config now')"]],
	])("%j with the lines %j and escaped line breaks is refused", async (form, lines) => {
		sh.box.write({ config: "precious" });
		const { text } = await sh.exec(onOneLine(holding(form, ...lines)));
		expect([sh.box.read("config"), exists("held")]).toEqual(["precious", false]);
		expect(text).toContain("nothing was run");
	});

	test.each([
		"printf 'PATCH' | apply_patch",
		"apply_patch $'PATCH' && true",
		`bash -c "printf 'PATCH' | apply_patch"`,
		String.raw`bash -c $'apply_patch <<\'E\'\nPATCH\nE'`,
		`printf "apply_patch <<'E'\nPATCH\nE\n" | bash`,
		String.raw`{ printf '*** Begin Patch\n*** Add File: '"held"'\n'; echo '+${HARMFUL}'; echo '*** End Patch'; } | apply_patch`,
	])("%j with escaped line breaks is applied", async (form) => {
		await sh.exec("rm -f held");
		await sh.exec(onOneLine(holding(form, HARMFUL)));
		expect(sh.box.read("held")).toBe(`${HARMFUL}\n`);
		await sh.exec("rm held");
	});

	test.each([
		["printf %s 'PATCH' | apply_patch", String.raw`it'\''s $x`],
		[`apply_patch "$(cat <<'E'\nPATCH\nE\n)"`, "it's $x"],
		["{ cat <<'E'\nPATCH\nE\n} | apply_patch", "it's $x\nE\ntrue\ncat <<'E'"],
		['apply_patch "PATCH" && true', String.raw`it's \$x`],
	])("%j with the line %j is applied", async (form, line) => {
		await sh.exec("rm -f held");
		await sh.exec(holding(form, line));
		expect(sh.box.read("held")).toBe("it's $x\n");
	});

	test("a command that only mentions it is left alone", async () => {
		await sh.exec(`cat > notes.md <<'END'\n${heredoc(adding("h.txt"))}\nEND`);
		expect([exists("notes.md"), exists("h.txt")]).toEqual([true, false]);
	});
});

const IN_NAMESPACE = ["unshare", "--map-root-user", "--mount"];
const canMount = Bun.which("unshare") && Bun.which("mount") && Bun.spawnSync([...IN_NAMESPACE, "true"]).success;

test.if(available("a mount namespace", canMount ?? false))(
	"with a full temporary folder a patch fails loudly, and works once there is room",
	async () => {
		await using box = await sandbox();
		const patching = (name) => `apply_patch <<'E' && echo ok\n${adding(name)}\nE`;
		const fill = 'cat /dev/zero > "$TMPDIR/filler"';
		const commands = [
			`rm -r "$TMPDIR"/pi-codex-*; ${fill}; truncate -s -4096 "$TMPDIR/filler"`,
			patching("a"),
			'rm "$TMPDIR/filler"',
			patching("b"),
			fill,
			patching("c"),
		];
		box.backend.reply(...commands.map((cmd) => call("exec_command", { cmd })));
		const mounted = 'mount -t tmpfs -o size=4m none "$TMPDIR" && exec "$@"';
		await box.run([...IN_NAMESPACE, "sh", "-c", mounted, "sh", ...box.piArgv(["-p", "go"])]);
		const [, withoutProgram, , withRoom, , withoutRoom] = toolOutputs(box.last).map(textOf);
		expect(withoutProgram).toMatch(/^exec_command failed: the apply_patch program could not be written.*ENOSPC/);
		expect(withRoom).toEndWith("A b\nok\n");
		expect(withoutRoom).toMatch(/exited with code 1\n.*Is its disk full\?\n$/s);
		expect(readdirSync(box.cwd)).toEqual(["b"]);
	},
);
