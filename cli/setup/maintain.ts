import { defaultAgentDir } from "../../src/common/paths.ts";
import { gatherFacts } from "../../src/install/checks/check.ts";
import { repairHelper } from "../../src/install/checks/installation.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { displayPath } from "../../src/install/system.ts";
import { uninstall } from "../../src/install/uninstall.ts";
import { report } from "../doctor/report.ts";
import { confirm } from "../ui/ask.ts";
import { Cancelled, printLine } from "../ui/terminal.ts";

export async function runUninstall({ yes }: { yes?: boolean }): Promise<void> {
	const agentDir = defaultAgentDir();
	if (!(await confirm(`Remove pi-codex from ${displayPath(agentDir)}?`, { yes }))) throw new Cancelled();
	let steps = 0;
	for await (const line of uninstall(agentDir)) {
		printLine(line);
		steps++;
	}
	printLine(steps > 0 ? "Settings, sessions and usage history are kept." : "Setup has installed nothing here.");
}

export async function helperStatus({ json }: { json?: boolean }): Promise<void> {
	await report({ place: currentPlace(), names: ["helper"] }, { json });
}

export async function installHelpers(): Promise<void> {
	printLine((await repairHelper(gatherFacts(currentPlace()))) ? "Installed the helper." : "The helper is up to date.");
	await helperStatus({});
}
