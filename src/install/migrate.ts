/** Rewrites older settings in today's shape, and copies in what pi-codex-minimal-tools' files say. */
import { copyFileSync, existsSync } from "node:fs";
import { applyEdits, modify } from "jsonc-parser/lib/esm/main.js";
import { UserError } from "../common/errors.ts";
import { withFileLock, writeAtomic } from "../common/files.ts";
import { isRecord } from "../common/values.ts";
import { type Entries, entryValue, parseEntries, readDocument } from "../config/document.ts";
import { freeBackupPath } from "../config/edit.ts";
import { readValue } from "../config/fields.ts";
import { minimalToolsPath } from "../config/legacy.ts";
import { globalSettingsPath, loadSettings, settingValue } from "../config/load.ts";
import { editSettings } from "../config/save.ts";
import { SCHEMA, SETTING_KEYS, type SettingValues } from "../config/schema.ts";
import { profilesPath } from "../profiles/table.ts";

export interface Migration {
	path: string;
	/** Empty for a file that does not exist yet. */
	before: string;
	after: string;
}

const changed = (migration: Migration) => (migration.before === migration.after ? [] : [migration]);

/** The change that brings one settings file up to date, or none if it is. Throws if the file is broken. */
export function settingsMigration(path: string, imported: SettingValues = {}): Migration[] {
	const { text: before = "", entries = new Map() } = readDocument(path) ?? {};
	// Older releases wrote true and false for what are now choices.
	const respelled = SETTING_KEYS.flatMap((key) => {
		const [only, ...repeats] = (entries as Entries).get(key.toLowerCase()) ?? [];
		const value = only && repeats.length === 0 ? readValue(SCHEMA[key], only.value) : undefined;
		return value === undefined || typeof value === "object" || value === only?.value ? [] : [[key, value]];
	});
	const changes = { ...imported, ...Object.fromEntries(respelled) };
	if (entries.size === 0 && Object.keys(changes).length === 0) return [];
	return changed({ path, before, after: editSettings(before, changes) });
}

/** The changes to the global settings and profiles, with what pi-codex-minimal-tools' files add to them. */
export function globalMigrations(agentDir: string): Migration[] {
	const { settings, origins, minimalTools } = loadSettings({ agentDir }, {});
	const keys = SETTING_KEYS.filter((key) => origins[key] === "minimal-tools");
	const path = globalSettingsPath(agentDir);
	// A key that the file already has is not imported, even if its value is bad: the user should correct that one.
	const unset = keys.filter((key) => !readDocument(path)?.entries.has(key.toLowerCase()));
	const imported = Object.fromEntries(unset.map((key) => [key, settingValue(settings, key)]));
	return [...settingsMigration(path, imported), ...(minimalTools ? profilesMigration(agentDir) : [])];
}

/** Adds the profiles and endpoint rules that our own file does not have yet. */
function profilesMigration(agentDir: string): Migration[] {
	const path = profilesPath(agentDir);
	const read = (file: "config.json" | "models.json") =>
		readDocument(minimalToolsPath(agentDir, file))?.entries ?? new Map();
	const [config, models] = [read("config.json"), read("models.json")];
	const list = (entries: Entries, key: string) => [entryValue(entries, key) ?? []].flat();
	const before = readDocument(path)?.text ?? "";

	let after = before;
	const add = (key: string, items: unknown[], identity: (item: Record<string, unknown>) => string) => {
		for (const item of items.filter(isRecord)) {
			const present = list(parseEntries(after), key).filter(isRecord);
			if (present.some((other) => identity(other).toLowerCase() === identity(item).toLowerCase())) continue;
			const text = after.trim() ? after : '{\n  "version": 1\n}\n';
			const formattingOptions = { insertSpaces: true, tabSize: 2 };
			const spelled = parseEntries(text).get(key)?.at(-1)?.path ?? [key];
			after = applyEdits(text, modify(text, [...spelled, -1], item, { formattingOptions }));
		}
	};
	// Of two profiles with one id the last counts, and of two endpoint rules the first.
	const profiles = [
		...list(config, "additionalModelIds").map((id) => ({ id })),
		...list(config, "models"),
		...list(models, "models"),
	];
	const byId = new Map(profiles.filter(isRecord).map((profile) => [String(profile.id).trim().toLowerCase(), profile]));
	add("models", [...byId.values()], ({ id }) => String(id).trim());
	const rules = [...list(models, "endpoint_config"), ...list(config, "endpoint_config")];
	add("endpoint_config", rules, ({ provider, baseUrl }) => `${provider} ${baseUrl}`.replace(/\/+$/, ""));
	return changed({ path, before, after });
}

/** Writes the change. Resolves to the path of the backup, or undefined if the file is new. */
export function applyMigration({ path, before, after }: Migration): Promise<string | undefined> {
	return withFileLock(path, () => {
		if ((readDocument(path)?.text ?? "") !== before) {
			throw new UserError(`${path} changed after its diff was shown.`, "Run the migration again.");
		}
		const backup = existsSync(path) ? freeBackupPath(path) : undefined;
		if (backup) copyFileSync(path, backup);
		writeAtomic(path, after);
		return backup;
	});
}
