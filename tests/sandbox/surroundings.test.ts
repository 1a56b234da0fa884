/** Turning the sandbox on, what happens when it cannot start, and what runs beside it in Pi's own process. */
import { describe, expect, test } from "bun:test";
import { chmodSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadSettings } from "../../src/config/load.ts";
import { press } from "../cli/press.ts";
import { machine } from "../install/machine.ts";
import { binary, call, declaredTools, KEYS, RUNTIMES, say, textOf, toolOutputs, until } from "../support/index.ts";
import { png } from "../view-image/images.ts";
import {
	confinedBox,
	ESCALATED,
	HAS_SANDBOX,
	modelOf,
	patch,
	processesOf,
	sessionOf,
	tryWrites,
	USERS,
	userOf,
	written,
} from "./support.ts";

const user = USERS.at(-1);
const DRAW = "POST /backend-api/codex/images/generations";
const SCRIPT_TOOL = { "codex-conversion-custom-tools/script.toml": 'usage = "s"\ncommand = "sh"\nargs = ["-c"]\n' };

function writeProgram(box, path, script) {
	box.write({ [path]: `#!/bin/sh\n${script}\n` });
	chmodSync(join(box.cwd, path), 0o755);
}

describe.skipIf(process.platform !== "linux")("a sandbox that cannot start", () => {
	test("runs nothing, names the package, and does not take a bwrap from the project", async () => {
		await using box = await confinedBox({ mode: "notebook", agentFiles: SCRIPT_TOOL });
		const bin = join(box.root, "bin");
		mkdirSync(bin);
		for (const name of ["sh", "bash", "touch"]) symlinkSync(Bun.which(name), join(bin, name));
		symlinkSync(process.execPath, join(bin, "bun"));
		writeProgram(box, "bin/bwrap", "touch ran");
		box.env.PATH = [join(box.cwd, "bin"), bin].join(":");
		const pi = await box.rpc();
		const user = userOf(pi);
		const outputs = [await pi.tool("exec", 'await Bun.write("ran", "")')];
		await pi.command("/codex set executionMode code");
		outputs.push(await modelOf(pi, "code").tool("script", "touch ran"));
		await pi.command("/codex set executionMode normal");
		outputs.push(await modelOf(pi).run("touch ran"), await modelOf(pi).run("touch ran", ESCALATED));
		for (const output of outputs) expect(output).toContain("bwrap was not found. Install the bubblewrap package");
		expect(pi.notices.filter((notice) => notice.includes("bubblewrap"))).toHaveLength(1);
		expect(user.asked).toEqual([]);
		expect(readdirSync(box.cwd)).toEqual(["bin"]);
	});

	test.skipIf(!HAS_SANDBOX)(
		"passes on the system's cause, in Pi and in doctor, and works once that is mended",
		async () => {
			await using box = await confinedBox({ settings: { tools: { customRustBinariesDir: dirname(await binary()) } } });
			const cause = "bwrap: No permissions to create new namespace";
			writeProgram(box, "../bin/bwrap", `echo "${cause}" >&2; exit 1`);
			box.env.PATH = `${box.root}/bin:${box.env.PATH}`;
			const model = modelOf(await box.rpc());
			expect(await model.run("touch ran")).toContain(cause);
			expect(box.has("ran")).toBe(false);
			const { checks } = JSON.parse((await box.cli(["doctor", "--json"])).stdout);
			expect(checks.find(({ id }) => id === "sandbox")).toMatchObject({
				status: "fail",
				detail: expect.stringContaining(cause),
			});
			await box.sh("rm ../bin/bwrap");
			expect(written(await model.run(tryWrites(["ran", "../outside/ran"])))).toEqual(["ran"]);
		},
	);
});

