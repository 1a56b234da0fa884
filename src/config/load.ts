/**
 * The settings. `loadSettings` lays five layers over each other: the defaults, pi-codex-minimal-tools' file, the global
 * file, as much of a trusted project's file as has consent, and the environment. Reading never writes.
 *
 * - `schema.ts`: every setting, once. `fields.ts` has their kinds, `widening.ts` the rules for a project's values
 * - `document.ts`: JSON as people save it. `legacy.ts`: the keys of the packages that pi-codex replaces
 * - `project.ts`, `consent.ts`, `trust.ts`: what a project may set, the user's answers, and Pi's own trust decisions
 * - `save.ts`: changes a file in place. `edit.ts`: what `/codex` and `pi-codex config` share
 * - `hints.ts`: suggestions for mistyped keys and values. `json-schema.ts`: the schema for editors
 */
import { join } from "node:path";
import { explainError } from "../common/errors.ts";
import { readSmallText } from "../common/files.ts";
import { isRecord } from "../common/values.ts";
import { type Entries, entryValue, readDocument } from "./document.ts";
import { expectation, type Field, readFlag, readValue, type Shape } from "./fields.ts";
import {
	CONTEXT_MANAGEMENT,
	minimalToolsPath,
	type RawValues,
	valuesOfMinimalTools,
	valuesOfOlderKeys,
} from "./legacy.ts";
import { reviewProject, type WithheldRequest } from "./project.ts";
import {
	SCHEMA,
	SETTING_KEYS,
	type SettingKey,
	type Settings,
	type SettingValue,
	type SettingValues,
} from "./schema.ts";

export type Scope = "global" | "project";
export type Origin = "default" | "minimal-tools" | Scope | "environment";

export interface Problem {
	/** `error`: a whole file is unusable. `warning`: one value is. `note`: worth saying only when asked. */
	level: "error" | "warning" | "note";
	message: string;
	/** For a value that a setting does not accept: the setting, and what was given. */
	invalid?: { key: SettingKey; given: unknown };
}

export interface SettingsLocation {
	agentDir: string;
	/** The working directory, when Pi trusts it. */
	trustedProject?: string;
	/** The user has said yes to that folder in a way that Pi's files do not show, such as `--approve`. */
	approvedInPi?: boolean;
}

export interface LoadedSettings {
	settings: Settings;
	origins: Record<SettingKey, Origin>;
	/** The file that changes go to: the project's when it has one. */
	scope: Scope;
	problems: Problem[];
	/** What the project's files ask for and do not get, for want of the user's consent. */
	withheld: WithheldRequest[];
	/** pi-codex-minimal-tools' `config.json`; undefined when that package is switched off in it. */
	minimalTools: Entries | undefined;
}

const FILE_NAME = "pi-codex-conversion.json";
export const globalSettingsPath = (agentDir: string) => join(agentDir, FILE_NAME);
export const projectSettingsPath = (cwd: string) => join(cwd, ".pi", FILE_NAME);

export const SECTIONS = new Set(SETTING_KEYS.flatMap((key) => key.split(".").slice(0, -1)));

const ENVIRONMENT: Partial<Record<SettingKey, string>> = {
	"openai.fast": "PI_CODEX_FAST",
	"openai.cacheDiagnostics": "PI_CODEX_CACHE_DIAGNOSTICS",
};

/** Never throws and never writes: whatever is wrong comes back in `problems`, and the layer below stands. */
export function loadSettings(
	{ agentDir, trustedProject, approvedInPi }: SettingsLocation,
	env = process.env,
): LoadedSettings {
	const problems: Problem[] = [];
	const values: Partial<Record<SettingKey, unknown>> = {};
	const origins = {} as Record<SettingKey, Origin>;
	const apply = (origin: Origin, layer: RawValues) => {
		Object.assign(values, layer);
		for (const key of Object.keys(layer)) origins[key as SettingKey] = origin;
	};
	apply("default", Object.fromEntries(SETTING_KEYS.map((key) => [key, SCHEMA[key].default])));

	const minimalPath = minimalToolsPath(agentDir, "config.json");
	const minimal = readEntries(minimalPath, problems) ?? new Map();
	const minimalTools = readFlag(entryValue(minimal, "enabled")) === false ? undefined : minimal;
	if (minimalTools) apply("minimal-tools", checkValues(valuesOfMinimalTools(minimalTools), minimalPath, problems));

	const globalPath = globalSettingsPath(agentDir);
	apply("global", valuesOfFile(readEntries(globalPath, problems) ?? new Map(), "global", globalPath, problems));

	let scope: Scope = "global";
	const project = trustedProject && reviewProject(agentDir, trustedProject, approvedInPi);
	if (project) {
		const path = projectSettingsPath(trustedProject);
		const entries = readEntries(path, problems);
		if (entries) scope = "project";
		const wanted = valuesOfFile(entries ?? new Map(), "project", path, problems);
		const { applied, forbidden } = project.filterSettings(wanted, values);
		apply("project", applied);
		for (const key of forbidden)
			problems.push({
				level: "warning",
				message: `${path}: a project can only tighten ${key}, so this value is not used.`,
			});
	}

	for (const [key, name] of Object.entries(ENVIRONMENT)) {
		if (env[name]) apply("environment", checkValues({ [key]: env[name] }, name, problems));
	}
	const withheld = project ? project.withheld() : [];
	return { settings: nest(values) as Settings, origins, scope, problems, withheld, minimalTools };
}

