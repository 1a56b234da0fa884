/** A scratch home, project and backend for real Pi and the compiled binary. */
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { Backend } from "../../src/selftest/backend.ts";
import { binary, extensionDir } from "./build.ts";
import { RpcPi } from "./rpc.ts";
import { PI_CLI, RUNTIME_PATHS, RUNTIMES } from "./runtimes.ts";
import { Screen } from "./screen.ts";
import { until } from "./wait.ts";

const CODE_CACHE = resolve(import.meta.dir, "../../.cache/compiled");
/** In a scratch home, Node and Bun would compile all of Pi again for each test, which takes longer than most tests. */
const SHARED_CODE_CACHES = {
	NODE_COMPILE_CACHE: join(CODE_CACHE, "node"),
	BUN_RUNTIME_TRANSPILER_CACHE_PATH: join(CODE_CACHE, "bun"),
};
/** Pi's extension loader keeps its own cache in the temporary folder, so each sandbox gets a link to this one. */
const JITI_CACHE = join(CODE_CACHE, "jiti");

export interface SandboxOptions {
	/** `pi-codex-conversion.json`. */
	settings?: object;
	/** Pi's `settings.json`. */
	piSettings?: object;
	/** More providers for Pi's `models.json`, given the backend's origin. */
	providers?: (origin: string) => object;
	/** Files by path, in the project and in the agent directory. Objects are written as JSON. */
	files?: object;
	agentFiles?: object;
	/** `provider/id`. */
	model?: string;
	runtime?: string;
	/** Pi's `cli.js`, to test another release. */
	piCli?: string;
	/** The extensions to load, given ours. */
	extensions?: (ours: string) => string[];
	env?: Record<string, string>;
	/** For tests of how the extension loader's cache is protected. */
	hasOwnJitiCache?: boolean;
}

/** `await using box = await sandbox()`. Disposal stops what it started, and fails if the backend refused a request. */
export async function sandbox(options: SandboxOptions = {}) {
	return new Sandbox(options, await Backend.start(), join(await extensionDir(), "index.ts"));
}

class Sandbox {
	root = realpathSync(mkdtempSync(join(tmpdir(), "pi-codex-test-")));
	home = join(this.root, "home");
	agentDir = join(this.home, ".pi", "agent");
	cwd = join(this.root, "project");
	tmp = join(this.root, "tmp");
	backend: Backend;
	env;
	#options;
	#extension;
	#running = [];

	constructor(options, backend, extension) {
		this.#options = options;
		this.#extension = extension;
		this.backend = backend;
		for (const dir of [this.agentDir, this.cwd, this.tmp, JITI_CACHE]) mkdirSync(dir, { recursive: true });
		if (!options.hasOwnJitiCache) symlinkSync(JITI_CACHE, join(this.tmp, "jiti"), "junction");
		this.env = {
			PATH: [dirname(process.execPath), process.env.PATH].join(delimiter),
			HOME: this.home,
			TMPDIR: this.tmp,
			LANG: "C.UTF-8",
			PI_CODING_AGENT_DIR: this.agentDir,
			PI_OFFLINE: "1",
			PI_TELEMETRY: "0",
			...SHARED_CODE_CACHES,
			...options.env,
		};
		const { origin } = backend;
		this.write(options.files);
		this.writeAgent({
			"auth.json": { "openai-codex": loopbackAuth() },
			"models.json": {
				providers: {
					"openai-codex": { baseUrl: `${origin}/backend-api` },
					// A Responses route that is outside the default scope.
					other: {
						baseUrl: `${origin}/other/v1`,
						api: "openai-responses",
						apiKey: "key",
						models: [{ id: "plain", reasoning: true }],
					},
					...options.providers?.(origin),
				},
			},
			"settings.json": { retry: { enabled: false }, compaction: { keepRecentTokens: 1 }, ...options.piSettings },
			...(options.settings && { "pi-codex-conversion.json": options.settings }),
			...options.agentFiles,
		});
	}

	write(files = {}, dir = this.cwd) {
		for (const [name, content] of Object.entries(files)) {
			const path = resolve(dir, name);
			mkdirSync(dirname(path), { recursive: true });
			writeFileSync(
				path,
				typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
			);
		}
	}

	writeAgent(files) {
		this.write(files, this.agentDir);
	}

	read(path) {
		return readFileSync(resolve(this.cwd, path), "utf8");
	}

	/** The latest request that asked for a reply. */
	get last() {
		return this.backend.requests.at(-1);
	}

	piArgv(args = []) {
		const {
			runtime = RUNTIMES[0],
			piCli = PI_CLI,
			model = "openai-codex/gpt-6-sol",
			extensions = (ours) => [ours],
		} = this.#options;
		const loads = extensions(this.#extension).flatMap((path) => ["-e", resolve(this.cwd, path)]);
		return [RUNTIME_PATHS[runtime], piCli, ...(args.includes("--model") ? [] : ["--model", model]), ...loads, ...args];
	}

	/** Starts a program that disposal will stop. */
	spawn(argv, { env, ...options } = {}) {
		const child = Bun.spawn(argv, {
			cwd: this.cwd,
			env: { ...this.env, ...env },
			stdin: "ignore",
			stdout: "pipe",
			stderr: "pipe",
			...options,
		});
		this.#running.push({ process: child, close: () => Promise.all([child.kill(), child.exited]) });
		return child;
	}

	/** Runs a program to its end. */
	async run(argv, options = {}) {
		const child = this.spawn(argv, options);
		const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
		return { stdout, stderr, code };
	}

	print(prompt, args = []) {
		return this.run(this.piArgv([...args, "-p", prompt]));
	}

	/** Pi in RPC mode, once it answers. Pass `["--continue"]` to resume, `["--approve"]` to trust the project. */
	async rpc(args = []) {
		const pi = new RpcPi(this.piArgv([...args, "--mode", "rpc"]), { cwd: this.cwd, env: this.env }, this.backend);
		this.#running.push(pi);
		await pi.send("get_state");
		return pi;
	}

	screen(argv, options = {}) {
		const screen = new Screen(argv, { cwd: this.cwd, ...options, env: { ...this.env, ...options.env } });
		this.#running.push(screen);
		return screen;
	}

	/** Pi's TUI, once its footer shows the context use. */
	async tui(args = [], options = {}) {
		const argv = this.piArgv(args);
		const screen = this.screen(argv, options);
		await screen.shows(/%\/\d+/);
		// Pi lists the extensions after it has bound their shortcuts. A resumed session scrolls that list away.
		const resumes = args.some((arg) => /^--(continue|session)$/.test(arg));
		if (argv.includes("-e") && !resumes && !this.#options.piSettings?.quietStartup)
			await until(() => screen.raw.includes("[Extensions]"));
		return screen;
	}

	/** Runs the compiled `pi-codex` with its output piped. */
	async cli(args, options = {}) {
		return this.run([await binary(), ...args], options);
	}

	/** Runs the compiled `pi-codex` on a terminal. */
	async cliScreen(args, options = {}) {
		return this.screen([await binary(), ...args], options);
	}

	async [Symbol.asyncDispose]() {
		await Promise.all(
			this.#running.map(async (running) => {
				const force = setTimeout(() => running.process.kill("SIGKILL"), 10_000);
				await running.close();
				clearTimeout(force);
			}),
		);
		this.backend.close();
		rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
		if (this.backend.refused.length > 0) throw new Error(`The backend refused: ${this.backend.refused.join("; ")}`);
	}
}
