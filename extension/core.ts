/** Starts each feature and hands it the services that it needs. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../src/common/errors.ts";
import { registerCodeMode } from "./code-mode/index.ts";
import { registerContext } from "./context/index.ts";
import { registerAutoReasoning } from "./controls/reasoning.ts";
import { registerTimeReminders } from "./controls/time.ts";
import { registerDeveloperMessages } from "./developer-messages/index.ts";
import { registerGuards } from "./guards/index.ts";
import { createHost, type HostInternals } from "./host/create.ts";
import { registerHostedTools } from "./hosted/index.ts";
import { registerPatch } from "./patch/index.ts";
import { completeApi, IS_OLDER_PI, registerOlderPi, requestHooks } from "./pi-compat/older-pi/index.ts";
import { registerProfile } from "./profile/index.ts";
import { registerPrompt } from "./prompt/index.ts";
import { registerRewind } from "./rewind/index.ts";
import { registerSandbox } from "./sandbox/index.ts";
import { registerSettings } from "./settings/index.ts";
import { registerShell, type ShellService } from "./shell/index.ts";
import { registerTransport, type Transport } from "./transport/index.ts";
import { registerUsage } from "./usage/index.ts";
import { registerViewImage } from "./view-image/index.ts";
import { registerVoice } from "./voice/index.ts";

/** A feature that cannot start is reported, and takes down only those that need its service. */
function start<Service>(
	host: HostInternals,
	feature: string,
	register: (host: HostInternals) => Service,
): Service | undefined {
	try {
		return register(host);
	} catch (error) {
		host.pi.on("session_start", () => host.tell(`pi-codex runs without ${feature}: ${errorMessage(error)}`, "error"));
		return undefined;
	}
}

/** For a feature that a Pi before 0.99.1 cannot run. */
const startUnlessOlderPi: typeof start = IS_OLDER_PI ? () => undefined : start;

/** The order matters: Pi calls the features' hooks in the order in which they start. */
export function activate(api: ExtensionAPI, buildDir: string): void {
	const host = createHost(IS_OLDER_PI ? completeApi(api) : api, buildDir);
	const transport = startUnlessOlderPi(
		host,
		"its transport, hosted tools, context management and usage tracking",
		registerTransport,
	);
	const shells = startTools(host, transport);
	// Before context management, so that the phone remote hears of a compaction when it begins.
	startUnlessOlderPi(host, "voice", () => registerVoice(host, shells));
	if (transport)
		start(host, "context management", () => registerContext(host, transport, shells ?? { live: () => [] }));
	const usage = transport && start(host, "usage tracking", () => registerUsage(host, transport));
	startUnlessOlderPi(host, "change_reasoning", registerAutoReasoning);
	startUnlessOlderPi(host, "the date and time reminders", registerTimeReminders);
	start(host, "/codex status and the Copilot headers", () => registerProfile(host, { transport, usage }));
	start(host, "its prompt", IS_OLDER_PI ? registerOlderPi : registerPrompt);
	startUnlessOlderPi(host, "developer messages", registerDeveloperMessages);
	start(host, "/codex", registerSettings);
}

/** Each protection starts before the tools that it covers, so that none of them can run without it. */
function startTools(host: HostInternals, transport: Transport | undefined): ShellService | undefined {
	const guards = start(host, "any of its tools", registerGuards);
	if (!guards) return undefined;
	const patcher = start(host, "any of its tools", registerPatch);
	if (!patcher) return undefined;
	const sandbox = start(host, "the sandbox and the tools that it covers", () => registerSandbox(host, patcher));
	if (!sandbox) return undefined;

	const shells = start(host, "the shell tools and Code Mode", () => registerShell(host, patcher, guards, sandbox));
	start(host, "undo and rewind", () => registerRewind(host, patcher));
	start(host, "view_image", registerViewImage);
	const requests = IS_OLDER_PI ? requestHooks(host) : transport;
	if (requests) start(host, "hosted tools", () => registerHostedTools(host, requests, sandbox));
	if (shells) startUnlessOlderPi(host, "Code Mode", () => registerCodeMode(host, shells, patcher, sandbox, transport));
	return shells;
}
