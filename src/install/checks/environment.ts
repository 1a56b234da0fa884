/** Checks of the machine, the settings and the stored state. */
import { chmodSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { findCustomTools } from "../../code-mode/custom-files.ts";
import { loadCustomTools } from "../../code-mode/custom-tools.ts";
import { CODEX_API, CODEX_BASE_URL, CODEX_PROVIDER, LOGIN_REMEDY } from "../../common/codex-login.ts";
import { errorMessage } from "../../common/errors.ts";
import { expandHome, statePath } from "../../common/paths.ts";
import { plural } from "../../common/text.ts";
import { entryValue, readDocument } from "../../config/document.ts";
import { settingsProblems } from "../../config/hints.ts";
import { minimalToolsPath } from "../../config/legacy.ts";
import { findDenoState } from "../../notebook/paths.ts";
import { COPILOT_REVIEW_DAYS, COPILOT_REVIEWED_AT } from "../../profiles/copilot.ts";
import { resolveProfile } from "../../profiles/resolve.ts";
import { globalMigrations } from "../migrate.ts";
import { piSetting } from "../pi-settings.ts";
import { runProgram } from "../run-program.ts";
import { displayPath } from "../system.ts";
import { type Facts, type Finding, fail, ok, RUN_FIX, warn } from "./check.ts";

const COPILOT = "github-copilot";
const DAY = 86_400_000;

export async function checkShell({ place }: Facts): Promise<Finding> {
	const configured = piSetting(place, "shellPath");
	const gitBash = join(process.env.ProgramFiles ?? "/", "Git", "bin", "bash.exe");
	const shell = configured
		? expandHome(String(configured))
		: ([gitBash, "/bin/bash"].find(existsSync) ?? Bun.which("bash") ?? "sh");
	const { fault } = await runProgram([shell, "-c", "exit 0"]);
	return fault
		? fail(`${shell} does not run: ${fault}.`, "Set shellPath in Pi's settings.json to a shell that does.")
		: ok(shell);
}

export function checkPty(): Finding {
	try {
		new Bun.Terminal({ cols: 80, rows: 24 }).close();
		return ok("A pseudo-terminal opens");
	} catch (error) {
		return fail(
			`No pseudo-terminal opens: ${errorMessage(error)}.`,
			"In a container, mount /dev/pts. Pipes work without it.",
		);
	}
}

export function checkSettings({ place, loaded }: Facts): Finding {
	const problems = settingsProblems(place, loaded);
	const say = (list: typeof problems) => list.map(({ message }) => message.split("\n")[0]).join("\n");
	const errors = problems.filter(({ level }) => level === "error");
	if (errors.length > 0) return fail(say(errors), "Correct the file. Until then it is neither used nor changed.");
	if (problems.length > 0) return warn(say(problems), "Correct the file, or use `pi-codex config`.");
	const older = globalMigrations(place.agentDir).length > 0;
	return ok(older ? "Valid; `pi-codex config migrate` would bring older files up to date" : "Valid");
}

/** Warns when the user's settings keep our tools from every GPT model. The self-test uses defaults, so it cannot tell. */
export function checkAdapter({ agentDir, loaded, table }: Facts): Finding | undefined {
	const model = { provider: CODEX_PROVIDER, id: "gpt", api: CODEX_API, baseUrl: CODEX_BASE_URL, input: [] };
	const { adapter, reason } = resolveProfile(model, loaded.settings, table);
	const kept = "GPT models keep Pi's own tools.";
	if (adapter !== "full") return warn(`${kept} ${reason}`, "If that is not meant, change it with `pi-codex config`.");
	if (table.autoEnable) return undefined;
	const file = displayPath(minimalToolsPath(agentDir, "config.json"));
	return warn(`${kept} autoEnable is off in ${file}.`, "If that is not meant, remove the key.");
}

/** The providers that Pi holds credentials for. The credentials themselves are never looked at. */
function logins(agentDir: string): string[] {
	const stored = readDocument(join(agentDir, "auth.json"))?.entries ?? new Map();
	const fromEnvironment: Record<string, unknown> = {
		openai: process.env.OPENAI_API_KEY,
		[COPILOT]: process.env.COPILOT_GITHUB_TOKEN,
	};
	return [CODEX_PROVIDER, "openai", COPILOT].filter(
		(provider) => entryValue(stored, provider) || fromEnvironment[provider],
	);
}

export function checkLogin({ agentDir }: Facts): Finding {
	const found = logins(agentDir);
	if (found.includes(CODEX_PROVIDER)) return ok(found.join(", "));
	const detail =
		found.length > 0
			? `Logged in to ${found.join(", ")}; usage and voice need Codex.`
			: "Pi has no login for GPT models.";
	return warn(detail, LOGIN_REMEDY);
}

export function checkCopilot({ agentDir }: Facts): Finding {
	const detail = `Copilot headers last reviewed ${COPILOT_REVIEWED_AT}`;
	const due = Date.now() - Date.parse(COPILOT_REVIEWED_AT) > COPILOT_REVIEW_DAYS * DAY;
	return due && logins(agentDir).includes(COPILOT)
		? warn(`${detail}.`, "If Copilot refuses requests, upgrade Pi and pi-codex.")
		: ok(detail);
}

export function checkPrivacy({ agentDir }: Facts): Finding | undefined {
	const dir = statePath(agentDir);
	const mode = statSync(dir, { throwIfNoEntry: false })?.mode;
	if (mode === undefined || process.platform === "win32") return undefined;
	if ((mode & 0o077) === 0) return ok(`${displayPath(dir)} is private`);
	return warn(`Other users can open ${displayPath(dir)}.`, RUN_FIX, () => chmodSync(dir, 0o700));
}

export function checkCustomTools({ place }: Facts): Finding | undefined {
	const found = findCustomTools(place.agentDir, place.trustedProject);
	const { tools, problems } = loadCustomTools(found.paths);
	const faults = [
		...found.problems,
		...problems,
		...tools.flatMap(({ path, fault }) => (fault ? `${displayPath(path)}: ${fault}` : [])),
	];
	if (faults.length > 0)
		return warn(faults.join("\n"), "Correct the file. Until then that tool fails when it is called.");
	return tools.length > 0 ? ok(plural(tools.length, "custom tool")) : undefined;
}

export function checkNotebook({ agentDir }: Facts): Finding | undefined {
	const dir = findDenoState(agentDir);
	if (!dir) return undefined;
	return warn(
		`${displayPath(dir)} holds Notebook state written by Deno, which is left untouched and not loaded.`,
		"Delete it once you no longer need it.",
	);
}
