/** Changes a settings file in place, keeping its comments, layout and unknown keys. */
import { applyEdits, modify, parse } from "jsonc-parser/lib/esm/main.js";
import { withFileLock, writeAtomic } from "../common/files.ts";
import { isRecord } from "../common/values.ts";
import { type Entries, entryValue, indexEntries, readDocument } from "./document.ts";
import { RETIRED_KEYS, valuesOfOlderKeys } from "./legacy.ts";
import { checkValues } from "./load.ts";
import type { SettingValues } from "./schema.ts";

/** Applies `changes` to the file as it is now, under a lock. `undefined` removes a key. A broken file throws. */
export function saveSettings(path: string, changes: SettingValues): Promise<void> {
	return withFileLock(path, () => writeAtomic(path, editSettings(readDocument(path)?.text ?? "", changes)));
}

/** The text of a settings file after its older keys are upgraded and `changes` are made. */
export function editSettings(original: string, changes: SettingValues): string {
	const entries = entriesOf(original);
	const older = Object.entries(checkValues(valuesOfOlderKeys(entries), "", []));
	const upgrades = Object.fromEntries(older.filter(([key]) => entryValue(entries, key) === undefined));
	const removals = RETIRED_KEYS.filter((key) => entries.has(key.toLowerCase())).map((key) => [key, undefined] as const);

	let text = original.trim() ? original : "{}\n";
	for (const [key, value] of [...Object.entries({ ...upgrades, ...changes }), ...removals])
		text = setKey(text, key, value);
	return text;
}

function entriesOf(text: string): Entries {
	return indexEntries(parse(text, [], { allowTrailingComma: true }) ?? {});
}

function setKey(original: string, key: string, value: unknown): string {
	const indent = /^[ \t]+(?=")/m.exec(original)?.[0] ?? "  ";
	const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length };
	const edit = (text: string, path: string[], next: unknown) =>
		applyEdits(text, modify(text, path, next, { formattingOptions }));

	const entries = entriesOf(original);
	const spellings = entries.get(key.toLowerCase());
	if (spellings) return spellings.reduce((text, { path }) => edit(text, path, value), original);
	if (value === undefined) return original;

	const [name, inner] = key.split(".") as [string, string?];
	const section = entries.get(name.toLowerCase())?.at(-1);
	if (!inner) return edit(original, [name], value);
	return isRecord(section?.value)
		? edit(original, [...section.path, inner], value)
		: edit(original, section?.path ?? [name], { [inner]: value });
}
