/** What every feature is given. Features know the host and the services passed to them, never each other's insides. */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ProjectFile } from "../../src/config/consent.ts";
import type { Settings, SettingValues } from "../../src/config/schema.ts";
import type { HelperCommand } from "../../src/helper/start.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { CallDialogs } from "./call-dialogs.ts";
import type { Questions } from "./questions.ts";
import type { StatusPart, StatusTone } from "./status.ts";

export interface Host {
	readonly pi: ExtensionAPI;
	readonly agentDir: string;
	/** The folder that holds `extension/` and the binary. */
	readonly buildDir: string;

	/** The settings in force. A change made during a run takes effect when it settles. Global until a session starts. */
	settings(): Settings;
	/** Writes to the file in use (project if there is one, else global). `undefined` removes a key. */
	saveSettings(changes: SettingValues, ctx: ExtensionContext): Promise<void>;
	/** Whether this file in the project's `.pi` may be read. If it waits for consent, the user is told once. */
	projectAllows(file: ProjectFile, ctx: ExtensionContext): boolean;
	/** The profile of the selected model. */
	profile(): Profile;
	profileFor(model: Model<Api> | undefined): Profile;
	/** Runs at session start and whenever the model or settings change, before the offered tools are switched. */
	onChange(listener: (ctx: ExtensionContext) => void): void;
	/** The live session's context, for work that no event started. Undefined before start and after shutdown. */
	context(): ExtensionContext | undefined;

	/** Keeps a tool active exactly while `offer.when` is true. Register the tool with `defaultActive: false`. */
	offerTool(offer: ToolOffer): void;
	/** The offers whose `when` is true now. */
	offeredTools(): ToolOffer[];
	/** Evaluates every offer again. Call it when a `when` depends on something other than the profile and settings. */
	refreshTools(): void;
	/** Keeps Pi's own tools in place of ours whenever `check` objects. It runs at session start and before each run. */
	addObjection(check: (ctx: ExtensionContext) => Objection | undefined): void;
	/** Adds lines to our section of the system prompt. They must not change within a session without cause. */
	addGuidance(lines: (profile: Profile, ctx: ExtensionContext) => string[]): void;

	/** Adds `/codex <name> …`. */
	addCommand(command: Subcommand): void;
	/** Adds what a tab of `/codex` shows under its settings. */
	addPanel(panel: Panel): void;
	/** Sets one part of the footer status. Shown in the TUI only. */
	setStatus(part: StatusPart, text: string | undefined, tone?: StatusTone): void;
	/** Shows plain text to the user in any mode: a notification with a UI, stderr without. */
	tell(text: string, level?: "info" | "warning" | "error"): void;
	/** Shows a warning, unless this session has already had one about `subject`, which defaults to the text. */
	warnOnce(text: string, subject?: string): void;
	/** Asks the user, in Pi and on the phone remote alike. */
	readonly ask: Questions["ask"];
	readonly callDialogs: CallDialogs;
	/** The open questions, for a remote that shows and answers them. */
	readonly questions: Omit<Questions, "ask">;

	/** How to run the helper. Throws a `UserError` when there is none. */
	helperCommand(): HelperCommand;
}

export interface ToolOffer {
	name: string;
	when(profile: Profile, settings: Settings): boolean;
	/** How a cell calls it, on one line. A tool with this sits behind `exec` in Code and Notebook modes. */
	usage?: string;
}

/** Why Pi's tools must stay although the settings would replace them. */
export interface Objection {
	/** A sentence without its full stop. */
	cause: string;
	remedy?: string;
}

export interface Subcommand {
	name: string;
	description: string;
	/** Words that may follow the name, for completion. */
	actions?: readonly string[];
	/** Errors are shown to the user. Without words, a name that is also a tab opens that tab in the TUI instead. */
	run(words: string[], ctx: ExtensionCommandContext): Promise<void> | void;
}

export interface Panel {
	tab: "general" | "context" | "tools" | "openai" | "display" | "voice" | "usage";
	/** Called when the tab is first shown. `redraw` repaints after data arrived. */
	open(ctx: ExtensionCommandContext, redraw: () => void): PanelView | Promise<PanelView>;
}

export interface PanelView {
	lines(width: number): string[];
	/** Rows to select. One that `leaves` closes the screen first, so that it can open dialogs or start a turn. */
	actions?: { label: string; help: string; leaves?: boolean; run(): Promise<void> | void }[];
}
