/** Starts each feature and hands it the services that it needs. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerCodeMode } from "./code-mode/index.ts";
import { registerContext } from "./context/index.ts";
import { registerAutoReasoning } from "./controls/reasoning.ts";
import { registerTimeReminders } from "./controls/time.ts";
import { registerDeveloperMessages } from "./developer-messages/index.ts";
import { createHost } from "./host/create.ts";
import { registerHostedTools } from "./hosted/index.ts";
import { registerPatch } from "./patch/index.ts";
import { registerProfile } from "./profile/index.ts";
import { registerPrompt } from "./prompt/index.ts";
import { registerSettings } from "./settings/index.ts";
import { registerShell } from "./shell/index.ts";
import { registerTransport } from "./transport/index.ts";
import { registerUsage } from "./usage/index.ts";
import { registerViewImage } from "./view-image/index.ts";
import { registerVoice } from "./voice/index.ts";

export function activate(pi: ExtensionAPI, buildDir: string): void {
	const host = createHost(pi, buildDir);
	const transport = registerTransport(host);
	const shells = registerShell(host, registerPatch(host));
	registerViewImage(host);
	registerHostedTools(host, transport);
	registerCodeMode(host, shells);
	registerContext(host, transport, shells);
	registerUsage(host, transport);
	registerVoice(host);
	registerAutoReasoning(host);
	registerTimeReminders(host);
	registerProfile(host);
	registerPrompt(host);
	registerDeveloperMessages(host);
	registerSettings(host);
}
