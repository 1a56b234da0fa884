/** The settings of the replaced packages, in today's keys. */
import { join } from "node:path";
import { type Entries, entryValue } from "./document.ts";
import { choice, readFlag, readValue } from "./fields.ts";
import type { SettingKey } from "./schema.ts";

/** Values not yet checked against the schema. */
export type RawValues = Partial<Record<SettingKey, unknown>>;

const RENAMED: Record<string, SettingKey> = {
	useOnAllModels: "scope.allProviders",
	applyPatchOnly: "tools.applyPatchOnly",
	statusLine: "ui.statusLine",
	backgroundShellWidget: "ui.backgroundShellWidget",
	backgroundShellToggleShortcut: "ui.backgroundShellToggleShortcut",
	backgroundShellPrevShortcut: "ui.backgroundShellPrevShortcut",
	backgroundShellNextShortcut: "ui.backgroundShellNextShortcut",
	backgroundShellCloseShortcut: "ui.backgroundShellCloseShortcut",
	fast: "openai.fast",
	verbosity: "openai.verbosity",
	forceCachedWebSockets: "openai.forceCachedWebSockets",
	"beta.responsesLite": "openai.proxyResponsesLite",
	"beta.v2UserMessageRetention": "compaction.v2UserMessageRetention",
	"ui.toolRendering": "ui.toolRenaming",
};

/** Older on/off switches for the tools that now have a mode. Where a file has both spellings, the later one wins. */
const TOOL_SWITCHES: Record<string, SettingKey> = {
	webSearch: "tools.webSearchMode",
	imageGeneration: "tools.imageGenerationMode",
	"tools.webRun": "tools.webSearchMode",
	"tools.imageGeneration": "tools.imageGenerationMode",
};

/** Every key that only older releases wrote. Saving writes what they meant under today's keys and removes them. */
export const RETIRED_KEYS = [
	...Object.keys(RENAMED),
	...Object.keys(TOOL_SWITCHES),
	...["useAdapterProviders", "adapterProviders", "responsesCompaction"],
	...["adapterProviderCodexTools", "compactionModel", "compactionReasoning", "compactionVersion"],
	...["beta.codeMode", "beta", "mode", "compaction.version", "openai.webSearchModel"],
	...["tools.webRunOnly", "tools.imageGenerationOnly", "openai.compactionModel", "openai.compactionReasoning"],
	...["voice.protocol", "voice.mode", "voice.v2Voice"],
	...["compaction.contextManagement", "compaction.hybridCompaction"],
	...["compaction.responsesCompaction", "compaction.portableSummary"],
];

/** Today's setting for one of the `RETIRED_KEYS`, if it has exactly one. */
export const successorOf = (retired: string): SettingKey | undefined => RENAMED[retired] ?? TOOL_SWITCHES[retired];

/** The values of the older `compaction.contextManagement`, which became two settings. */
export const CONTEXT_MANAGEMENT = choice(["off", "local", "tree", "remote"], { label: "", help: "" });

/** The values of the older keys in `names`, under today's keys. */
function rename(entries: Entries, names: Record<string, SettingKey>): RawValues {
	return Object.fromEntries(Object.entries(names).map(([old, key]) => [key, entryValue(entries, old)]));
}

/**
 * What the older keys of `pi-codex-conversion.json` say. A setting that none of them touches is left undefined, so
 * that a project's partial file does not override the global one.
 */
export function valuesOfOlderKeys(entries: Entries): RawValues {
	const on = (key: string) => readFlag(entryValue(entries, key));
	const values = rename(entries, RENAMED);
	if (on("useAdapterProviders")) values["scope.additionalProviders"] = entryValue(entries, "adapterProviders");

	for (const [old, key] of Object.entries(TOOL_SWITCHES)) {
		// A value that is neither on nor off is passed on as it is, so that the user is warned of it.
		if (on(old) === undefined) values[key] = entryValue(entries, old) ?? values[key];
		else values[key] = on(old) ? "deferred" : "off";
	}

	const codeMode = on("beta.codeMode");
	if (codeMode !== undefined) values.executionMode = codeMode ? "code" : "normal";

	const storage = readValue(CONTEXT_MANAGEMENT, entryValue(entries, "compaction.contextManagement"));
	const notes = storage !== undefined && storage !== "off";
	const hybrid = notes && on("compaction.hybridCompaction");
	if (storage !== undefined) {
		values["compaction.continuity"] = hybrid ? "notes-and-compaction" : notes ? "notes" : "compaction";
	}
	if (notes) values["compaction.historyStorage"] = storage;
	const native = hybrid || (on("compaction.responsesCompaction") ?? on("responsesCompaction"));
	if (native !== undefined)
		values["compaction.method"] = !native ? "pi" : on("compaction.portableSummary") ? "both" : "v2";
	return values;
}

export function minimalToolsPath(agentDir: string, file: "config.json" | "models.json"): string {
	return join(agentDir, "extensions", "pi-codex-minimal-tools", file);
}

/** What pi-codex-minimal-tools' `config.json` says. A tool that it switches on keeps our default. */
export function valuesOfMinimalTools(entries: Entries): RawValues {
	const values = rename(entries, {
		webSocketEnabled: "openai.webSocketEnabled",
		codexRequestExtensions: "openai.codexRequestExtensions",
		fastMode: "openai.fast",
		directImageApiFallback: "tools.directImageApiFallback",
		viewImageWorkspaceOnly: "tools.viewImageWorkspaceOnly",
		imageOutputDir: "tools.imageOutputDir",
		imageModel: "tools.imageModel",
		deferApplyPatchRendering: "ui.deferApplyPatchRendering",
		glyphStyle: "ui.glyphStyle",
	});
	for (const [old, key] of Object.entries(TOOL_SWITCHES)) {
		if (readFlag(entryValue(entries, old)) === false) values[key] = "off";
	}
	return values;
}
