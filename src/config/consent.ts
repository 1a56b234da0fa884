/**
 * A cloned repository gets no say. Pi trusts a folder without asking when it holds only our files, so whatever in them
 * widens rights or spending waits for a real yes. The answers that users give us are kept here, for each folder and
 * each request, so that a later `git pull` cannot add a request under an old yes.
 */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { readSmallText, readText, withFileLock, writeAtomic } from "../common/files.ts";
import { realPath, statePath } from "../common/paths.ts";
import type { SettingValues } from "./schema.ts";

/** Something that a project's files ask for. */
export interface ProjectRequest {
	/** A setting with its value, or one of `PROJECT_FILES` with its content's hash. */
	id: string;
	isFile?: boolean;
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

/** Its id holds a hash of the content, so that a changed or added program needs a new yes. */
export function fileRequest(cwd: string, file: ProjectFile): ProjectRequest {
	// Importing it would slow down the commands that never come here.
	const { hash } = process.getBuiltinModule("node:crypto");
	const { name, effect } = PROJECT_FILES[file];
	const path = projectFilePath(cwd, file);
	const tools =
		file === "customTools"
			? orNothing(() =>
					readdirSync(path)
						.filter((each) => /\.toml$/i.test(each))
						.sort(),
				)
			: undefined;
	const texts = (tools?.map((tool) => join(path, tool)) ?? [path]).map((each) => orNothing(() => readSmallText(each)));
	const listed = tools?.length ? `: ${tools.join(", ").slice(0, 300)}` : "";
	return {
		id: `${file}#${hash("sha256", JSON.stringify([tools, texts]))}`,
		description: `.pi/${name} (${effect}${listed})`,
		isFile: true,
	};
}

/** The feature that uses a file reports why it cannot be read. */
function orNothing<T>(read: () => T): T | undefined {
	try {
		return read();
	} catch {
		return undefined;
	}
}

export const settingRequestId = (key: string, value: unknown) => `${key}=${JSON.stringify(value)}`;

/** By request id: true for a yes, false for a no. */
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
	return readConsent(agentDir).folders[realPath(cwd)] ?? {};
}

export async function recordAnswer(
	agentDir: string,
	cwd: string,
	requestIds: string[],
	allowed: boolean,
): Promise<void> {
	if (requestIds.length === 0) return;
	await withFileLock(consentPath(agentDir), () => {
		const consent = readConsent(agentDir);
		const folder = realPath(cwd);
		consent.folders[folder] = {
			...consent.folders[folder],
			...Object.fromEntries(requestIds.map((id) => [id, allowed])),
		};
		writeAtomic(consentPath(agentDir), `${JSON.stringify(consent, null, "\t")}\n`);
	});
}

/** Saving a value through us approves that value, and nothing else in the file. */
export function allowSavedValues(agentDir: string, cwd: string, saved: SettingValues): Promise<void> {
	const ids = Object.entries(saved).flatMap(([key, value]) =>
		value === undefined ? [] : settingRequestId(key, value),
	);
	return recordAnswer(agentDir, cwd, ids, true);
}
