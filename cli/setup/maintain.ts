/** The `uninstall` and `helpers` commands. */
import { defaultAgentDir } from "../../src/common/paths.ts";
import { gatherFacts } from "../../src/install/checks/check.ts";
import { repairHelper } from "../../src/install/checks/repairs.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { uninstall, uninstallQuestion } from "../../src/install/uninstall.ts";
import { report } from "../doctor/report.ts";
import { confirm } from "../ui/ask.ts";
import { Cancelled, printLine } from "../ui/terminal.ts";

export async function runUninstall({ yes }: { yes?: boolean }): Promise<void> {
	const agentDir = defaultAgentDir();
	if (!(await confirm(uninstallQuestion(agentDir), { yes }))) throw new Cancelled();
	await uninstall(agentDir, printLine);
}

export async function helperStatus({ json }: { json?: boolean }): Promise<void> {
	await report({ place: currentPlace(), names: ["helper"] }, { json });
}

export async function installHelpers(): Promise<void> {
	printLine((await repairHelper(gatherFacts(currentPlace()))) ? "Installed the helper." : "The helper is up to date.");
	await helperStatus({});
}
