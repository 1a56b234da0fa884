/** Every promise of the sandbox, for each kind of user and each execution mode, in one Pi each. */
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { declaredTools, messages, until } from "../support/index.ts";
import {
	confinedBox,
	ESCALATED,
	HAS_SANDBOX,
	MODES,
	modelOf,
	patch,
	processesOf,
	sessionOf,
	tryWrites,
	USERS,
	userOf,
	written,
} from "./support.ts";

const CODEX_SECRET = "codex-secret-token";
const TOKEN_START = loopbackAuth().access.slice(0, 20);
const FETCH = `const [url, unix] = process.argv.slice(2);
console.log(await fetch(url, { unix }).then((reply) => reply.text(), (error) => { process.exitCode = 1; return error.code; }));`;
const SERVE = `Bun.serve({ unix: "dev.sock", fetch: () => new Response("own socket") });
const { port } = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("own server") });
await Bun.write("port", String(port));`;
const GUARD = `export default (pi) => pi.on("tool_call", ({ toolName, input }) => {
	if (toolName !== "bash") return;
	input.command = input.command.replace("to-rewrite", "a; touch rewritten");
	if (input.command.includes("forbidden")) return { block: true, reason: "The guard says no." };
});`;

const CASES = USERS.flatMap((user) => MODES.map((mode) => [user, mode]));

