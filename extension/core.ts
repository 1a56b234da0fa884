/** Starts each feature and hands it the services that it needs. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../src/common/errors.ts";
import { registerCodeMode } from "./code-mode/index.ts";
import { registerContext } from "./context/index.ts";
import { registerAutoReasoning } from "./controls/reasoning.ts";
import { registerTimeReminders } from "./controls/time.ts";
import { registerDeveloperMessages } from "./developer-messages/index.ts";
import { registerGuards } from "./guards/index.ts";
import { createHost } from "./host/create.ts";
import { registerHostedTools } from "./hosted/index.ts";
import { registerPatch } from "./patch/index.ts";
import { completeApi, IS_OLDER_PI, registerOlderPi, requestHooks } from "./pi-compat/older-pi/index.ts";
import { registerProfile } from "./profile/index.ts";
import { registerPrompt } from "./prompt/index.ts";
import { registerRewind } from "./rewind/index.ts";
import { registerSandbox } from "./sandbox/index.ts";
import { registerSettings } from "./settings/index.ts";
import { registerShell } from "./shell/index.ts";
import { registerTransport } from "./transport/index.ts";
import { registerUsage } from "./usage/index.ts";
import { registerViewImage } from "./view-image/index.ts";
import { registerVoice } from "./voice/index.ts";

export function activate(api: ExtensionAPI, buildDir: string): void {
	const pi = IS_OLDER_PI ? completeApi(api) : api;
	const host = createHost(pi, buildDir);

	/** A feature that cannot start is reported and takes down only those that need it. */
	function start<T>(feature: string, register: (given: typeof host) => T): T | undefined {
		try {
			return register(host);
		} catch (error) {
			pi.on("session_start", () => host.tell(`pi-codex runs without ${feature}: ${errorMessage(error)}`, "error"));
			return undefined;
		}
	}

	/** For a feature that a Pi before 0.99.1 cannot run. */
	const startUnlessOlderPi: typeof start = IS_OLDER_PI ? () => undefined : start;

	const transport = startUnlessOlderPi(
		"its transport, hosted tools, context management and usage tracking",
		registerTransport,
	);
	// No tool of ours may act where other extensions' guards could not see it.
	const guards = start("any of its tools", registerGuards);
	const patcher = guards && start("apply_patch, the shell tools and Code Mode", registerPatch);
	// Nothing that starts a process or saves a file runs without it, so that a sandbox setting can never be ignored.
	const sandbox = patcher && start("the shell tools, hosted tools and Code Mode", () => registerSandbox(host, patcher));
	const shells =
		guards &&
		patcher &&
		sandbox &&
		start("the shell tools and Code Mode", () => registerShell(host, patcher, guards, sandbox));
	if (patcher) start("undo and rewind", () => registerRewind(host, patcher));
	if (guards) start("view_image", registerViewImage);
	const requests = IS_OLDER_PI ? requestHooks(host) : transport;
	if (requests && sandbox) start("hosted tools", () => registerHostedTools(host, requests, sandbox));
	if (shells && patcher && sandbox)
		startUnlessOlderPi("Code Mode", () => registerCodeMode(host, shells, patcher, sandbox, transport));
	// Before context management, so that the phone remote hears of a compaction when it begins.
	startUnlessOlderPi("voice", () => registerVoice(host, shells));
	if (transport) start("context management", () => registerContext(host, transport, shells ?? { live: () => [] }));
	const usage = transport && start("usage tracking", () => registerUsage(host, transport));
	startUnlessOlderPi("change_reasoning", registerAutoReasoning);
	startUnlessOlderPi("time reminders", registerTimeReminders);
	start("/codex status and the Copilot headers", () => registerProfile(host, { transport, usage }));
	start("its prompt", IS_OLDER_PI ? registerOlderPi : registerPrompt);
	startUnlessOlderPi("developer messages", registerDeveloperMessages);
	start("/codex", registerSettings);
}
