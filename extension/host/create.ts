/** Builds the host. It keeps the settings, the profile and the active tools in step with the model and the files. */
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { explainError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { fileRequest, type ProjectFile } from "../../src/config/consent.ts";
import { reviewProject } from "../../src/config/project.ts";
import { locateHelper } from "../../src/helper/locate.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import { inactiveProfile, type ModelFacts } from "../../src/profiles/resolve.ts";
import { workingRules } from "../../src/prompt/text.ts";
import { resolveProfileForThisPi } from "../pi-compat/older-pi/limits.ts";
import { createCallDialogs } from "./call-dialogs.ts";
import type { Host, Objection, Panel, Subcommand, ToolOffer } from "./host.ts";
import { watchKeyboard } from "./keyboard.ts";
import { createLoadout } from "./loadout.ts";
import { createQuestions } from "./questions.ts";
import { createSettingsStore, type SettingsStore } from "./settings.ts";
import { createStatusLine } from "./status.ts";

/** The host, with what the features added to it. Only the prompt and `/codex` read these. */
export interface HostInternals extends Host {
	readonly store: SettingsStore;
	readonly guidance: Parameters<Host["addGuidance"]>[0][];
	readonly commands: Subcommand[];
	readonly panels: Panel[];
	/** Catches up with a change that someone else has made to the active tools. */
	followActiveTools(ctx: ExtensionContext): void;
}

export function createHost(pi: ExtensionAPI, buildDir: string): HostInternals {
	const agentDir = getAgentDir();
	const listeners: ((ctx: ExtensionContext) => void)[] = [];
	const offers: ToolOffer[] = [];
	const warnedOf = new Set<string>();
	/** The context of the running session. */
	let session: ExtensionContext | undefined;
	let profile = inactiveProfile("The session has not started.");
	const objectionChecks: Parameters<Host["addObjection"]>[0][] = [];
	let objection: Objection | undefined;

	const store = createSettingsStore(pi, agentDir, (ctx) => {
		session = ctx;
		for (const { level, message } of store.current().problems) if (level !== "note") warnOnce(message);
		update(ctx, ctx.model);
	});
	const settings = () => store.current().settings;
	const status = createStatusLine(settings, () => profile);
	const questions = createQuestions(() => session, watchKeyboard(pi));
	const callDialogs = createCallDialogs(pi);
	const loadout = createLoadout(pi, () => offers.map((offer) => offer.name));
	const offeredTools = () => offers.filter((offer) => offer.when(profile, settings()));

	function profileFor(model: ExtensionContext["model"]): Profile {
		const facts = model && { ...model, usesOAuth: session?.modelRegistry.isUsingOAuth(model) };
		const resolved = resolveProfileForThisPi(facts, settings(), store.current().table, objection?.cause);
		const remedy = resolved.adapter !== "off" && objection?.remedy;
		return remedy ? { ...resolved, reason: `${resolved.reason} ${remedy}` } : resolved;
	}

	function objectionTo(ctx: ExtensionContext, model: ModelFacts | undefined): Objection | undefined {
		const { table } = store.current();
		const wanted = resolveProfileForThisPi(model, settings(), table);
		const raised = objectionChecks.map((check) => check(ctx)).find(Boolean);
		const cause = wanted.adapter === "full" && loadout.reasonToKeepPiTools(ctx, wanted, table.autoEnable);
		return cause ? { cause } : wanted.adapter === "off" ? undefined : raised;
	}

	function update(ctx: ExtensionContext, model: ExtensionContext["model"]): void {
		objection = objectionTo(ctx, model);
		profile = profileFor(model);
		for (const listener of listeners) {
			try {
				listener(ctx);
			} catch (error) {
				warnOnce(explainError(error));
			}
		}
		refreshTools();
		status.draw(ctx);
		warnOfObjection();
	}

	function refreshTools(): void {
		const wanted = offeredTools().map((offer) => offer.name);
		if (session) loadout.apply(session, profile, wanted);
	}

	/** Follows a change that Pi or another extension has made to the tools. Pi has no event for one. */
	function followTools(_event: unknown, ctx: ExtensionContext): void {
		if (!session) return;
		const raisedNow = objectionChecks.some((check) => check(ctx));
		if (!raisedNow && !loadout.changedByOthers()) return;
		if (objectionTo(ctx, ctx.model)?.cause === objection?.cause) refreshTools();
		else update(ctx, ctx.model);
	}

	function warnOfObjection(): void {
		// Under --no-tools or with autoEnable off, the user has what they asked for.
		if (objection && pi.getAllTools().length > 0 && store.current().table.autoEnable) warnOnce(profile.reason);
	}

	function projectAllows(file: ProjectFile, ctx: ExtensionContext): boolean {
		const { trustedProject, approvedInPi } = store.place(ctx);
		if (!trustedProject) return false;
		if (reviewProject(agentDir, trustedProject, approvedInPi).allowsFile(file)) return true;
		// A file that is as it was when the settings were read has been asked about, or named, already.
		const { id, description } = fileRequest(trustedProject, file);
		if (!store.current().withheld.some((request) => request.id === id))
			warnOnce(`${description} is not used until you run /codex allow.`, id);
		return false;
	}

	function tell(text: string, level: "info" | "warning" | "error" = "info"): void {
		if (session?.hasUI) session.ui.notify(inert(text), level);
		else process.stderr.write(`${inert(text)}\n`);
	}

	function warnOnce(text: string, subject = text): void {
		if (!warnedOf.has(subject)) tell(`pi-codex: ${text}`, "warning");
		warnedOf.add(subject);
	}

	pi.on("model_select", (event, ctx) => void (session && update(ctx, event.model)));
	// Pi restores the tools that the destination had, which may belong to another model or mode.
	pi.on("session_tree", (event, ctx) => {
		loadout.reset();
		followTools(event, ctx);
	});
	pi.on("before_agent_start", followTools);
	pi.on("turn_start", followTools);
	pi.on("session_shutdown", () => {
		session = undefined;
		questions.dismissAll();
	});

	const host: HostInternals = {
		pi,
		agentDir,
		buildDir,
		store,
		guidance: [workingRules],
		commands: [],
		panels: [],
		followActiveTools: (ctx) => void (loadout.changedByOthers() && followTools(undefined, ctx)),
		settings,
		saveSettings: store.save,
		projectAllows,
		profile: () => profile,
		profileFor,
		onChange: (listener) => void listeners.push(listener),
		context: () => session,
		offerTool: (offer) => void offers.push(offer),
		offeredTools,
		refreshTools,
		addObjection: (check) => void objectionChecks.push(check),
		addGuidance: (lines) => void host.guidance.push(lines),
		addCommand: (command) => void host.commands.push(command),
		addPanel: (panel) => void host.panels.push(panel),
		setStatus: (part, text, tone = "dim") => status.set(part, text, tone, session),
		tell,
		warnOnce,
		ask: (question, signal) => callDialogs.during(() => questions.ask(question, signal)),
		callDialogs,
		questions,
		helperCommand: () => locateHelper({ customDir: settings().tools.customRustBinariesDir, buildDir }),
	};
	return host;
}