/** A file's entries: undefined when it is missing, and none when it is broken. */
export function readEntries(path: string, problems: Problem[]): Entries | undefined {
	try {
		return readDocument(path)?.entries;
	} catch (error) {
		problems.push({ level: "error", message: explainError(error) });
		return new Map();
	}
}

function valuesOfFile(entries: Entries, scope: Scope, path: string, problems: Problem[]): SettingValues {
	const raw = valuesOfOlderKeys(entries);
	const management = entryValue(entries, "compaction.contextManagement");
	if (management !== undefined && readValue(CONTEXT_MANAGEMENT, management) === undefined) {
		const message = notUsed(path, "compaction.contextManagement", management, CONTEXT_MANAGEMENT);
		problems.push({ level: "warning", message });
	}
	for (const section of SECTIONS) {
		if (isRecord(entryValue(entries, section) ?? {})) continue;
		problems.push({ level: "warning", message: `${path}: ${section} should be an object, so it is not used.` });
	}
	for (const key of SETTING_KEYS) {
		const spellings = entries.get(key.toLowerCase()) ?? [];
		if (new Set(spellings.map(({ value }) => JSON.stringify(value))).size > 1) {
			problems.push({ level: "warning", message: `${path}: ${key} is set twice, so neither value is used.` });
			delete raw[key];
			continue;
		}
		raw[key] = entryValue(entries, key) ?? raw[key];
		const { only } = SCHEMA[key];
		if (raw[key] === undefined || !only || only === scope) continue;
		if (readValue(SCHEMA[key], raw[key]) !== SCHEMA[key].default) {
			problems.push({ level: "note", message: `${path}: ${key} is read only from the ${only} file.` });
		}
		delete raw[key];
	}
	const values = checkValues(raw, path, problems);
	if (values["sandbox.mode"] !== undefined || !asksForSandbox(entries, path)) return values;
	const message = `${path}: sandbox.mode cannot be read, so the sandbox is read-only until that is corrected.`;
	problems.push({ level: "warning", message });
	return { ...values, "sandbox.mode": "read-only" };
}

/** For a file that gave no usable `sandbox.mode`. A typo, there or anywhere in the file, must not turn the sandbox off. */
function asksForSandbox(entries: Entries, path: string): boolean {
	const section = entryValue(entries, "sandbox");
	if (entries.size > 0)
		return Boolean(entryValue(entries, "sandbox.mode") || (!isRecord(section) && section !== "off" && section));
	try {
		return /^(?!\s*\/\/).*"mode"\s*:\s*"(workspace|read)/im.test(readSmallText(path)?.replaceAll("\0", "") ?? "");
	} catch {
		return false;
	}
}

/** The values that the schema accepts. Each other one is added to `problems`. */
export function checkValues(raw: RawValues, source: string, problems: Problem[]): SettingValues {
	const values: RawValues = {};
	for (const [key, given] of Object.entries(raw) as [SettingKey, unknown][]) {
		if (given === undefined) continue;
		const field: Field = SCHEMA[key];
		const value = readValue(field, given);
		if (value !== undefined) values[key] = value;
		else {
			const message = notUsed(source, key, given, field);
			problems.push({ level: isNewerShape(key, given) ? "note" : "warning", message, invalid: { key, given } });
		}
	}
	return values as SettingValues;
}

function notUsed(source: string, key: string, given: unknown, field: Shape): string {
	return `${source}: ${key} is ${JSON.stringify(given).slice(0, 80)}, which is not used. Expected ${expectation(field)}.`;
}

/** Shapes that later releases of pi-codex-conversion write. They are kept in the file without a warning at each start. */
function isNewerShape(key: SettingKey, value: unknown): boolean {
	return key === "openai.harnessIdentifierHeader" && value === "codex";
}

/** Turns dotted keys into the shape of the file. */
export function nest(values: Partial<Record<SettingKey, unknown>>): Record<string, unknown> {
	const nested: Record<string, unknown> = {};
	for (const [key, value] of Object.entries(values)) {
		const [section, name] = key.split(".") as [string, string?];
		nested[section] = name ? Object.assign(nested[section] ?? {}, { [name]: value }) : value;
	}
	return nested;
}

export function settingValue<K extends SettingKey>(settings: Settings, key: K): SettingValue<K> {
	return key
		.split(".")
		.reduce<unknown>((value, name) => Reflect.get(value as object, name), settings) as SettingValue<K>;
}
