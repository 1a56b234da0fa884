/** Runs the checks, reports them in order, and repairs what it is allowed to. */
import { explainError } from "../common/errors.ts";
import type { SettingsLocation } from "../config/load.ts";
import { checkLedger } from "../usage/store.ts";
import { checkAudio } from "../voice/devices.ts";
import { type Facts, type Finding, fail, gatherFacts } from "./checks/check.ts";
import * as environment from "./checks/environment.ts";
import * as installation from "./checks/installation.ts";
import { checkSandbox } from "./checks/sandbox.ts";

export interface Check extends Pick<Finding, "status" | "detail"> {
	id: string;
	fix: string | null;
}

/** Returns undefined when it has nothing to report, such as the check of a feature that is off. */
type Checker = (facts: Facts) => Finding | undefined | Promise<Finding | undefined>;

const CHECKS = {
	pi: installation.checkPi,
	runtime: installation.checkRuntime,
	extension: installation.checkExtension,
	helper: installation.checkHelper,
	command: installation.checkCommand,
	copies: installation.checkCopies,
	clashes: installation.checkClashes,
	imports: installation.checkImports,
	shell: environment.checkShell,
	pty: environment.checkPty,
	sandbox: checkSandbox,
	settings: environment.checkSettings,
	adapter: environment.checkAdapter,
	tools: environment.checkCustomTools,
	notebook: environment.checkNotebook,
	state: environment.checkPrivacy,
	ledger: ({ agentDir }) => checkLedger(agentDir),
	login: environment.checkLogin,
	audio: ({ loaded }) => checkAudio([process.execPath], loaded.settings.voice),
	copilot: environment.checkCopilot,
} satisfies Record<string, Checker>;

export type CheckName = keyof typeof CHECKS | "self-test";

export const ALL_CHECKS = [...Object.keys(CHECKS), "self-test"] as CheckName[];

export interface CheckRequest {
	place: SettingsLocation;
	names: readonly CheckName[];
	/** Run the repair of each finding that has one. */
	fix?: boolean;
	onStart?(name: CheckName): void;
	onCheck?(check: Check): void;
}

export async function runChecks({ place, names, fix, onStart, onCheck }: CheckRequest): Promise<Check[]> {
	let facts = gatherFacts(place);

	async function findings(name: CheckName): Promise<Record<string, Finding | undefined>> {
		if (name === "self-test") return (await import("./checks/self-test.ts")).checkSelfTest(facts);
		const check: Checker = CHECKS[name];
		const finding = await check(facts);
		if (!fix || !finding?.repair) return { [name]: finding };
		await finding.repair();
		facts = { ...gatherFacts(place), pi: facts.pi };
		const after = await check(facts);
		const prefix = after?.status === "ok" ? "Repaired:" : "Repaired, but";
		return { [name]: after && !after.repair ? { ...after, detail: `${prefix} ${after.detail}` } : after };
	}

	const run = (name: CheckName) => findings(name).catch((error) => ({ [name]: failure(error) }));
	// A repair changes what later checks find, so with --fix they run in turn. Otherwise they all start at once.
	const started = fix ? [] : names.map(run);
	const checks: Check[] = [];
	for (const [at, name] of names.entries()) {
		onStart?.(name);
		for (const [id, finding] of Object.entries(await (started[at] ?? run(name)))) {
			// One unreadable file fails every check that needs it. Report it only once.
			if (!finding || (id === name && checks.some(({ detail }) => detail === finding.detail))) continue;
			const check = { id, status: finding.status, detail: finding.detail, fix: finding.fix ?? null };
			checks.push(check);
			onCheck?.(check);
		}
	}
	return checks;
}

function failure(error: unknown): Finding {
	const [cause = "", remedy = "Mend that and run the check again."] = explainError(error).split("\n");
	return fail(cause, remedy);
}

export const isHealthy = (checks: readonly Check[]) => checks.every(({ status }) => status !== "fail");
