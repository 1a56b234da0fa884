/** Reads the user's profiles and endpoint allowlists: our own file over pi-codex-minimal-tools' files. */
import { join } from "node:path";
import * as v from "valibot";
import { isRecord } from "../common/values.ts";
import { type Entries, entryValue } from "../config/document.ts";
import { readFlag } from "../config/fields.ts";
import { minimalToolsPath } from "../config/legacy.ts";
import { type LoadedSettings, type Problem, readEntries } from "../config/load.ts";
import { bundledSpec } from "./bundled.ts";
import { EndpointRule, mergeSpecs, ProfileSpec } from "./spec.ts";

export interface ProfileTable {
	/** By lower-case `provider/model`. */
	users: Map<string, ProfileSpec>;
	/** The deprecated keys of pi-codex-minimal-tools' `config.json`, laid over every entry. */
	overrides: ProfileSpec;
	endpoints: EndpointRule[];
	/** No settings file sets `compaction.method`, so a profile may. */
	methodUnset: boolean;
	/** False when pi-codex-minimal-tools' `config.json` wants our tools only where `--tools` names them. */
	autoEnable: boolean;
}

export const profilesPath = (agentDir: string) => join(agentDir, "pi-codex-profiles.json");

/** Reads all profile files. It never throws: whatever is wrong is added to the loaded settings' `problems`. */
export function loadProfileTable(agentDir: string, { minimalTools, problems, origins }: LoadedSettings): ProfileTable {
	const table: ProfileTable = {
		users: new Map(),
		overrides: {},
		endpoints: [],
		methodUnset: origins["compaction.method"] === "default",
		autoEnable: !minimalTools || readFlag(entryValue(minimalTools, "autoEnable")) !== false,
	};
	const addFile = (path: string, entries: Entries = readEntries(path, problems) ?? new Map()) => {
		const list = <S extends v.GenericSchema>(key: string, schema: S) =>
			[entryValue(entries, key) ?? []]
				.flat()
				.flatMap((item, at) => parseOrReport(schema, item, `${path}: ${key}[${at}]`, problems));
		for (const spec of list("models", ProfileSpec)) {
			if (spec.id) table.users.set(spec.id, spec);
			else problems.push({ level: "warning", message: `${path}: a profile has no id, so it is not used.` });
		}
		const rules = list("endpoint_config", EndpointRule);
		if (rules.some(({ provider, baseUrl }) => !provider || !baseUrl))
			problems.push({
				level: "warning",
				message: `${path}: an endpoint lacks provider or baseUrl, so it is not used.`,
			});
		table.endpoints.unshift(...rules);
	};

	if (minimalTools) {
		const path = minimalToolsPath(agentDir, "config.json");
		for (const id of [entryValue(minimalTools, "additionalModelIds") ?? []].flat()) {
			table.users.set(String(id).trim().toLowerCase(), {});
		}
		if (minimalTools.size > 0)
			table.overrides = mergeSpecs(...parseOrReport(ProfileSpec, deprecatedKeys(minimalTools), path, problems));
		addFile(path, minimalTools);
		addFile(minimalToolsPath(agentDir, "models.json"));
	}
	addFile(profilesPath(agentDir));

	for (const id of table.users.keys()) {
		const { broken } = lineage(id, table);
		if (broken) problems.push({ level: "warning", message: `The profile ${id} is not used: ${broken}.` });
	}
	return table;
}

/** The value as a list of one if it fits the schema, else an empty list. Its faults are added to `problems`. */
function parseOrReport<S extends v.GenericSchema>(schema: S, value: unknown, where: string, problems: Problem[]) {
	const result = v.safeParse(schema, value);
	if (result.success) {
		for (const key of unreadKeys(value, result.output))
			problems.push({ level: "note", message: `${where}: ${key} is not a known key, so it has no effect.` });
		return [result.output];
	}
	const [issue] = result.issues;
	const cause = [v.getDotPath(issue), issue.message].filter(Boolean).join(": ");
	problems.push({ level: "warning", message: `${where} is not used. ${cause}.` });
	return [];
}

function unreadKeys(given: unknown, read: unknown): string[] {
	if (!isRecord(given) || !isRecord(read)) return [];
	return Object.entries(given).flatMap(([key, value]) => {
		const name = Object.keys(read).find((each) => each.toLowerCase() === key.toLowerCase());
		return name ? unreadKeys(value, read[name]).map((inner) => `${key}.${inner}`) : key;
	});
}

/** The older keys of pi-codex-minimal-tools' `config.json`, in the shape of a profile. */
function deprecatedKeys(entries: Entries): unknown {
	const value = (key: string) => entryValue(entries, key);
	const unlessOff = (key: string, otherwise?: unknown) => (readFlag(value(key)) === false ? false : otherwise);
	return {
		responses: {
			providerShim: value("nativeProviderTools"),
			endpoint: readFlag(value("apiKeyMode")) ? "openai" : undefined,
			mode: value("requestProfile.responsesMode"),
			reasoningSummary: value("requestProfile.reasoningSummary"),
			systemPromptPlacement: value("requestProfile.systemPromptPlacement"),
			transport: value("openaiTransport"),
			websocketPrewarm: value("openaiWebSocketPrewarm"),
		},
		tools: {
			parallelCalls: value("requestProfile.supportsParallelTools"),
			applyPatch: unlessOff("applyPatchEnabled", unlessOff("applyPatch", value("requestProfile.patchTransport"))),
			webSearch: unlessOff("webSearchEnabled"),
			viewImage: value("viewImage"),
		},
		compaction: value("compactionMode"),
	};
}

/** An id and the ids that it extends, nearest first. `broken` names a cycle or a missing parent. */
export function lineage(id: string, { users }: ProfileTable): { ids: string[]; broken?: string } {
	const ids = [id];
	for (let parent = users.get(id)?.extends; parent; parent = users.get(parent)?.extends) {
		if (ids.includes(parent)) return { ids, broken: `it extends itself through ${parent}` };
		if (!users.has(parent) && !bundledSpec(parent))
			return { ids, broken: `${parent}, which it extends, does not exist` };
		ids.push(parent);
	}
	return { ids };
}
