/** The voice's instructions: the user's file, which starts as a copy of our template, and the project's addition. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { errorMessage, UserError } from "../common/errors.ts";
import { readSmallText, readText, writeAtomic } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { projectFilePath } from "../config/consent.ts";
import TEMPLATE from "./REALTIME-SYSTEM-PROMPT.md" with { type: "text" };
import CHANGELOG from "./REALTIME-SYSTEM-PROMPT-CHANGELOG.md" with { type: "text" };

const FILE_NAME = "REALTIME-SYSTEM-PROMPT.md";
const MAX_CHARACTERS = 65_536;

/** Writes a copy for the user to read or edit. A full or read-only disk is no reason to refuse a call. */
function tryWriteCopy(path: string, text: string): void {
	try {
		if (readText(path) !== text) writeAtomic(path, text);
	} catch {}
}

/** The paths of the prompt files. It also writes this build's template and changelog, so that those two exist. */
export function promptPaths(agentDir: string, cwd: string) {
	const paths = {
		user: join(agentDir, FILE_NAME),
		project: projectFilePath(cwd, "voicePrompt"),
		template: statePath(agentDir, "voice", FILE_NAME),
		changelog: statePath(agentDir, "voice", "REALTIME-SYSTEM-PROMPT-CHANGELOG.md"),
	};
	tryWriteCopy(paths.template, TEMPLATE);
	tryWriteCopy(paths.changelog, CHANGELOG);
	return paths;
}

const versionOf = (prompt: string) => Number(/<!--\s*codex-voice-prompt-version:\s*(\d+)/i.exec(prompt)?.[1] ?? 1);

function readPrompt(path: string): string {
	let text: string;
	try {
		text = readSmallText(path) ?? "";
	} catch (error) {
		throw new UserError(
			`${path} cannot be read: ${errorMessage(error)}.`,
			"Replace it with a text file, or remove it.",
		);
	}
	if (text.includes("\0")) throw new UserError(`${path} is not UTF-8 text.`, "Save it as UTF-8.");
	if (text.length > MAX_CHARACTERS)
		throw new UserError(`${path} is longer than ${MAX_CHARACTERS} characters.`, "Shorten it.");
	return text.replace(/\r\n?/g, "\n");
}

const withoutComments = (prompt: string) => prompt.replace(/<!--.*?-->/gs, "").trim();

/** `withProject`: the user has allowed the project's file. `advice` is a warning for the user. */
export function loadPrompt(
	agentDir: string,
	cwd: string,
	withProject: boolean,
): { instructions: string; advice?: string } {
	const paths = promptPaths(agentDir, cwd);
	if (!existsSync(paths.user)) tryWriteCopy(paths.user, TEMPLATE);
	const own = readPrompt(paths.user);
	const addition = withProject ? withoutComments(readPrompt(paths.project)) : "";
	const instructions = [withoutComments(own) || withoutComments(TEMPLATE), addition].join("\n\n").trim();
	if (!own || versionOf(own) >= versionOf(TEMPLATE)) return { instructions };
	return { instructions, advice: `${paths.user} predates the current voice prompt. See ${paths.changelog}.` };
}
