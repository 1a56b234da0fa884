/** Proves on scratch files that the sandbox starts on this machine and blocks a write outside its project. */
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { errorMessage, UserError } from "../../common/errors.ts";
import type { HelperCommand } from "../../helper/start.ts";
import { buildPolicy } from "../../sandbox/policy.ts";
import { requireSupportedSystem, startSandbox } from "../../sandbox/start.ts";
import { type Facts, type Finding, fail, ok } from "./check.ts";

const TURN_OFF = "Turn it off with `pi-codex config set sandbox.mode off`.";
const PROBE_TIMEOUT_MS = 20_000;

/** Undefined while the sandbox is off. */
export async function checkSandbox({ loaded, helper }: Facts): Promise<Finding | undefined> {
	const { mode, network } = loaded.settings.sandbox;
	if (mode === "off") return undefined;
	try {
		await proveContainment(helper(), network);
		return ok(`${mode}, network ${network ? "on" : "off"}. It blocked a write outside a scratch project`);
	} catch (error) {
		const remedy = (error instanceof UserError && error.remedy) || TURN_OFF;
		return fail(`The sandbox does not work, so the model can run nothing. ${errorMessage(error)}`, remedy);
	}
}

async function proveContainment(helper: HelperCommand, network: boolean): Promise<void> {
	requireSupportedSystem();
	const scratch = realpathSync(mkdtempSync(join(tmpdir(), "pi-codex-doctor-")));
	const [cwd, temp, agentDir] = [join(scratch, "project"), join(scratch, "tmp"), join(scratch, "agent")];
	try {
		for (const folder of [cwd, temp]) mkdirSync(folder);
		const source = { network, writableRoots: [], cwd, temp, agentDir, ownCode: [] };
		const sandbox = await startSandbox(buildPolicy({ ...source, mode: "workspace-write" }), helper);
		const [allowed, ...forbidden] = [join(cwd, "file"), join(scratch, "file"), join(cwd, ".pi", "file")] as const;
		const writeEach = ["/bin/sh", "-c", 'for file; do echo >"$file"; done', "sh", allowed, ...forbidden] as const;
		const [program, ...args] = sandbox.inside.wrap(writeEach);
		await new Promise((done) => execFile(program, args, { timeout: PROBE_TIMEOUT_MS }, done));
		await sandbox.close();
		if (forbidden.some((file) => existsSync(file))) throw new Error("It let a forbidden write through.");
		if (!existsSync(allowed)) throw new Error("It blocked a write inside the project.");
	} finally {
		rmSync(scratch, { recursive: true, force: true });
	}
}
