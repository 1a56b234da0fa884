/** The kinds of setting, and how a stored value of each kind is read. */
import { isRecord } from "../common/values.ts";
import type { Widens } from "./widening.ts";

export type Tab = "general" | "context" | "tools" | "openai" | "display" | "voice";

export interface ModelRef {
	provider: string;
	modelId: string;
}

export type Shape =
	/** With `members`, it may also be an object that has a flag, or one of `words`, for each member. */
	| { kind: "flag"; members?: readonly string[]; words?: readonly string[] }
	| { kind: "choice"; options: readonly (string | number)[]; labels: readonly string[] }
	| { kind: "integer"; min: number; max: number }
	| { kind: "text"; pattern?: RegExp; expected?: string }
	| { kind: "list"; keepsCase?: boolean }
	| { kind: "model" };

export interface About<T = unknown> {
	label: string;
	help: string;
	/** The settings tab that shows it. Without one, it is set only in the file. */
	tab?: Tab;
	/** The only file that may set it. */
	only?: "global" | "project";
	/** When a project's value gives more than the user's own, and so needs consent. Without a rule, every change does. */
	widens?(...args: Parameters<Widens<T>>): boolean;
	/** Not even consent lets a project widen it. */
	projectOnlyNarrows?: true;
	/** The control is shown only while another setting has one of these values. */
	when?: Readonly<Record<string, readonly unknown[]>>;
}

export type Field<T = unknown> = Shape & About<T> & { default: T };

export const flag = (value: boolean, about: About<boolean>): Field<boolean> => ({
	kind: "flag",
	default: value,
	...about,
});

export type Flags = boolean | Readonly<Record<string, boolean | string>>;

/** A flag that may also be given for each of several members. One that is left out is off. */
export function flags(members: readonly string[], words: readonly string[], about: About<Flags>): Field<Flags> {
	return { kind: "flag", members, words, default: false, ...about };
}

/** One of the listed values, the first being the default. A value may be paired with its label. */
export function choice<const T extends string | number>(
	entries: readonly [T | readonly [T, string], ...(T | readonly [T, string])[]],
	about: About<NoInfer<T>>,
): Field<T> {
	const pairs = entries.map((entry) => (typeof entry === "object" ? entry : ([entry, String(entry)] as const)));
	const options = pairs.map(([option]) => option);
	return { kind: "choice", options, labels: pairs.map(([, label]) => label), default: options[0] as T, ...about };
}

export function integer(value: number, min: number, max: number, about: About<number>): Field<number> {
	return { kind: "integer", default: value, min, max, ...about };
}

export function text(value: string, about: About<string> & { pattern?: RegExp; expected?: string }): Field<string> {
	return { kind: "text", default: value, ...about };
}

export const list = (about: About<readonly string[]>): Field<readonly string[]> => ({
	kind: "list",
	default: [],
	...about,
});

export const paths = (about: About<readonly string[]>): Field<readonly string[]> => ({
	kind: "list",
	keepsCase: true,
	default: [],
	...about,
});

export const model = (value: ModelRef, about: About): Field<ModelRef> => ({ kind: "model", default: value, ...about });

function toWord(raw: unknown): string {
	return typeof raw === "object" ? "" : String(raw).trim().toLowerCase();
}

export function readFlag(raw: unknown): boolean | undefined {
	const word = toWord(raw);
	return /^(true|on|yes|1)$/.test(word) ? true : /^(false|off|no|0)$/.test(word) ? false : undefined;
}

/** A member that we do not know is kept, because a later release may add one. */
function readMembers(raw: Record<string, unknown>, words: readonly string[] = []): Flags | undefined {
	const read = (value: unknown) => readFlag(value) ?? words.find((word) => word === toWord(value));
	const members = Object.entries(raw).map(([name, value]) => [name.trim().toLowerCase(), read(value)]);
	return members.every(([, value]) => value !== undefined) ? Object.fromEntries(members) : undefined;
}

/**
 * The setting's value for what a file holds, or undefined when that is not valid. Case and padding do not matter,
 * and a choice may be given by the label that the screens show.
 */
export function readValue(field: Shape, raw: unknown): unknown {
	const word = toWord(raw);
	switch (field.kind) {
		case "flag":
			return field.members && isRecord(raw) ? readMembers(raw, field.words) : readFlag(raw);
		case "choice": {
			const wanted = word === "true" ? "on" : word === "false" ? "off" : word;
			const byLabel = field.options[field.labels.findIndex((label) => label.toLowerCase() === word)];
			return field.options.find((option) => String(option) === wanted) ?? byLabel;
		}
		case "integer": {
			const value = word ? Number(word) : Number.NaN;
			return Number.isInteger(value) && value >= field.min && value <= field.max ? value : undefined;
		}
		case "text":
			return typeof raw === "string" && (field.pattern?.test(raw.trim()) ?? true) ? raw.trim() : undefined;
		case "list":
			if (!Array.isArray(raw) || raw.some((item) => typeof item !== "string")) return undefined;
			return [
				...new Set(raw.map((item: string) => (field.keepsCase ? item : item.toLowerCase()).trim()).filter(Boolean)),
			];
		case "model":
			if (!isRecord(raw) || typeof raw.provider !== "string" || typeof raw.modelId !== "string") return undefined;
			return { provider: raw.provider.trim(), modelId: raw.modelId.trim() };
	}
}

/** What a valid value looks like, to follow "expected". */
export function expectation(field: Shape): string {
	switch (field.kind) {
		case "flag":
			return `true or false${field.members ? `, or an object with one for each of ${field.members.join(", ")}` : ""}`;
		case "choice":
			return `one of ${field.options.join(", ")}`;
		case "integer":
			return `a whole number from ${field.min} to ${field.max}`;
		case "text":
			return field.expected ?? "text";
		case "list":
			return field.keepsCase ? "a list of paths" : "a list of names";
		case "model":
			return "a provider and a modelId";
	}
}
