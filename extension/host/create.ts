import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { explainError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { locateHelper } from "../../src/helper/locate.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import { inactiveProfile, type ModelFacts, resolveProfile } from "../../src/profiles/resolve.ts";
import type { Host, Panel, Subcommand, ToolOffer } from "./host.ts";
import { switchTools } from "./loadout.ts";
import { createSettingsStore, type SettingsStore } from "./settings.ts";
import { createStatusLine } from "./status.ts";

/** The host, with what the features added to it. Only the prompt and `/codex` read these. */
export interface HostInternals extends Host {
	readonly store: SettingsStore;
	readonly guidance: Parameters<Host["addGuidance"]>[0][];
	readonly commands: Subcommand[];
	readonly panels: Panel[];
}

/** Without any one of these, the rest would be half an adapter. */
const ESSENTIAL_TOOLS = ["exec_command", "write_stdin", "apply_patch", "exec"];

export function createHost(pi: ExtensionAPI, buildDir: string): HostInternals {
	const agentDir = getAgentDir();
	const listeners: ((ctx: ExtensionContext) => void)[] = [];
	const offers: ToolOffer[] = [];
	const told = new Set<string>();
	let live: ExtensionContext | undefined;
	let profile = inactiveProfile("The session has not started.");
	/** Why our tools cannot be used in this process, if an allowlist keeps some of them out. */
	let refusal: string | undefined;

	const store = createSettingsStore(pi, agentDir, (ctx) => {
		live = ctx;
		for (const { level, message } of store.current().problems) if (level !== "note") warnOnce(message);
		update(ctx, ctx.model);
	});
	const settings = () => store.current().settings;
	const status = createStatusLine(settings, () => profile);
	const offered = (by: Profile) => offers.filter((offer) => offer.when(by, settings()));

	function profileFor(model: ModelFacts | undefined): Profile {
		return refusal ? inactiveProfile(refusal) : resolveProfile(model, settings(), store.current().table);
	}

	function update(ctx: ExtensionContext, model: ModelFacts | undefined): void {
		refusal = undefined;
		profile = profileFor(model);
		const registered = new Set(pi.getAllTools().map((tool) => tool.name));
		const missing = offered(profile).flatMap(({ name }) =>
			ESSENTIAL_TOOLS.includes(name) && !registered.has(name) ? name : [],
		);
		if (profile.adapter === "full" && missing.length > 0) {
			refusal = `Pi's tool selection leaves out ${missing.join(", ")}, so Pi's own tools stay in use.`;
			profile = profileFor(model);
			warnOnce(refusal);
		}
		for (const listener of listeners) {
			try {
				listener(ctx);
			} catch (error) {
				warnOnce(explainError(error));
			}
		}
		refreshTools();
		status.draw(ctx);
	}

	function refreshTools(): void {
		const names = (list: ToolOffer[]) => list.map((offer) => offer.name);
		if (live) switchTools(pi, live, profile, names(offers), names(offered(profile)));
	}

	function tell(text: string, level: "info" | "warning" | "error" = "info"): void {
		if (live?.hasUI) live.ui.notify(inert(text), level);
		else process.stderr.write(`${inert(text)}\n`);
	}

	function warnOnce(text: string): void {
		if (!told.has(text)) tell(`pi-codex: ${text}`, "warning");
		told.add(text);
	}

	pi.on("model_select", (event, ctx) => void (live && update(ctx, event.model)));
	// Pi restores the tools that the destination had, which may belong to another model or mode.
	pi.on("session_tree", refreshTools);
	pi.on("session_shutdown", () => {
		live = undefined;
	});

	const host: HostInternals = {
		pi,
		agentDir,
		buildDir,
		store,
		guidance: [],
		commands: [],
		panels: [],
		settings,
		saveSettings: store.save,
		profile: () => profile,
		profileFor,
		onChange: (listener) => void listeners.push(listener),
		context: () => live,
		offerTool: (offer) => void offers.push(offer),
		offeredTools: () => offered(profile),
		refreshTools,
		addGuidance: (lines) => void host.guidance.push(lines),
		addCommand: (command) => void host.commands.push(command),
		addPanel: (panel) => void host.panels.push(panel),
		setStatus: (part, text) => status.set(part, text, live),
		tell,
		helperCommand: () => locateHelper({ customDir: settings().tools.customRustBinariesDir, buildDir }),
	};
	return host;
}
