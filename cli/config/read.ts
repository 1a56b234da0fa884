/** The config commands that never write. */
import { UserError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { typedValue } from "../../src/config/edit.ts";
import { settingsProblems } from "../../src/config/hints.ts";
import { jsonSchema } from "../../src/config/json-schema.ts";
import { type LoadedSettings, loadSettings, nest, settingValue } from "../../src/config/load.ts";
import { SETTING_KEYS, type SettingKey } from "../../src/config/schema.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { printJson, printLine, printNote } from "../ui/terminal.ts";
import { fileOf, noteIfUntrusted, scopeOf, type Targeted, toKey } from "./target.ts";

interface Reading extends Targeted {
	json?: boolean;
	origin?: boolean;
}

/** The settings as Pi would have them here. A broken file is an error, since what shows would not be what it says. */
function load(options: Targeted): LoadedSettings {
	const place = options.project ? { ...currentPlace(), trustedProject: process.cwd() } : currentPlace();
	noteIfUntrusted(options);
	const loaded = loadSettings(place);
	const problems = settingsProblems(place, loaded);
	const broken = problems.find(({ level }) => level === "error");
	if (broken) throw new UserError(broken.message);
	for (const { message } of problems) printNote(inert(message));
	return loaded;
}

function print(keys: SettingKey[], { settings, origins }: LoadedSettings, { origin }: Reading): void {
	const lines = keys.map((key) => `${key} = ${JSON.stringify(settingValue(settings, key))}`);
	const width = Math.min(60, Math.max(...lines.map((line) => line.length)));
	printLine(keys.map((key, at) => (origin ? `${lines[at]?.padEnd(width)}  # ${origins[key]}` : lines[at])).join("\n"));
}

export function show(options: Reading): void {
	const loaded = load(options);
	if (!options.json) print(SETTING_KEYS, loaded, options);
	else printJson(options.origin ? { settings: loaded.settings, origins: nest(loaded.origins) } : loaded.settings);
}

export function get(name: string, options: Reading): void {
	const section = name.toLowerCase();
	const members = SETTING_KEYS.filter((key) => key.startsWith(`${section}.`));
	const key = members.length === 0 ? toKey(name) : undefined;
	const loaded = load(options);
	const value = key ? settingValue(loaded.settings, key) : Reflect.get(loaded.settings, section);
	if (options.json) printJson(value);
	else if (key) printLine(typedValue(key, value));
	else print(members, loaded, options);
}

export function path(options: Reading): void {
	const scope = scopeOf(options);
	if (options.json) printJson({ scope, path: fileOf(scope) });
	else console.log(fileOf(scope));
}

export function schema(): void {
	printJson(jsonSchema());
}
