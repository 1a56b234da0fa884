/** Setup's offer of the sandbox. */
import { globalSettingsPath, loadSettings } from "../../src/config/load.ts";
import { saveSettings } from "../../src/config/save.ts";
import type { Settings } from "../../src/config/schema.ts";
import { requireSupportedSystem } from "../../src/sandbox/start.ts";
import { isInteractive } from "../ui/terminal.ts";

export type SandboxMode = Settings["sandbox"]["mode"];

/** Asks only a person who has not chosen yet, on a system that has a sandbox. Undefined leaves the setting alone. */
export async function askSandbox(agentDir: string): Promise<SandboxMode | undefined> {
	const { origins, problems } = loadSettings({ agentDir });
	const canSave = origins["sandbox.mode"] === "default" && !problems.some(({ level }) => level === "error");
	if (!isInteractive() || !canSave || process.platform === "win32") return undefined;
	const { choose } = await import("../ui/prompts.tsx");
	const mode = await choose<SandboxMode>("Keep the model in a sandbox? It then has to ask you for anything more.", [
		{ value: "off", label: "No sandbox", hint: "As in Pi: the model can do all that you can" },
		{ value: "workspace-write", label: "Workspace write", hint: "Writes only the project; no network" },
		{ value: "read-only", label: "Read only", hint: "Writes nothing; no network" },
	]);
	return mode === "off" ? undefined : mode;
}

export async function saveSandboxMode(agentDir: string, mode: SandboxMode): Promise<void> {
	if (mode !== "off") requireSupportedSystem();
	await saveSettings(globalSettingsPath(agentDir), { "sandbox.mode": mode });
}