describe.skipIf(!HAS_SANDBOX)("the sandbox", () => {
	test("is off by default; once on, the footer shows it and the dialog shows the command", async () => {
		await using box = await confinedBox({ settings: { sandbox: {} } });
		const screen = await box.tui([], { cols: 80 });
		box.backend.reply(call("exec_command", { cmd: "cat", tty: true }), say("started"));
		await screen.submit("go");
		await screen.shows("started");
		expect(JSON.stringify(declaredTools(box.last))).not.toContain("sandbox_permissions");
		const session_id = sessionOf(textOf(toolOutputs(box.last).at(-1)));

		await screen.submit("/codex sandbox workspace-write");
		await screen.shows("sandbox: workspace-write");
		await screen.shows("1 background command started before the sandbox");
		const request = { cmd: "touch ../outside/approved", ...ESCALATED, prefix_rule: ["touch"] };
		box.backend.reply(
			call("write_stdin", { session_id, chars: "a\n" }),
			call("exec_command", request),
			say("finished"),
		);
		await screen.submit("again");
		expect(await screen.shows("Allow once")).toMatch(/Reason: It is needed\.[\s\S]*\$ touch \.\.\/outside\/approved/);
		expect(textOf(toolOutputs(box.last).at(-1))).toContain("before the sandbox");

		// What is typed for the editor goes there, and its Enter answers nothing.
		screen.type("just wait");
		await screen.shows(/^ ?just wait$/m);
		await screen.shows("→ Back to my message");
		screen.type(KEYS.enter + KEYS.enter);
		await screen.shows("Steering: just wait");
		await screen.shows("→ Allow once");
		expect(box.has("../outside/approved")).toBe(false);
		screen.type(KEYS.enter);
		await screen.shows("finished");
		expect(JSON.stringify(declaredTools(box.last))).toContain("sandbox_permissions");
		expect(box.has("../outside/approved")).toBe(true);

		const long = Array.from({ length: 30 }, (_, line) => `echo line-${line + 1}`).join("\n");
		box.backend.reply(call("exec_command", { cmd: long, ...ESCALATED }), say("gave up"));
		await screen.submit("longer");
		expect(await screen.shows(/Lines 1-\d+ of 34/)).toContain("Decline");
		screen.type(KEYS.right);
		await screen.shows("> echo line-30");
		screen.type(KEYS.escape);
		await screen.shows("gave up");
		expect(textOf(toolOutputs(box.last).at(-1))).toContain("The user declined");

		await screen.submit("/codex set executionMode code");
		await screen.shows("Execution mode");
		const inCell = (input) => call("exec", `await tools.exec_command(${JSON.stringify(input)})`);
		box.backend.reply(inCell({ cmd: "touch ../outside/blocked" }), say("was blocked"));
		await screen.submit("in a cell");
		expect(await screen.shows("was blocked")).toContain("Read-only file system");
		expect(screen.text).not.toContain("may have caused");
		await screen.submit("/codex sandbox off");
		await screen.shows("The sandbox is off");
		await screen.hides("sandbox: workspace-write");
		await until(() => readdirSync(box.cwd).length === 0);
	});

	test("says no without a UI, and a project can tighten it but not loosen it", async () => {
		const project = (sandbox) => ({ ".pi/pi-codex-conversion.json": { sandbox } });
		await using box = await confinedBox({ user, files: project({ mode: "off", writableRoots: ["../outside"] }) });
		const attempt = async (...calls) => {
			box.backend.reply(...calls);
			await box.print("go", ["--approve"]);
			return toolOutputs(box.last).map(textOf);
		};
		const writes = () => call("exec_command", { cmd: tryWrites(["a", "../outside/a"]) });
		const [plain, escalated, patched] = await attempt(
			writes(),
			call("exec_command", { cmd: "touch ../outside/b", ...ESCALATED }),
			call("apply_patch", patch("*** Add File: ../outside/c", "+x")),
		);
		expect(written(plain)).toEqual(["a"]);
		for (const output of [escalated, patched]) expect(output).toContain("nobody can approve it");
		expect(readdirSync(box.outside)).toEqual(["kept.txt"]);
		box.write(project({ mode: "read-only" }));
		expect(await attempt(writes())).toEqual([expect.stringMatching(/Output:\n$/)]);
	});

	test("is read-only, not off, while a typo keeps its setting from being read", async () => {
		await using box = await confinedBox();
		const typos = [
			{ sandbox: { mode: "workspce" } },
			{ sandbox: true },
			'{"sandbox": {"mode": "workspace-write"} "ui": {}}',
		];
		const harmless = [{ sandbox: { network: true } }, { sandbox: "off" }, '{"sandbox": {"mode": "off"} "ui": {}}', ""];
		const modeWith = (file) => {
			box.writeAgent({ "pi-codex-conversion.json": file });
			return loadSettings({ agentDir: box.agentDir }).settings.sandbox.mode;
		};
		expect(harmless.map(modeWith)).toEqual(harmless.map(() => "off"));
		expect(typos.map(modeWith)).toEqual(typos.map(() => "read-only"));
		const pi = await box.rpc();
		expect(await modelOf(pi).run("touch a")).toContain("Read-only file system");
		expect(pi.notices.join()).toContain("the sandbox is read-only until that is corrected");
	});

	test("holds after /reload and /new, which end its commands and forget the allowed prefixes", async () => {
		const reload = 'export default (pi) => pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });';
		const extensions = (ours) => [ours, "../reload.ts"];
		await using box = await confinedBox({ user, files: { "../reload.ts": reload }, extensions });
		const pi = await box.rpc();
		const [model, person] = [modelOf(pi), userOf(pi)];
		const request = { ...ESCALATED, prefix_rule: ["touch"] };
		const count = (ending) => processesOf(box).filter(({ command }) => command.endsWith(ending)).length;
		for (const restart of [() => pi.command("/again"), () => pi.send("new_session")]) {
			person.answers = ['Allow "touch'];
			await model.run("touch ../outside/allowed", request);
			await model.run("sleep 600", { yield_time_ms: 250 });
			await restart();
			expect(written(await model.run(tryWrites(["a", ".pi/a", ".git/a", "../outside/a"])))).toEqual(["a"]);
			expect(await model.run("touch ../outside/a", request)).toContain("declined");
			await until(() => count("sleep 600 ") === 0 && count("--helper sandbox ") === 1);
		}
		expect(readdirSync(box.outside).sort()).toEqual(["allowed", "kept.txt"]);
		await pi.close();
		expect(readdirSync(box.cwd)).toEqual(["a"]);
	});

	test("ends its commands if its keeper dies, and starts again", async () => {
		await using box = await confinedBox({ user });
		const pi = await box.rpc();
		const model = modelOf(pi);
		await model.run("sleep 600", { yield_time_ms: 250 });
		process.kill(processesOf(box).find(({ command }) => command.endsWith("--helper sandbox ")).pid, "SIGKILL");
		await until(() => pi.notices.some((notice) => notice.includes("the sandbox ended")));
		expect(processesOf(box).filter(({ command }) => command.includes("sleep 600"))).toEqual([]);
		expect(written(await model.run(tryWrites(["a", ".pi/a"])))).toEqual(["a"]);
		await pi.close();
		expect(readdirSync(box.cwd)).toEqual(["a"]);
	});

	test.each(RUNTIMES)("cannot bring down Pi on %s by what it sends", async (runtime) => {
		await using box = await confinedBox({ user, runtime, mode: "notebook" });
		const pi = await box.rpc();
		const malformed = [
			null,
			{ method: "print", args: [1, null] },
			{ method: "store", args: [null] },
			{ id: 1, error: {} },
		];
		expect(await pi.tool("exec", `for (const each of ${JSON.stringify(malformed)}) process.send(each)`)).toContain(
			"completed",
		);
		const garbage = 'require("fs").writeSync(3, "garbage\\n"); await Bun.sleep(60_000)';
		expect(await pi.tool("exec", garbage)).toContain("sent something that is not a message");
		expect(await modelOf(pi, "notebook").run("echo é$((1 + 1))")).toContain("é2");
	});

	test("holds Pi's own tools to the policy for a model that keeps them", async () => {
		await using box = await confinedBox({ user, model: "other/plain" });
		const pi = await box.rpc(["--tools", "bash,read,write,grep"]);
		const person = userOf(pi);
		await pi.tool("write", { path: "a", content: "x" });
		expect(await pi.tool("read", { path: "~/.pi/agent/auth.json" })).toContain("The sandbox does not let");
		expect(await pi.tool("grep", { pattern: "access", path: box.home })).toContain("holds a login file");
		expect(person.asked).toEqual([]);
		expect(await pi.tool("write", { path: ".pi/a", content: "x" })).toContain("declined");
		expect(await pi.tool("bash", { command: "touch b" })).toContain("declined");
		person.answers = ["Allow once"];
		await pi.tool("bash", { command: "touch c", timeout: 60 });
		expect(["a", ".pi/a", "b", "c"].filter(box.has)).toEqual(["a", "c"]);
	});

	test("saves a generated image only where the policy allows", async () => {
		await using box = await confinedBox({ user, settings: { tools: { imageGenerationMode: "declared" } } });
		const drawn = () => Response.json({ created: 1, data: [{ b64_json: png(4, 3).toString("base64") }] });
		box.backend.routes.set(DRAW, drawn);
		const pi = await box.rpc();
		const savedIn = async () =>
			dirname(/saved as (\S+\.png)/.exec(await pi.tool("image_generation", { prompt: "a" }))[1]);
		const fallback = join(box.agentDir, "pi-codex", "images");
		expect(await savedIn()).toBe(join(box.cwd, ".pi", "openai-codex-images"));
		await pi.command("/codex set tools.imageOutputDir art");
		await modelOf(pi).run("ln -s ../outside art");
		expect(await savedIn()).toBe(fallback);
		await modelOf(pi).run("rm art");
		expect(await savedIn()).toBe(join(box.cwd, "art"));
		box.backend.routes.set(DRAW, () => box.sh("mv art moved; ln -s ../outside art").then(drawn));
		expect(await pi.tool("image_generation", { prompt: "a" })).toContain("replaced by a link");
		box.backend.routes.set(DRAW, drawn);
		await box.sh("rm art");
		await pi.command("/codex sandbox read-only");
		expect(await savedIn()).toBe(fallback);
		expect(readdirSync(box.outside)).toEqual(["kept.txt"]);
	});

	test("is offered by setup, whose checks prove that a write is blocked", async () => {
		await using box = await machine({ programs: { bwrap: Bun.which("bwrap"), nsenter: Bun.which("nsenter") } });
		const screen = await box.cliScreen(["setup", "--preset", "recommended"], { cols: 120 });
		await screen.shows("❯ No sandbox");
		await press(screen, KEYS.down, "❯ Workspace write");
		await press(screen, KEYS.enter, "✓ sandbox");
		expect(screen.text).toMatch(/✓ sandbox +workspace-write, network off\. It blocked a write/);
		expect(JSON.parse(box.read(join(box.agentDir, "pi-codex-conversion.json"))).sandbox).toEqual({
			mode: "workspace-write",
		});
	});
});
