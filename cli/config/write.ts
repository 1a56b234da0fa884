/** The config commands that change a file. */
import { existsSync } from "node:fs";
import { UserError } from "../../src/common/errors.ts";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { inert, oneLine } from "../../src/common/text.ts";
import { recordAnswer } from "../../src/config/consent.ts";
import { parseValue, refuseForeignLink, saveToScope, TAB_TITLES, typedValue } from "../../src/config/edit.ts";
import type { Tab } from "../../src/config/fields.ts";
import { nearest, nearestValue, suggestion } from "../../src/config/hints.ts";
import { loadSettings, settingValue } from "../../src/config/load.ts";
import { saveSettings } from "../../src/config/save.ts";
import { SCHEMA, type SettingKey } from "../../src/config/schema.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { displayPath } from "../../src/install/system.ts";
import { isInteractive, printLine, printNote, UsageError } from "../ui/terminal.ts";
import { show } from "./read.ts";
import { fileOf, noteIfUntrusted, scopeOf, type Targeted, toKey } from "./target.ts";

/** `word` is whatever followed `config` and named none of `commands`. */
export async function edit(word: string | undefined, commands: string[], options: Targeted): Promise<void> {
	const tabs = Object.keys(TAB_TITLES) as Tab[];
	const tab = tabs.find((each) => each === word);
	if (word !== undefined && !tab) {
		const remedy = suggestion(nearest(word, [...commands, ...tabs])).trim() || "`pi-codex config --help` lists them.";
		throw new UsageError(`${JSON.stringify(word)} is neither a config command nor a tab.`, remedy);
	}
	if (isInteractive()) await (await import("./editor.tsx")).openEditor(scopeOf(options), tab);
	else show(options);
}

export async function set(name: string, text: string, options: Targeted): Promise<void> {
	const key = toKey(name, text);
	const scope = scopeOf(options);
	const { only = scope } = SCHEMA[key];
	if (only !== scope) {
		throw new UsageError(
			`${key} is read only from the ${only} file.`,
			`${options.project ? "Leave out" : "Add"} --project.`,
		);
	}
	const value = readTyped(key, text);
	await saveToScope({ [key]: value }, scope, defaultAgentDir(), process.cwd());
	printLine(`Set ${key} to ${JSON.stringify(value)} in ${displayPath(fileOf(scope))}`);
	noteIfUntrusted(options);

	const { settings, origins } = loadSettings(currentPlace());
	if (origins[key] === "environment" || (origins[key] === "project" && scope === "global")) {
		printNote(inert(`Here the ${origins[key]} overrides it with ${typedValue(key, settingValue(settings, key))}.`));
	}
}

function readTyped(key: SettingKey, text: string): unknown {
	try {
		return parseValue(key, text);
	} catch (error) {
		if (!(error instanceof UserError)) throw error;
		throw new UsageError(error.message, error.remedy + suggestion(nearestValue(key, text)));
	}
}

export async function unset(name: string, options: Targeted): Promise<void> {
	const key = toKey(name);
	const file = fileOf(scopeOf(options));
	// An empty project file would still send every later change in /codex to the project.
	if (options.project) refuseForeignLink(process.cwd());
	if (existsSync(file)) await saveSettings(file, { [key]: undefined });
	const { settings, origins } = loadSettings(currentPlace());
	printLine(`${key} is now ${JSON.stringify(settingValue(settings, key))} (${origins[key]})`);
}

/** Says yes to whatever this folder's files ask for now. What they ask for later needs a new yes. */
export async function allow({ dryRun }: { dryRun?: boolean }): Promise<void> {
	const [agentDir, cwd] = [defaultAgentDir(), process.cwd()];
	const { withheld } = loadSettings({ agentDir, trustedProject: cwd });
	if (!dryRun)
		await recordAnswer(
			agentDir,
			cwd,
			withheld.map(({ id }) => id),
			true,
		);
	const lead = dryRun ? "Waiting for consent" : "Allowed";
	const lines = withheld.map(({ description }) => `${lead}: ${oneLine(description)}`);
	printLine(lines.join("\n") || "Nothing in this folder's files waits for your consent.");
	noteIfUntrusted({ project: true });
}
