/**
 * A cloned repository gets no say. Pi trusts a folder without asking when it holds only our files, so whatever in them
 * widens rights or spending waits for a real yes. The answers that users give us are kept here, for each folder and
 * each wish, so that a later `git pull` cannot add a wish under an old yes.
 */
import { join } from "node:path";
import { readText, withFileLock, writeAtomic } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import type { SettingValues } from "./schema.ts";
import { realFolder } from "./trust.ts";

/** Something that a project's files ask for. */
export interface Wish {
	/** A setting with its value, or a name from `PROJECT_FILES`. */
	id: string;
	/** What it would change, for the user to judge. */
	description: string;
}

/** Our other files in a project's `.pi`. Each needs consent just by being there. */
export const PROJECT_FILES = {
	customTools: { name: "codex-conversion-custom-tools", effect: "programs that the model can run" },
	voicePrompt: { name: "REALTIME-SYSTEM-PROMPT.md", effect: "instructions for voice calls" },
};
export type ProjectFile = keyof typeof PROJECT_FILES;

export const projectFilePath = (cwd: string, file: ProjectFile) => join(cwd, ".pi", PROJECT_FILES[file].name);

export function fileWish(file: ProjectFile): Wish {
	const { name, effect } = PROJECT_FILES[file];
	return { id: file, description: `.pi/${name} (${effect})` };
}

export const settingWishId = (key: string, value: unknown) => `${key}=${JSON.stringify(value)}`;

/** By wish id: true for a yes, false for a no. */
export type Answers = Record<string, boolean>;

interface ConsentFile {
	version: 1;
	folders: Record<string, Answers>;
}

const consentPath = (agentDir: string) => statePath(agentDir, "consent.json");

/** A damaged file grants nothing, and the user is asked again. */
function readConsent(agentDir: string): ConsentFile {
	try {
		const stored = JSON.parse(readText(consentPath(agentDir)) ?? "{}");
		return { version: 1, folders: stored.version === 1 ? { ...stored.folders } : {} };
	} catch {
		return { version: 1, folders: {} };
	}
}

export function recordedAnswers(agentDir: string, cwd: string): Answers {
	return readConsent(agentDir).folders[realFolder(cwd)] ?? {};
}

export async function recordAnswer(agentDir: string, cwd: string, wishIds: string[], allowed: boolean): Promise<void> {
	if (wishIds.length === 0) return;
	await withFileLock(consentPath(agentDir), () => {
		const consent = readConsent(agentDir);
		const folder = realFolder(cwd);
		consent.folders[folder] = { ...consent.folders[folder], ...Object.fromEntries(wishIds.map((id) => [id, allowed])) };
		writeAtomic(consentPath(agentDir), `${JSON.stringify(consent, null, "\t")}\n`);
	});
}

/** Values that the user saves through us are their own. The rest of the file may still be a stranger's. */
export function allowSavedValues(agentDir: string, cwd: string, saved: SettingValues): Promise<void> {
	const ids = Object.entries(saved).flatMap(([key, value]) => (value === undefined ? [] : settingWishId(key, value)));
	return recordAnswer(agentDir, cwd, ids, true);
}
