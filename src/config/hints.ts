/** What a person probably meant, for a mistyped key or value. */
import { distance } from "fastest-levenshtein";
import { clamp, isRecord } from "../common/values.ts";
import { type Entries, entryValue } from "./document.ts";
import { type Field, readValue } from "./fields.ts";
import { RETIRED_KEYS, successorOf } from "./legacy.ts";
import {
	globalSettingsPath,
	type LoadedSettings,
	type Problem,
	projectSettingsPath,
	readEntries,
	SECTIONS,
	type SettingsLocation,
} from "./load.ts";
import { withheldNotice } from "./project.ts";
import { SCHEMA, SETTING_KEYS, type SettingKey } from "./schema.ts";

/** The candidate with the spelling nearest to `typed`, unless even that is far off. */
export function nearest<T extends string>(
	typed: string,
	candidates: readonly T[],
	spellings = (candidate: T): string[] => [candidate],
): T | undefined {
	const word = typed.trim().toLowerCase().slice(0, 200);
	const gap = (spelling: string) => {
		const edits = distance(word, spelling) / Math.max(word.length, spelling.length);
		return word.length >= 3 && spelling.includes(word) ? edits / 2 : edits;
	};
	const ranked = candidates.map((candidate) => ({
		candidate,
		gap: Math.min(...spellings(candidate).map((spelling) => gap(spelling.toLowerCase()))),
	}));
	const [best] = ranked.sort((a, b) => a.gap - b.gap);
	return best && best.gap <= 0.5 ? best.candidate : undefined;
}

const lastPart = (key: string) => key.slice(key.lastIndexOf(".") + 1);

const squeezed = (name: string) => name.toLowerCase().replace(/[\s_-]/g, "");

/** The setting with this key or with this label, in any letter case and with or without spaces. */
export function findKey(typed: string): SettingKey | undefined {
	const name = squeezed(typed);
	return (
		SETTING_KEYS.find((key) => squeezed(key) === name) ??
		SETTING_KEYS.find((key) => squeezed(SCHEMA[key].label) === name)
	);
}

/** The setting that was probably meant. With `value`, those that accept it as one of their choices come first. */
export function nearestKey(typed: string, value?: string): SettingKey | undefined {
	const section = typed.slice(0, typed.lastIndexOf(".") + 1).toLowerCase();
	// The last part is compared alone, since a shared section would make any two keys look alike.
	const ownFirst = SETTING_KEYS.toSorted((a, b) => Number(b.startsWith(section)) - Number(a.startsWith(section)));
	const spellings = (key: SettingKey) => [lastPart(key), ...(section ? [] : [key, SCHEMA[key].label])];
	const accepting = ownFirst.filter(
		(key) => SCHEMA[key].kind === "choice" && readValue(SCHEMA[key], value) !== undefined,
	);
	// People name a feature by its value, as in `notes on`.
	const offering = SETTING_KEYS.filter((key) => listedValues(key).includes(typed.toLowerCase()));
	const namesSetting = SETTING_KEYS.some((key) => squeezed(lastPart(key)) === squeezed(typed));
	if (offering.length === 1 && !namesSetting) return offering[0];
	return (
		nearest(lastPart(typed), accepting, spellings) ??
		nearest(lastPart(typed), ownFirst, spellings) ??
		(accepting.length === 1 ? accepting[0] : undefined)
	);
}

/** The values that a setting can be set to, when they can be listed. */
export function listedValues(key: SettingKey): string[] {
	const field: Field = SCHEMA[key];
	return field.kind === "flag" ? ["true", "false"] : field.kind === "choice" ? field.options.map(String) : [];
}

export function nearestValue(key: SettingKey, typed: string): string | undefined {
	const field: Field = SCHEMA[key];
	const number = Number.parseFloat(typed);
	if (field.kind === "integer")
		return Number.isNaN(number) ? undefined : String(clamp(Math.round(number), field.min, field.max));
	const values = listedValues(key);
	if (!Number.isNaN(number) && typeof field.default === "number") {
		return values.toSorted((a, b) => Math.abs(Number(a) - number) - Math.abs(Number(b) - number))[0];
	}
	const labels = field.kind === "choice" ? field.labels : [];
	return nearest(typed, values, (value) => [value, labels[values.indexOf(value)] ?? value]);
}

export const suggestion = (meant: string | undefined) => (meant === undefined ? "" : ` Did you mean ${meant}?`);

/** A sentence, after a space, on what to use in place of a key that is no setting. Empty if nothing is near. */
export function keyHint(typed: string, value?: string): string {
	// A bare word such as `mode` was once a key too, but is more likely short for one of today's.
	const retired = RETIRED_KEYS.find((key) => key.includes(".") && squeezed(key) === squeezed(typed));
	if (!retired) return suggestion(nearestKey(typed, value));
	const successor = successorOf(retired);
	return successor ? ` It is now ${successor}.` : " It was retired.";
}

/** The loader's problems with a hint where there is one, the keys that no release has read, and what needs consent. */
export function settingsProblems(
	{ agentDir, trustedProject }: SettingsLocation,
	{ problems, withheld }: LoadedSettings,
): Problem[] {
	const paths = [globalSettingsPath(agentDir), ...(trustedProject ? [projectSettingsPath(trustedProject)] : [])];
	const unknown = paths.flatMap((path) => {
		const entries = readEntries(path, []) ?? new Map();
		return [...unknownKeys(path, entries), ...unknownMembers(path, entries)];
	});
	const waiting: Problem[] = withheld.length > 0 ? [{ level: "warning", message: withheldNotice(withheld) }] : [];
	return [...problems.map(withValueHint), ...unknown, ...waiting];
}

function withValueHint(problem: Problem): Problem {
	const { key, given } = problem.invalid ?? {};
	if (!key || typeof given === "object") return problem;
	return { ...problem, message: problem.message + suggestion(nearestValue(key, String(given))) };
}

function unknownKeys(path: string, entries: Entries): Problem[] {
	const known = new Set(["$schema", ...SETTING_KEYS, ...RETIRED_KEYS].map((key) => key.toLowerCase()));
	const parents = new Set([...entries.keys()].flatMap((key) => key.split(".").slice(0, -1)));
	return [...entries].flatMap(([key, [entry]]): Problem | [] => {
		if (
			!entry ||
			known.has(key) ||
			known.has(entry.path[0]?.toLowerCase() ?? "") ||
			SECTIONS.has(key) ||
			parents.has(key)
		)
			return [];
		const spelled = entry.path.join(".");
		return { level: "warning", message: `${path}: ${spelled} is not a setting.${suggestion(nearestKey(spelled))}` };
	});
}

/** For a setting that may be given by member, as `openai.fast` by model family: the members that it does not have. */
function unknownMembers(path: string, entries: Entries): Problem[] {
	return SETTING_KEYS.flatMap((key) => {
		const field: Field = SCHEMA[key];
		const value = readValue(field, entryValue(entries, key));
		const members = field.kind === "flag" && field.members;
		if (!members || !isRecord(value)) return [];
		const unknown = Object.keys(value).filter((name) => !members.includes(name));
		const message = `${path}: ${key} has no ${unknown.join(" or ")}. It takes ${members.join(", ")}.`;
		return unknown.length > 0 ? { level: "warning" as const, message } : [];
	});
}
