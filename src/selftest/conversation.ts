/** One run of a real Pi in a scratch folder, in which we play the model. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CODEX_PROVIDER } from "../common/codex-login.ts";
import { readText } from "../common/files.ts";
import { within } from "../common/values.ts";
import { globalSettingsPath } from "../config/load.ts";
import { loopbackAuth } from "./account.ts";
import { Backend } from "./backend.ts";
import { type ModelRequest, toolOutputs } from "./inspect.ts";
import { call, type Item } from "./replies.ts";

/** Which Pi to start, and with which settings. */
export interface PiSetup {
	/** The program that starts Pi. */
	pi: string;
	/** Pi's `settings.json`, which names the extensions to load. */
	piSettings: object;
	/** pi-codex's settings. */
	settings: object;
}

export interface Conversation {
	/** Pi's working directory. */
	cwd: string;
	firstRequest(): Promise<ModelRequest>;
	/** Calls a tool as the model would, and resolves to the output that the model would get. */
	use(name: string, input: unknown): Promise<Item>;
}

const MODEL = `${CODEX_PROVIDER}/gpt-6-sol`;
const TIME_LIMIT = 90_000;
const TIME_TO_QUIT = 3_000;

/** Starts Pi against a loopback backend, lets `talk` answer its requests, and removes all of it afterwards. */
export async function runScratchPi<T>(setup: PiSetup, talk: (conversation: Conversation) => Promise<T>): Promise<T> {
	await using cleanUp = new AsyncDisposableStack();
	const root = mkdtempSync(join(tmpdir(), "pi-codex-selftest-"));
	const removeScratch = () => rmSync(root, { recursive: true, force: true, maxRetries: 3 });
	cleanUp.defer(removeScratch);
	const backend = cleanUp.adopt(await Backend.start(), (started) => started.close());
	const cwd = join(root, "project");
	mkdirSync(cwd);

	let request = Promise.withResolvers<ModelRequest>();
	let reply = Promise.withResolvers<Item>();
	const first = request.promise;
	backend.fallback = (received) => {
		reply = Promise.withResolvers();
		request.resolve(received);
		return reply.promise;
	};

	// A pipe would stay open, and keep us running, for as long as any process that an extension started.
	const stderr = join(root, "stderr");
	const pi = Bun.spawn([setup.pi, "--model", MODEL, "-p", "self-test"], {
		cwd,
		env: scratchEnvironment(prepareAgentDir(join(root, "agent"), setup, backend.origin)),
		stdio: ["ignore", "ignore", Bun.file(stderr)],
		timeout: TIME_LIMIT,
		killSignal: "SIGKILL",
	});
	const interrupted = () => {
		pi.kill("SIGKILL");
		removeScratch();
	};
	process.once("exit", interrupted);
	cleanUp.defer(async () => {
		pi.kill();
		if ((await within(TIME_TO_QUIT, pi.exited)) === undefined) pi.kill("SIGKILL");
		await pi.exited;
		process.off("exit", interrupted);
	});
	const ended = pi.exited.then((): never => {
		if (pi.signalCode === "SIGKILL") throw new Error(`Pi did not finish within ${TIME_LIMIT / 1000} seconds.`);
		throw new Error(`Pi stopped: ${backend.refused[0] ?? (readText(stderr)?.trim() || `exit code ${pi.exitCode}`)}`);
	});
	ended.catch(() => {});
	const firstRequest = () => Promise.race([first, ended]);

	return await talk({
		cwd,
		firstRequest,
		async use(name, input) {
			await firstRequest();
			const item = call(name, input);
			request = Promise.withResolvers();
			reply.resolve(item);
			const outputs = toolOutputs(await Promise.race([request.promise, ended]));
			return outputs.find((output) => output.call_id === item.call_id) ?? {};
		},
	});
}

function prepareAgentDir(agentDir: string, { piSettings, settings }: PiSetup, origin: string): string {
	mkdirSync(agentDir);
	const write = (path: string, data: object) => writeFileSync(path, JSON.stringify(data));
	write(join(agentDir, "auth.json"), { [CODEX_PROVIDER]: loopbackAuth() });
	write(join(agentDir, "models.json"), { providers: { [CODEX_PROVIDER]: { baseUrl: `${origin}/backend-api` } } });
	write(join(agentDir, "settings.json"), { ...piSettings, retry: { enabled: false } });
	write(globalSettingsPath(agentDir), settings);
	return agentDir;
}

/** The user's environment, which version managers need, without what would lead Pi out of the scratch folder. */
function scratchEnvironment(agentDir: string): Record<string, string | undefined> {
	const kept = Object.entries(process.env).filter(([name]) => !/^PI_CODING_AGENT_|^PI_CODEX_|_proxy$/i.test(name));
	return { ...Object.fromEntries(kept), PI_CODING_AGENT_DIR: agentDir, PI_OFFLINE: "1", PI_TELEMETRY: "0" };
}
