/** What the two settings editors share: `/codex` inside Pi and `pi-codex config`. */
import { existsSync, renameSync } from "node:fs";
import { basename, sep } from "node:path";
import { UserError } from "../common/errors.ts";
import { withFileLock, writeTarget } from "../common/files.ts";
import { realPath } from "../common/paths.ts";
import { isRecord } from "../common/values.ts";
import { allowSavedValues } from "./consent.ts";
import { expectation, type Field, type ModelRef, readValue, type Tab } from "./fields.ts";
import {
	globalSettingsPath,
	loadSettings,
	projectSettingsPath,
	type Scope,
	type SettingsLocation,
	settingValue,
} from "./load.ts";
import { reviewProject } from "./project.ts";
import { saveSettings } from "./save.ts";
import { SCHEMA, SETTING_KEYS, type SettingKey, type Settings, type SettingValues } from "./schema.ts";

export const TAB_TITLES: Record<Tab, string> = {
	general: "General",
	context: "Context",
	tools: "Tools",
	openai: "OpenAI",
	display: "Display",
	voice: "Voice",
};

/** The controls that a tab shows now. Hidden ones keep their saved values. */
export function visibleKeys(tab: Tab, settings: Settings, scope: Scope): SettingKey[] {
	return SETTING_KEYS.filter((key) => {
		const { tab: home, only, when = {} } = SCHEMA[key];
		const applies = Object.entries(when).every(([other, values]) =>
			values.includes(settingValue(settings, other as SettingKey)),
		);
		return home === tab && applies && (only !== "project" || scope === "project");
	});
}

/** A value as a person types it. `parseValue` reads it back. */
export function typedValue(key: SettingKey, value: unknown): string {
	const { kind } = SCHEMA[key];
	if (kind === "flag") return JSON.stringify(value);
	if (kind === "list") return (value as string[]).join(", ");
	return kind === "model" ? `${(value as ModelRef).provider}/${(value as ModelRef).modelId}` : String(value);
}

/** What a screen shows for an empty text or list. */
const NOT_SET = "(not set)";

/** A value as a screen shows it. */
export function displayValue(key: SettingKey, value: unknown): string {
	const field: Field = SCHEMA[key];
	if (field.kind === "flag" && isRecord(value)) {
		const on = Object.keys(value).filter((member) => value[member]);
		return on.length > 0 ? `On for ${on.join(", ")}` : "Off";
	}
	if (field.kind === "flag") return value ? "On" : "Off";
	if (field.kind === "choice") return field.labels[field.options.indexOf(value as string)] ?? String(value);
	return typedValue(key, value) || NOT_SET;
}

/** The value after this one, for a setting that is changed by pressing a key. Undefined for one that is typed. */
export function nextValue(key: SettingKey, value: unknown): unknown {
	const field: Field = SCHEMA[key];
	// A keypress must not flatten a choice that was made for each member.
	if (field.kind === "flag") return isRecord(value) ? undefined : !value;
	if (field.kind !== "choice") return undefined;
	return field.options[(field.options.indexOf(value as string) + 1) % field.options.length];
}

/** Reads typed text: a list is separated by commas and a model is `provider/id`. Either may also be JSON. */
export function parseValue(key: SettingKey, text: string): unknown {
	const field: Field = SCHEMA[key];
	const typed = text.trim();
	const value = readValue(field, toRaw(field, typed.toLowerCase() === NOT_SET ? "" : typed));
	if (value === undefined)
		throw new UserError(`${JSON.stringify(text)} is not a value of ${key}.`, `Expected ${expectation(field)}.`);
	return value;
}

