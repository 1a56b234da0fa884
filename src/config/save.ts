/** Changes a settings file in place, keeping its comments, layout and unknown keys. */
import { applyEdits, createScanner, type Edit, modify, type Node } from "jsonc-parser/lib/esm/main.js";
import { UserError } from "../common/errors.ts";
import { withFileLock, writeAtomic } from "../common/files.ts";
import { isRecord } from "../common/values.ts";
import { entryValue, formattingOf, parseEntries, readDocument } from "./document.ts";
import { RETIRED_KEYS, successorOf, valuesOfOlderKeys } from "./legacy.ts";
import { checkValues } from "./load.ts";
import type { SettingKey, SettingValues } from "./schema.ts";

/** The scanner's token for the end of the text. */
const END = 17;

/** Applies `changes` to the file as it is now, under a lock. `undefined` removes a key. A broken file throws. */
export function saveSettings(path: string, changes: SettingValues): Promise<void> {
	return withFileLock(path, () => writeAtomic(path, editSettings(readDocument(path)?.text ?? "", changes)));
}

/** The text of a settings file after its older keys are upgraded and `changes` are made. */
export function editSettings(original: string, changes: SettingValues): string {
	// Decoding has put this character in place of the bytes, and saving would make that final.
	if (original.includes("\ufffd")) throw new UserError("The settings file is not UTF-8 text.", "Save it as UTF-8.");
	const entries = parseEntries(original);
	const raw = valuesOfOlderKeys(entries);
	const older = Object.entries(checkValues(raw, "", []));
	const upgrades = Object.fromEntries(older.filter(([key]) => entryValue(entries, key) === undefined));
	// An older key whose value cannot be read stays, with its warning, until its successor has a value.
	const isUnreadable = (successor: SettingKey | undefined) =>
		successor &&
		raw[successor] !== undefined &&
		!(successor in { ...upgrades, ...changes }) &&
		!entries.has(successor.toLowerCase());
	const removable = RETIRED_KEYS.filter((key) => entries.has(key.toLowerCase()) && !isUnreadable(successorOf(key)));
	const removals = removable.map((key) => [key, undefined] as const);

	let text = createScanner(original, true).scan() === END ? `${original.trimEnd()}\n{}\n`.trimStart() : original;
	for (const [key, value] of [...Object.entries({ ...upgrades, ...changes }), ...removals])
		text = setKey(text, key, value);
	return text;
}

function setKey(text: string, key: string, value: unknown): string {
	const entries = parseEntries(text);
	const [first, ...repeats] = entries.get(key.toLowerCase()) ?? [];
	const doomed = repeats.at(-1) ?? (value === undefined ? first : undefined);
	if (doomed?.node.parent) return setKey(removeMember(text, doomed.node.parent), key, value);
	if (value === undefined) return text;
	if (first)
		return applyEdits(text, [{ offset: first.node.offset, length: first.node.length, content: JSON.stringify(value) }]);

	const formattingOptions = formattingOf(text);
	const insert = (path: string[], member: unknown) =>
		applyEdits(text, modify(text, path, member, { formattingOptions }));
	const [name, inner] = key.split(".") as [string, string?];
	const section = entries.get(name.toLowerCase())?.[0];
	if (!inner) return insert([name], value);
	return isRecord(section?.value)
		? insert([...section.path, inner], value)
		: insert(section?.path ?? [name], { [inner]: value });
}

/** Cuts out a member and one comma. The library's own removal would take the neighbouring comments too. */
function removeMember(text: string, member: Node): string {
	const commaAfter = (node: Node | undefined): Edit | undefined => {
		if (!node) return undefined;
		const scanner = createScanner(text, true);
		scanner.setPosition(node.offset + node.length);
		scanner.scan();
		const offset = scanner.getTokenOffset();
		return text[offset] === "," ? { offset, length: 1, content: "" } : undefined;
	};
	const siblings = member.parent?.children ?? [];
	const comma = commaAfter(member) ?? commaAfter(siblings[siblings.indexOf(member) - 1]);
	const aloneOnLine = /[ \t]*,?[ \t]*[\r\n]/y;
	aloneOnLine.lastIndex = member.offset + member.length;
	const lead = (aloneOnLine.test(text) && /\r?\n[ \t]*$/.exec(text.slice(0, member.offset))?.[0].length) || 0;
	return applyEdits(text, [
		{ offset: member.offset - lead, length: member.length + lead, content: "" },
		...(comma ? [comma] : []),
	]);
}
