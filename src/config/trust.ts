/** What Pi's own `trust.json` and `settings.json` say about a folder. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { ancestors, realPath } from "../common/paths.ts";
import { type Entries, entryValue, readDocument } from "./document.ts";

/** Pi asks before it trusts a folder whose `.pi` holds one of these. It trusts any other without asking. */
const NEEDS_TRUST = [
	"settings.json",
	"mcp.json",
	"extensions",
	"skills",
	"prompts",
	"themes",
	"SYSTEM.md",
	"APPEND_SYSTEM.md",
];

/** A broken file of Pi's grants nothing. Pi reports it. */
function entriesOf(path: string): Entries {
	try {
		return readDocument(path)?.entries ?? new Map();
	} catch {
		return new Map();
	}
}

/** What the user has told Pi about this folder, its nearest parent, or every folder. Undefined if nothing. */
export function recordedTrust(agentDir: string, cwd: string): boolean | undefined {
	const decisions = [...entriesOf(join(agentDir, "trust.json")).values()].flat();
	for (const folder of ancestors(realPath(cwd))) {
		const decision = decisions.find(({ path }) => path[0] === folder)?.value;
		if (typeof decision === "boolean") return decision;
	}
	return entryValue(entriesOf(join(agentDir, "settings.json")), "defaultProjectTrust") === "always" || undefined;
}

/** Whether Pi, started in `cwd`, trusts it without asking. */
export function isTrusted(agentDir: string, cwd: string): boolean {
	const parents = ancestors(realPath(cwd)).filter((folder) => folder !== realPath(homedir()));
	const needingTrust = [
		...NEEDS_TRUST.map((name) => join(cwd, ".pi", name)),
		...parents.map((folder) => join(folder, ".agents", "skills")),
	];
	return recordedTrust(agentDir, cwd) ?? !needingTrust.some(existsSync);
}
