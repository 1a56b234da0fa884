/** `pi-codex usage`: the limits, and the spend in the current window. */
import { defaultAgentDir } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import { codexSources, piSources } from "../../src/usage/import/sources.ts";
import { usualPlaces } from "../../src/usage/ledgers.ts";
import { refreshUsage } from "../../src/usage/refresh.ts";
import { overviewLines, problemText } from "../../src/usage/text.ts";
import { printJson, printNote } from "../ui/terminal.ts";
import { runImport } from "./importing.ts";
import { storedLogin } from "./login.ts";
import { adoptTimezone, type OutputOptions, printLines, stdoutCanvas } from "./output.ts";

export async function showCurrent(options: OutputOptions & { provider?: string }): Promise<void> {
	adoptTimezone(options);
	const agentDir = defaultAgentDir();
	const places = usualPlaces(agentDir, await piSources(agentDir), codexSources());
	const login = () => storedLogin(agentDir, options.provider);
	const usage = await runImport((importOptions) => refreshUsage({ ...importOptions, places, login }));
	if (usage.problem) printNote(`${inert(problemText(usage.problem))}\n`);
	const canvas = stdoutCanvas();
	if (options.json) printJson(usage);
	else printLines(canvas, overviewLines(canvas, usage));
}