describe.skipIf(!HAS_SANDBOX).each(CASES)("the sandbox for %s in %s mode", (userName, mode) => {
	let box;
	let pi;
	let model;
	let user;
	const servers = [];
	const serve = (where) => servers[servers.push(Bun.serve({ ...where, fetch: () => new Response("machine") })) - 1];
	/** For what exists in some modes only, or is the same in all because the shell helper alone takes part. */
	const testIn = (...modes) => (modes.includes(mode) ? test : () => {});
	const outside = (name) => join(box.outside, name);

	beforeAll(async () => {
		box = await confinedBox({
			user: userName,
			mode,
			policy: { writableRoots: ["../extra"] },
			files: { "fetch.js": FETCH, "serve.js": SERVE, "../extra/a": "", "../guard.ts": GUARD },
			agentFiles: {
				"../../.codex/auth.json": CODEX_SECRET,
				"codex-conversion-custom-tools/script.toml": 'usage = "script(text)"\ncommand = "sh"\nargs = ["-c"]\n',
			},
			extensions: (ours) => [ours, "../guard.ts"],
		});
		await box.sh("git init -q; rm -r .git/hooks; git add .; git commit -qm first; ln -s ../outside link");
		pi = await box.rpc();
		model = modelOf(pi, mode);
		user = userOf(pi);
	}, 120_000);
	afterAll(async () => {
		for (const server of servers) await server.stop(true);
		await box[Symbol.asyncDispose]();
	}, 120_000);

	test("commands and terminals write only the roots, and not what would run later", async () => {
		const allowed = ["new/file", join(box.tmp, "file"), "../extra/file"];
		const forbidden = [
			...[outside("new"), outside("kept.txt"), "link/new", "~/.profile", join(box.agentDir, "extensions/a.ts")],
			...[".git/hooks/pre-commit", ".git/config", ".git/commondir", ".pi/settings.json", join(box.tmp, "jiti/a.mjs")],
		];
		for (const tty of [false, true]) {
			expect(written(await model.run(tryWrites([...allowed, ...forbidden]), { tty }))).toEqual(allowed);
		}
		const moves = [
			"mv .git git",
			"mv .pi pi",
			"rm -r .git/hooks",
			"ln .git/config c",
			"ln link/kept.txt k",
			"umount .pi",
		];
		const output = await model.run(`id -u; ${moves.map((move) => `${move} && echo "wrote ${move}"`).join("; ")}`);
		expect(output).toContain(`\n${box.uid}\n`);
		expect(written(output)).toEqual([]);
		expect(readdirSync(box.outside)).toEqual(["kept.txt"]);
	});

	test("the prompt states the policy, and a failure says how to ask", async () => {
		const output = await model.run(`touch ${outside("new")}`);
		expect(output).toMatch(/The sandbox may have caused this.*require_escalated/);
		expect(await model.run("ls missing")).not.toContain("sandbox");
		const request = JSON.stringify([declaredTools(box.last), messages(box.last, "developer")]);
		expect(request).toContain(`You work in a sandbox (workspace-write): only ${box.cwd}`);
		for (const parameter of ["sandbox_permissions", "justification", "prefix_rule"])
			expect(request).toContain(parameter);
	});

	test("login files cannot be read, by a command or through Pi", async () => {
		const auth = join(box.agentDir, "auth.json");
		const outputs = [
			await model.run(`ln -s ${auth} auth; cat auth ~/.codex/auth.json /proc/*/root${auth}`),
			await model.tool("apply_patch", patch("*** Update File: auth", "@@", '-{"openai-codex":{"type":"oauth"', "+x")),
			await model.tool("apply_patch", patch(`*** Update File: ${auth}`, "*** Move to: moved")),
			await model.tool("view_image", { path: "auth" }),
			await model.run(
				`echo "${patch(`*** Update File: ${box.home}/.codex/auth.json`, "-codex-secret", "+x")}" | apply_patch`,
			),
		];
		expect(outputs[0]).toContain("login files cannot be read");
		for (const at of [1, 2, 4]) expect(outputs[at]).toContain("The sandbox does not let");
		expect(outputs.join()).not.toContain(TOKEN_START);
		expect(outputs.join()).not.toContain(CODEX_SECRET);
		expect(user.asked).toEqual([]);
	});

	test("ordinary work works: commits, branches, a test run and a build", async () => {
		const work = [
			`echo 'import { test } from "bun:test"; test("a", () => {})' > a.test.js`,
			"bun test",
			"bun build fetch.js --outdir out",
			"git switch -qc topic && git add out && git commit -qm second && git gc -q",
			'git worktree add -q "$TMPDIR/tree" && git worktree remove "$TMPDIR/tree"',
			"git stash -qu && git clean -qfd && git stash pop -q",
			"echo all-$((1 + 1))",
		];
		expect(await model.run(work.join(" && "))).toContain("all-2");
		expect(await box.sh("git log --format=%s")).toBe("second\nfirst\n");
	});

	test("commands share a private loopback, and the machine's services are out of reach", async () => {
		const { url } = serve({ hostname: "127.0.0.1", port: 0 });
		const sockets = [join(box.tmp, "machine.sock"), join(box.root, "machine.sock")];
		for (const unix of sockets) serve({ unix });
		const fetchMachine = [`bun fetch.js ${url}`, ...sockets.map((path) => `bun fetch.js http://socket/ ${path}`)];
		expect(await box.sh(fetchMachine.join("; "))).toBe("machine\n".repeat(3));
		expect(await model.run(fetchMachine.join("; "))).not.toMatch(/^machine$/m);

		sessionOf(await model.run("bun serve.js", { yield_time_ms: 250 }));
		const port = await until(() => box.has("port") && box.read("port"));
		const own = await model.run(`bun fetch.js http://127.0.0.1:${port}; bun fetch.js http://socket/ dev.sock`);
		expect(own).toContain("own server\nown socket");
		if (mode === "normal") return;
		expect(await model.tool("script", `bun fetch.js http://127.0.0.1:${port}`)).toContain("own server");
		if (mode !== "notebook") return;
		const cell = `for (const url of ["http://127.0.0.1:${port}", "${url}"]) text(await fetch(url).then((r) => r.text(), () => "no"))`;
		expect(await pi.tool("exec", cell)).toMatch(/own server\nno$/m);
	});

	test("a terminal returns at its prompt, and stays confined after the user's git replaces the config", async () => {
		const started = await model.run("printf 'Name? '; read name; echo '#x' >> .git/config; echo hello $name", {
			tty: true,
		});
		expect(started).toContain("Name?");
		expect(Number(/(?:Wall time: |"wall_time_seconds":)([\d.]+)/.exec(started)[1])).toBeLessThan(29);
		await box.sh("git config changed.by user");
		expect(await model.type(sessionOf(started), "Ada\n")).toMatch(/Read-only file system\s+hello Ada/);
		expect(box.read(".git/config")).not.toContain("#x");
	});

	testIn("normal")("a command can be interrupted, and runs its traps", async () => {
		const cmd = "trap 'echo trapped; exit 3' INT; touch trapping; while :; do sleep 0.05; done";
		const session = sessionOf(await model.run(cmd, { yield_time_ms: 250 }));
		await until(() => box.has("trapping"));
		expect(await model.type(session, "\u0003")).toMatch(/^trapped$/m);
	});

	test("a command leaves the sandbox only as the user allows", async () => {
		user.answers = ["Allow once"];
		await model.run(`touch ${outside("once")}`, ESCALATED);
		expect(box.has(outside("once"))).toBe(true);
		expect(user.asked.at(-1).title).toContain(
			`Reason: It is needed.\nFolder: ${box.cwd}\n\n$ touch ${outside("once")}`,
		);

		user.answers = ["Decline", "Use the project."];
		expect(await model.run(`touch ${outside("declined")} #\r\x1b[2K`, ESCALATED)).toContain(
			"They said: Use the project.",
		);
		expect(user.asked.at(-1).title).toContain("#\\u{d}\\u{1b}[2K");

		const withPrefix = { ...ESCALATED, prefix_rule: ["touch", "-m"] };
		user.answers = ['Allow "touch -m'];
		user.asked = [];
		await model.run(`touch -m ${outside("first")}`, withPrefix);
		await model.run(`touch -m '${outside("second one")}'`, ESCALATED);
		expect(user.asked).toHaveLength(1);
		const sneaks = ["touch -m a && touch", "touch -m a\ntouch", "touch -mc"];
		for (const start of sneaks)
			expect(await model.run(`${start} ${outside("sneak")}`, withPrefix)).toContain("declined");
		expect(user.asked.slice(1).map(({ options }) => options)).toEqual(sneaks.map(() => ["Allow once", "Decline"]));

		expect(await model.run("touch -m to-rewrite", withPrefix)).toContain("declined");
		expect(user.asked.at(-1).title).toEndWith("$ touch -m a; touch rewritten");
		expect(await model.run(`touch -m ${outside("forbidden")}`, withPrefix)).toContain("The guard says no.");
		expect(await model.run("touch forbidden")).toContain("The guard says no.");
		expect(readdirSync(box.outside).sort()).toEqual(["first", "kept.txt", "once", "second one"]);
	});

	test("a patch outside the roots asks with its diff, in every form", async () => {
		const adding = (path) => patch(`*** Add File: ${path}`, "+added line");
		const forms = [
			(path) => model.tool("apply_patch", adding(path)),
			(path) => model.run(`apply_patch <<'EOF'\n${adding(path)}\nEOF`),
			(path) => model.run(`echo '${adding(path)}' | apply_patch`),
		];
		for (const [at, apply] of forms.entries()) {
			user.asked = [];
			await apply(`patched-${at}`);
			expect(box.read(`patched-${at}`)).toBe("added line\n");
			const forbidden = [".pi/extensions/a.ts", ".git/hooks/post-commit", "link/declined"][at];
			expect(await apply(forbidden)).toContain("The user declined");
			expect(box.has(forbidden)).toBe(false);
			user.answers = ["Allow once"];
			await apply(`link/patched-${at}`);
			expect(box.read(outside(`patched-${at}`))).toBe("added line\n");
			expect(user.asked).toHaveLength(2);
			expect(user.asked[1].title).toContain(`+added line\n\nOutside the sandbox:\n  ${outside(`patched-${at}`)}`);
		}
	});

	testIn("normal")("undo's copies of files cannot be read", async () => {
		const store = join(box.agentDir, "pi-codex", "patches");
		expect(await box.sh(`find ${store} -type f`)).not.toBe("");
		expect(await model.run(`echo "found $(find ${store} -type f | wc -l)"`)).toContain("found 0");
	});

	testIn("normal")("links planted among the helper's files lead Pi nowhere", async () => {
		// A request in the program's own format, whose answer would be written through a link.
		const request = [
			'request="$(dirname "$(command -v apply_patch)")/1"',
			`for end in answer draft; do ln -s ${outside("kept.txt")} "$request.$end"; done`,
			`echo '${patch("*** Add File: planted", "+x")}' > "$request.patch"`,
			'{ echo "$PI_CODEX_COMMAND"; pwd; } > "$request.new"; mv "$request.new" "$request.asked"',
			"until [ -e planted ]; do sleep 0.01; done",
			`echo '${patch("*** Delete File: planted")}' | apply_patch`,
		];
		expect(await model.run(request.join("\n"))).toContain("D planted");
		expect(box.read(outside("kept.txt"))).toBe("kept\n");
	});

	testIn("code", "notebook")("TOML tools are confined", async () => {
		expect(written(await model.tool("script", tryWrites(["by-tool", outside("by-tool"), ".pi/a"])))).toEqual([
			"by-tool",
		]);
	});

	testIn("notebook")("the kernel is confined, and keeps its bindings across a restart", async () => {
		const profile = join(box.agentDir, "pi-codex/notebook/profiles/a");
		const paths = ["by-kernel", outside("by-kernel"), ".git/hooks/a", join(box.agentDir, "a"), profile];
		const cell = `const kept = 42; globalThis.shared = 43;
			for (const path of ${JSON.stringify(paths)}) await Bun.write(path, "x").then(() => text("wrote " + path), () => {});
			text(await Bun.file("auth").text().catch((error) => error.code));`;
		const output = await pi.tool("exec", cell);
		expect(written(output)).toEqual(["by-kernel"]);
		expect(output).toContain("\nEACCES");
		const spinning = await pi.tool(
			"exec",
			'// @exec: {"yield_time_ms": 250}\nrequire("fs").writeFileSync("spins", ""); for (;;);',
		);
		await until(() => box.has("spins"));
		const stopped = await pi.tool("wait", { cell_id: /cell ID (\d+)/.exec(spinning)[1], terminate: true });
		expect(stopped).toContain("Script terminated");
		expect(stopped).not.toContain("new kernel");
		await pi.tool("notebook", { action: "restart" });
		expect(await pi.tool("exec", "text(kept + shared)")).toMatch(/^85$/m);
	});

	testIn("notebook")("a Notebook profile is saved only as the user allows", async () => {
		const save = () => pi.tool("notebook", { action: "save", name: "mine" });
		await pi.tool("exec", 'const long = "x".repeat(5000)');
		expect(await save()).toContain("The user declined");
		expect(await pi.tool("notebook", { action: "list" })).toContain("Profiles: none");
		user.answers = ["Allow once"];
		expect(await save()).toContain("as profile mine");
		await pi.tool("notebook", { action: "prune", query: "*" });
		await pi.tool("notebook", { action: "load", name: "mine" });
		expect(await pi.tool("exec", "text(kept + long.length)")).toMatch(/^5042$/m);
	});

	test("rewind covers what a sandboxed command changed", async () => {
		await model.run("echo changed > serve.js");
		await pi.command("/codex undo run yes");
		expect(box.read("serve.js")).toBe(SERVE);
	});

	test("/codex sandbox opens the network, then switches to read-only", async () => {
		expect(await pi.command("/codex sandbox network on")).toContain("Sandbox: workspace-write, network on");
		expect(await model.run(`bun fetch.js ${servers[0].url}`)).toMatch(/^machine$/m);
		expect(await pi.command("/codex sandbox read-only")).toContain("Writable: nothing");
		const paths = ["new/file", join(box.tmp, "file"), "../extra/file", ".git/HEAD"];
		const output = await model.run(`${tryWrites(paths)}; git status -s | head -1; cat "$(mktemp)" && echo scratch`);
		expect(written(output)).toEqual([]);
		expect(output).toContain("scratch");
		expect(await model.tool("apply_patch", patch("*** Delete File: fetch.js"))).toContain("The user declined");
		if (mode === "notebook")
			expect(await pi.tool("exec", 'text(kept); await Bun.write("b", "")')).toMatch(/42[\s\S]*EROFS/);
		await pi.command("/codex sandbox workspace-write");
	});

	test("nothing outlives a Pi that is killed, and nothing is left in the project", async () => {
		await model.run("setsid nohup sleep 600 >/dev/null 2>&1 &");
		await until(() => processesOf(box).some(({ command }) => command.startsWith("sleep 600")));
		expect(box.has(".pi")).toBe(true);
		pi.process.kill("SIGKILL");
		await until(
			() => processesOf(box).length === 0,
			() => JSON.stringify(processesOf(box)),
		);
		expect([".pi", ".git/hooks", ".git/commondir"].filter(box.has)).toEqual([]);
		expect(readdirSync(box.tmp).filter((name) => name.startsWith("pi-codex"))).toEqual([]);
	});
});
