/** Which file and which setting a command line means. */
import { defaultAgentDir } from "../../src/common/paths.ts";
import { findKey, keyHint } from "../../src/config/hints.ts";
import { globalSettingsPath, projectSettingsPath, type Scope } from "../../src/config/load.ts";
import type { SettingKey } from "../../src/config/schema.ts";
import { isTrusted } from "../../src/config/trust.ts";
import { printNote, UsageError } from "../ui/terminal.ts";

export interface Targeted {
	project?: boolean;
}

export const scopeOf = ({ project }: Targeted): Scope => (project ? "project" : "global");

export function fileOf(scope: Scope): string {
	return scope === "project" ? projectSettingsPath(process.cwd()) : globalSettingsPath(defaultAgentDir());
}

export const UNTRUSTED = "Pi reads this project's settings only once you trust the folder.";

export function noteIfUntrusted({ project }: Targeted): void {
	if (project && !isTrusted(defaultAgentDir(), process.cwd())) printNote(UNTRUSTED);
}

/** Takes a key or a label. `value` helps to guess what a wrong one meant. */
export function toKey(typed: string, value?: string): SettingKey {
	const key = findKey(typed);
	if (key) return key;
	const remedy = keyHint(typed, value).trim() || "`pi-codex config show` lists them all.";
	throw new UsageError(`${JSON.stringify(typed)} is not a setting.`, remedy);
}
