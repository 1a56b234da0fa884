/** Every setting, once. Types, defaults, validation, the JSON Schema, both editors and the reference derive from it. */
import { type About, choice, type Field, flag, flags, integer, list, model, paths, text } from "./fields.ts";
import {
	always,
	inOrder,
	never,
	orWhenProtected,
	whenAddedTo,
	whenHigher,
	whenOff,
	whenOn,
	whenOneOf,
} from "./widening.ts";

const shortcut = (keys: string, about: About) =>
	text(keys, {
		...about,
		// On an everyday key, a shortcut could open the microphone or stop a command by surprise.
		widens: always,
		help: `${about.help} Applies after /reload.`,
		pattern: /^((ctrl|alt|shift|super)\+)*(\S|[a-z][a-z0-9]+)$/i,
		expected: "keys such as ctrl+alt+d",
	});

const USING_NOTES = { "compaction.continuity": ["notes", "notes-and-compaction"] };
const USING_COMPACTION = { "compaction.continuity": ["compaction", "notes-and-compaction"] };
const IN_SANDBOX = { "sandbox.mode": ["workspace-write", "read-only"] };
const IN_NOTEBOOK = { executionMode: ["notebook"] };

// biome-ignore format: a table reads best with one setting in few lines
export const SCHEMA = {
	executionMode: choice([["normal", "Structured"], ["code", "Code"], ["notebook", "Notebook"]], {
		tab: "general", label: "Execution mode",
		widens: whenOneOf("notebook"),
		help: "Structured declares each tool. Code puts them behind exec. Notebook also keeps bindings between cells." }),
	voiceFeaturesOnly: flag(false, {
		tab: "general", label: "Voice only",
		widens: orWhenProtected(whenOff),
		help: "Keep voice and dictation, and leave the prompt, tools, requests and compaction to Pi." }),
	"scope.allProviders": choice([["off", "Codex and configured"], ["on", "All providers"], ["extras", "Extra tools only"]], {
		tab: "general", label: "Provider scope",
		widens: orWhenProtected(inOrder("off", "extras", "on")),
		help: "Which models get the Codex tools. Extra tools only adds the standalone tools to Pi's own." }),
	"scope.additionalProviders": list({
		tab: "general", label: "Additional providers",
		widens: orWhenProtected(whenAddedTo),
		help: "Responses providers whose models get the Codex tools too." }),
	"prompt.heavySystemPromptOverwrite": flag(false, {
		tab: "general", label: "Shorter system prompt",
		widens: never,
		help: "Leave out Pi's own general instructions. Project context, skills and other extensions' sections stay." }),
	"prompt.currentTimeReminderMinutes": choice([[0, "Off"], [30, "30 minutes"], [60, "60 minutes"]], {
		tab: "general", label: "Current time reminders",
		widens: inOrder(0, 60, 30),
		help: "Tell the model the UTC time at the start of each context, and again after this interval." }),
	"notebook.maxHeapMiB": integer(4096, 256, 65_536, {
		tab: "general", when: IN_NOTEBOOK, label: "Notebook heap limit (MiB)",
		widens: whenHigher,
		help: "A kernel that grows past this restarts from its last checkpoint." }),
	"notebook.plainCommandOutput": flag(false, {
		tab: "general", when: IN_NOTEBOOK, label: "Plain command output",
		widens: never,
		help: "text() prints a command's result as plain output instead of JSON." }),
	"notebook.profile": text("", {
		tab: "general", when: IN_NOTEBOOK, label: "Notebook profile",
		pattern: /^[A-Za-z0-9._-]{0,64}$/, expected: "up to 64 letters, digits, dots, dashes or underscores",
		widens: (name) => name !== "",
		help: "A saved profile to load into each new kernel." }),

	"compaction.continuity": choice([["compaction", "Compaction"], ["notes", "Notes and history"], ["notes-and-compaction", "Notes + history + compaction"]], {
		tab: "context", label: "Continuity strategy",
		widens: whenOneOf("notes", "notes-and-compaction"),
		help: "How work carries on when the context window fills." }),
	"compaction.historyStorage": choice([["local", "Local"], ["tree", "Tree"], ["remote", "Remote"]], {
		tab: "context", when: USING_NOTES, label: "History and notes storage",
		widens: whenOneOf("remote"),
		help: "The session file, side branches of it, or Codex's encrypted service." }),
	"compaction.shareSubagentContext": flag(false, {
		tab: "context", when: USING_NOTES, label: "Share subagent context",
		widens: whenOn,
		help: "Let agents spawned from now on share notes and history with this one." }),
	"compaction.method": choice([["pi", "Pi summary"], ["v2", "Codex V2"], ["both", "Both"]], {
		tab: "context", when: USING_COMPACTION, label: "Compaction method",
		widens: whenOneOf("both"),
		help: "A readable summary, an encrypted Codex checkpoint, or both at extra cost." }),
	"compaction.v2UserMessageRetention": choice([[64, "64k"], [32, "32k"], [16, "16k"]], {
		tab: "context", when: { ...USING_COMPACTION, "compaction.method": ["v2", "both"] }, label: "Preserved user messages",
		widens: whenHigher,
		help: "Thousands of tokens of recent user messages kept word for word beside a V2 checkpoint." }),

	"tools.autoReasoning": flag(false, {
		tab: "tools", label: "Auto reasoning (GPT-6)",
		widens: whenOn,
		help: "Let the model raise its reasoning effort for a run, never below yours." }),
	"tools.viewImageFallback": flag(false, {
		tab: "tools", label: "Image descriptions",
		widens: whenOn,
		help: "For models that cannot see, view_image returns a description made through the Codex login." }),
	"tools.viewImageWorkspaceOnly": flag(false, {
		tab: "tools", label: "Images from the workspace only",
		widens: whenOff,
		help: "view_image refuses files outside the working directory." }),
	"tools.applyPatchOnly": flag(false, {
		tab: "tools", label: "Standalone apply_patch",
		widens: orWhenProtected(whenOff),
		help: "Add apply_patch to Pi's own tools instead of replacing them." }),
	"tools.viewImageOnly": flag(false, {
		tab: "tools", label: "Standalone view_image",
		widens: orWhenProtected(whenOff),
		help: "Add view_image to Pi's own tools instead of replacing them." }),
	"tools.webSearchMode": choice([["deferred", "On demand"], ["declared", "Always declared"], ["off", "Off"]], {
		tab: "tools", label: "Web search",
		widens: inOrder("off", "deferred", "declared"),
		help: "On demand costs no schema until the model finds the tool." }),
	"tools.imageGenerationMode": choice([["deferred", "On demand"], ["declared", "Always declared"], ["off", "Off"]], {
		tab: "tools", label: "Image generation",
		widens: inOrder("off", "deferred", "declared"),
		help: "On demand costs no schema until the model finds the tool." }),
	"tools.imageModel": choice(["gpt-image-2", "gpt-image-2.5-flare", "gpt-image-2.5-sunburst", "gpt-image-2.6-flare",
		"gpt-image-2.6-sunburst", "gpt-image-1.5", "gpt-image-1"], {
		tab: "tools", when: { "tools.imageGenerationMode": ["deferred", "declared"] }, label: "Image model",
		widens: always,
		help: "The model that draws. 1 and 1.5 are retired: they are tried only if gpt-image-2 is refused." }),
	"tools.imageOutputDir": text(".pi/openai-codex-images", {
		label: "Image folder", pattern: /./, expected: "a path",
		widens: always,
		help: "Where generated images are saved, relative to the working directory." }),
	"tools.directImageApiFallback": flag(false, {
		only: "global", label: "Images API fallback",
		widens: whenOn,
		help: "Where the route cannot generate images, use the OpenAI Images API with Pi's openai key. Billed to that key." }),
	"tools.wakeOnBackgroundExit": flag(false, {
		tab: "tools", label: "Wake on background exit",
		widens: whenOn,
		help: "Start a turn when a background command ends while the agent is idle." }),
	"tools.replaceToolsOf": list({
		tab: "tools", only: "global", label: "Replace these extensions' tools",
		widens: whenAddedTo,
		help: "Extensions whose own bash, read, edit or write only changes the look. The Codex tools may take their place." }),
	"tools.customRustBinariesDir": text("", {
		only: "global", label: "Helper folder",
		widens: always,
		help: "A folder searched first for the pi-codex helper." }),

	"rewind.enabled": flag(true, {
		tab: "tools", label: "Rewind",
		widens: whenOff,
		help: "Take snapshots of the project, so that /codex diff and /codex undo cover what commands changed too." }),

	"sandbox.mode": choice([["off", "Off"], ["workspace-write", "Workspace write"], ["read-only", "Read only"]], {
		tab: "tools", label: "Sandbox",
		widens: inOrder("read-only", "workspace-write", "off"), projectOnlyNarrows: true,
		help: "Where the model may write without asking: anywhere, in the project and the temporary folder, or nowhere." }),
	"sandbox.network": flag(false, {
		tab: "tools", when: IN_SANDBOX, label: "Network in the sandbox",
		widens: whenOn, projectOnlyNarrows: true,
		help: "Let sandboxed commands reach the network and this machine's ports." }),
	"sandbox.writableRoots": paths({
		tab: "tools", when: { "sandbox.mode": ["workspace-write"] }, label: "More writable folders",
		widens: whenAddedTo, projectOnlyNarrows: true,
		help: "Folders that the sandbox may write, beside the project and the temporary folder." }),

	"usage.resumeAfterLimit": choice([["ask", "Ask"], ["always", "Always"], ["never", "Never"]], {
		tab: "openai", label: "Go on after a limit resets",
		widens: inOrder("never", "ask", "always"),
		help: "When a run hits a usage limit, wait for the reset and continue the task." }),

	"openai.fast": flags(["astra", "sol", "terra", "luna", "other"], ["ultrafast"], {
		tab: "openai", label: "Fast mode",
		widens: (value) => value === true || Object.values(value).some(Boolean),
		help: "Ask for the priority tier, which costs more. It may also be set by model family. PI_CODEX_FAST overrides it for one process." }),
	"openai.verbosity": choice([["low", "Low"], ["medium", "Medium"], ["high", "High"]], {
		tab: "openai", label: "Verbosity",
		widens: inOrder("low", "medium", "high"),
		help: "How much the model writes in its replies." }),
	"openai.webSocketEnabled": flag(true, {
		tab: "openai", label: "WebSocket transport",
		widens: never,
		help: "Off sends every request in full over SSE, with no prewarm." }),
	"openai.forceCachedWebSockets": flag(true, {
		tab: "openai", when: { "openai.webSocketEnabled": [true] }, label: "Cached WebSocket",
		widens: never,
		help: "Send only what is new, also when Pi's transport setting is plain websocket." }),
	"openai.cacheDiagnostics": choice([["off", "Off"], ["status", "Status"], ["status-and-log", "Status + log"]], {
		tab: "openai", label: "Cache diagnostics",
		widens: never,
		help: "Show transport and cache state in the footer, and log it for pi-codex logs." }),
	"openai.proxyResponsesLite": flag(false, {
		tab: "openai", label: "Proxy Responses Lite",
		widens: never,
		help: "Use Responses Lite on additional providers in Code and Notebook modes." }),
	"openai.codexRequestExtensions": flag(true, {
		tab: "openai", label: "Codex request extensions",
		widens: whenOn,
		help: "Off sends no Codex metadata, and so no Responses Lite or native compaction." }),
	"openai.harnessIdentifierHeader": flag(false, {
		tab: "openai", label: "Identify as pi-codex",
		widens: whenOn,
		help: "Send pi-codex instead of pi as the originator header." }),
	"openai.lunaCacheKeepaliveMinutes": choice([[0, "Off"], [5, "5 minutes"], [10, "10 minutes"], [15, "15 minutes"]], {
		tab: "openai", only: "global", label: "Luna cache keepalive",
		widens: whenHigher,
		help: "Keep Luna's prompt cache warm for this long after a run. Each refresh is a billed request." }),
	"openai.cacheKeepalive": flag(false, {
		tab: "openai", only: "project", label: "Cache keepalive",
		widens: whenOn,
		help: "Keep other models' prompt cache warm after a run. Each refresh is a billed request." }),

	"ui.statusLine": flag(true, {
		tab: "display", label: "Status line",
		widens: never,
		help: "Show the active tools, mode and controls in Pi's footer." }),
	"ui.toolRenaming": flag(true, {
		tab: "display", label: "Readable tool calls",
		widens: never,
		help: "Show calls as Read, Search, List, Ran and Edited instead of by tool name." }),
	"ui.compactTools": choice([["off", "Off"], ["on", "On"], ["minimal", "Minimal"]], {
		tab: "display", label: "Compact tools",
		widens: never,
		help: "On hides output and diffs until expanded. Minimal keeps each call to one line." }),
	"ui.codeModeDetails": flag(false, {
		tab: "display", label: "Code Mode details",
		widens: never,
		help: "Show a cell's source and output beside its nested calls." }),
	"ui.deferApplyPatchRendering": flag(false, {
		tab: "display", label: "Leave patch rendering to Pi",
		widens: never,
		help: "Draw apply_patch with Pi's or another extension's renderer." }),
	"ui.glyphStyle": choice([["unicode", "Unicode"], ["ascii", "ASCII"]], {
		tab: "display", label: "Glyphs",
		widens: never,
		help: "The bullets and tree lines in tool output." }),
	"ui.backgroundShellWidget": flag(true, {
		tab: "display", label: "Background shells",
		widens: never,
		help: "Show running commands above the editor." }),
	"ui.backgroundShellToggleShortcut": shortcut("alt+w", { tab: "display", label: "Open shells", help: "Watch and type into a shell." }),
	"ui.backgroundShellPrevShortcut": shortcut("alt+q", { tab: "display", label: "Previous shell", help: "Select the previous shell." }),
	"ui.backgroundShellNextShortcut": shortcut("alt+e", { tab: "display", label: "Next shell", help: "Select the next shell." }),
	"ui.backgroundShellCloseShortcut": shortcut("alt+r", { tab: "display", label: "Stop shell", help: "Stop the selected shell." }),

	"voice.v3Voice": choice(["cove", "juniper", "maple", "spruce", "ember", "vale", "breeze", "arbor", "sol"], {
		tab: "voice", label: "Voice",
		widens: never,
		help: "The voice that speaks in realtime calls." }),
	"voice.autoResumeRealtime": flag(true, {
		tab: "voice", label: "Resume dropped calls",
		widens: whenOn,
		help: "Call again after a drop, keeping mute." }),
	"voice.refreshRealtimeAfterCompaction": flag(true, {
		tab: "voice", label: "Refresh voice context",
		widens: whenOn,
		help: "Summarise and restart the call after a compaction or a new window." }),
	"voice.delegationAcknowledgements": flag(true, {
		tab: "voice", label: "Acknowledge handed-over work",
		widens: never,
		help: "The voice says a few words when it passes a task to Pi." }),
	"voice.forwardReasoningSummaries": flag(true, {
		tab: "voice", label: "Speak reasoning summaries",
		widens: whenOn,
		help: "Pass Pi's reasoning summaries to the call as progress." }),
	"voice.contextModel": model({ provider: "openai-codex", modelId: "gpt-6-luna" }, {
		tab: "voice", label: "Context model",
		widens: always,
		help: "The model that summarises the session for a call." }),
	"voice.contextReasoning": choice(["high", "off", "minimal", "low", "medium", "xhigh", "max"], {
		tab: "voice", label: "Context reasoning",
		widens: inOrder("off", "minimal", "low", "medium", "high", "xhigh", "max"),
		help: "The reasoning effort of that summary." }),
	"voice.dictationShortcutMode": choice([["push", "Push"], ["toggle", "Toggle"]], {
		tab: "voice", label: "Dictation key",
		widens: never,
		help: "Hold the key while you speak, or press it to start and again to stop." }),
	"voice.inputDevice": text("", { tab: "voice", label: "Microphone", widens: always, help: "A device id or name. Empty follows the system default." }),
	"voice.outputDevice": text("", { tab: "voice", label: "Speaker", widens: always, help: "A device id or name. Empty follows the system default." }),
	"voice.audioSetupCompleted": flag(false, {
		label: "Audio setup done",
		widens: never,
		help: "Until set, the first use of voice names the devices in use and how to change them." }),
	"voice.serverHost": text("0.0.0.0", {
		tab: "voice", only: "global", label: "GipPity address", pattern: /^[\w.:-]+$/, expected: "an IP address or host name",
		widens: always,
		help: "The address that the phone remote listens on." }),
	"voice.serverPort": integer(43_120, 0, 65_535, {
		tab: "voice", only: "global", label: "GipPity port",
		widens: always,
		help: "Its port. 0 picks a free one." }),
	"voice.realtimeShortcut": shortcut("ctrl+alt+space", { tab: "voice", label: "Call shortcut", help: "Start or end a call." }),
	"voice.muteShortcut": shortcut("ctrl+alt+m", { tab: "voice", label: "Mute shortcut", help: "Mute or unmute the call." }),
	"voice.dictationShortcut": shortcut("ctrl+alt+d", { tab: "voice", label: "Dictation shortcut", help: "Dictate into the editor." }),
	"voice.serverShortcut": shortcut("ctrl+alt+g", { tab: "voice", label: "GipPity shortcut", help: "Start or stop the phone remote." }),
} satisfies Record<string, Field>;

export type SettingKey = keyof typeof SCHEMA;
export type SettingValue<K extends SettingKey> = (typeof SCHEMA)[K]["default"];
/** Settings by dotted key. */
export type SettingValues = { [K in SettingKey]?: SettingValue<K> };

type Section<K> = K extends `${infer S}.${string}` ? S : never;

/** Settings in the shape of the file. */
export type Settings = { readonly [K in Exclude<SettingKey, `${string}.${string}`>]: SettingValue<K> } & {
	readonly [S in Section<SettingKey>]: {
		readonly [K in SettingKey as K extends `${S}.${infer Name}` ? Name : never]: SettingValue<K>;
	};
};

export const SETTING_KEYS = Object.keys(SCHEMA) as SettingKey[];

export function isSettingKey(key: string): key is SettingKey {
	return Object.hasOwn(SCHEMA, key);
}