function toRaw(field: Field, text: string): unknown {
	const { kind } = field;
	const shownAsOn = /^on for (.+)/i
		.exec(text)?.[1]
		?.toLowerCase()
		.split(/\s*,\s*/);
	if (field.kind === "flag" && field.members && shownAsOn) {
		const { members } = field;
		const isValid = shownAsOn.every((name) => members.includes(name));
		return isValid ? Object.fromEntries(members.map((name) => [name, shownAsOn.includes(name)])) : undefined;
	}
	if (kind !== "list" && kind !== "model" && !(kind === "flag" && text.startsWith("{"))) return text;
	if (/^[[{]/.test(text)) {
		try {
			return JSON.parse(text);
		} catch {
			return undefined;
		}
	}
	return kind === "list" ? text.split(",") : /^(?<provider>[^/]+)\/(?<modelId>.+)$/.exec(text)?.groups;
}

/** Saves each change to the file of `scope`, or to the only file that may hold it. Saving is consent. */
export async function saveToScope(changes: SettingValues, scope: Scope, agentDir: string, cwd: string): Promise<void> {
	const byFile = Map.groupBy(Object.entries(changes), ([key]) => SCHEMA[key as SettingKey].only ?? scope);
	for (const [file, entries] of byFile) {
		const values = Object.fromEntries(entries);
		if (file === "project") {
			refuseForeignLink(cwd);
			refuseLoosening(values, agentDir, cwd);
		}
		await saveSettings(file === "global" ? globalSettingsPath(agentDir) : projectSettingsPath(cwd), values);
		if (file === "project") await allowSavedValues(agentDir, cwd, values);
	}
}

/** Saving follows links, and a cloned repository could point this one at any file of the user's. */
export function refuseForeignLink(cwd: string): void {
	const path = projectSettingsPath(cwd);
	const target = writeTarget(path);
	if (basename(target) !== basename(path) && !target.startsWith(realPath(cwd) + sep))
		throw new UserError(
			`${path} is a link to ${target}, outside the project.`,
			"Remove the link, or edit that file yourself.",
		);
}

function refuseLoosening(values: SettingValues, agentDir: string, cwd: string): void {
	const { settings } = loadSettings({ agentDir }, {});
	const own = Object.fromEntries(SETTING_KEYS.map((key) => [key, settingValue(settings, key)]));
	const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined));
	const [key] = reviewProject(agentDir, cwd, true).filterSettings(given, own).forbidden;
	if (key)
		throw new UserError(
			`A project can only tighten ${key}.`,
			`Change it for every project: pi-codex config set ${key} …`,
		);
}

/** Gives the project its own file, holding a snapshot of the settings without this process's environment. */
export async function startProjectScope(place: SettingsLocation & { trustedProject: string }): Promise<void> {
	const { settings, origins, problems } = loadSettings(place, {});
	const broken = problems.find(({ level }) => level === "error");
	if (broken) throw new UserError(`The settings cannot be copied. ${broken.message}`);
	// While no file sets the compaction method, a user profile chooses it. Writing the default down would end that.
	const leftToProfiles = (key: SettingKey) => key === "compaction.method" && origins[key] === "default";
	const keys = SETTING_KEYS.filter((key) => SCHEMA[key].only !== "global" && !leftToProfiles(key))
		// Sandbox settings are not copied: the copy would be refused as soon as the global ones became stricter.
		.filter((key) => !SCHEMA[key].projectOnlyNarrows);
	const snapshot = Object.fromEntries(keys.map((key) => [key, settingValue(settings, key)]));
	return saveToScope(snapshot, "project", place.agentDir, place.trustedProject);
}

/** Takes the project's file out of use by renaming it, and resolves to its new path. */
export function endProjectScope(cwd: string): Promise<string> {
	const path = projectSettingsPath(cwd);
	return withFileLock(path, () => {
		const backup = freeBackupPath(path);
		renameSync(path, backup);
		return backup;
	});
}

/** `<path>.bak`, numbered when that exists, so that no earlier backup is lost. */
export function freeBackupPath(path: string): string {
	let backup = `${path}.bak`;
	for (let count = 2; existsSync(backup); count++) backup = `${path}.${count}.bak`;
	return backup;
}
