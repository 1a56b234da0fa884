/** Pi's own `settings.json`, as seen from outside Pi. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { applyEdits, modify } from "jsonc-parser/lib/esm/main.js";
import { withFileLock, writeAtomic } from "../common/files.ts";
import { defaultAgentDir } from "../common/paths.ts";
import { entryValue, formattingOf, readDocument } from "../config/document.ts";
import type { SettingsLocation } from "../config/load.ts";
import { isTrusted } from "../config/trust.ts";

export const piSettingsPath = (baseDir: string) => join(baseDir, "settings.json");

/** One value of the `settings.json` in `baseDir`. Throws if the file is broken. */
function valueIn(baseDir: string, key: string): unknown {
	return entryValue(readDocument(piSettingsPath(baseDir))?.entries ?? new Map(), key);
}

/** One of Pi's settings, the project's before the global one. */
export function piSetting({ agentDir, trustedProject }: SettingsLocation, key: string): unknown {
	return (trustedProject ? valueIn(join(trustedProject, ".pi"), key) : undefined) ?? valueIn(agentDir, key);
}

export function piList(baseDir: string, key: ListEdit["list"]): unknown[] {
	const list = valueIn(baseDir, key);
	return Array.isArray(list) ? list : [];
}

/** The parser's objects have no prototype. Cloning gives them one, so that they can equal ours. */
const isSameJson = (a: unknown, b: unknown) => isDeepStrictEqual(structuredClone(a), structuredClone(b));

/** Replaces one item of a list. Without `before` it adds one, and without `after` it removes one. */
export interface ListEdit {
	list: "packages" | "extensions";
	before?: unknown;
	after?: unknown;
}

/**
 * Makes the edit under the same lock that Pi takes. Resolves to false, changing nothing, when the item to replace is
 * gone or the item to add is already there.
 */
export function editPiList(agentDir: string, { list, before, after }: ListEdit): Promise<boolean> {
	const path = piSettingsPath(agentDir);
	return withFileLock(path, () => {
		const items = piList(agentDir, list);
		const at = items.findIndex((item) => isSameJson(item, before ?? after));
		const applies = before === undefined ? at < 0 : at >= 0;
		if (!applies) return false;
		const next = items.toSpliced(at < 0 ? items.length : at, 1, ...(after === undefined ? [] : [after]));
		const text = readDocument(path)?.text ?? "{}";
		const edits = modify(text, [list], next.length > 0 ? next : undefined, { formattingOptions: formattingOf(text) });
		writeAtomic(path, applyEdits(text, edits), statSync(path, { throwIfNoEntry: false })?.mode);
		return true;
	});
}

/** Where Pi, started in the working directory, would read our settings from. */
export function currentPlace(): SettingsLocation {
	const agentDir = defaultAgentDir();
	return { agentDir, trustedProject: isTrusted(agentDir, process.cwd()) ? process.cwd() : undefined };
}
