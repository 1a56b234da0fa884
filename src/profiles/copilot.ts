/** The VS Code Copilot Chat release that requests to GitHub Copilot present themselves as. */
import { isOlder } from "../common/version.ts";

/** When the versions below were last compared with VS Code's, and for how long they count as current. */
export const COPILOT_REVIEWED_AT = "2026-09-03";
export const COPILOT_REVIEW_DAYS = 90;

const HEADERS = {
	"User-Agent": "GitHubCopilotChat/0.48.1",
	"Editor-Version": "vscode/1.136.0",
	"Editor-Plugin-Version": "copilot-chat/0.48.1",
	"Copilot-Integration-Id": "vscode-chat",
};

/**
 * Raises the versions in `headers` to ours. `defaults` are the model's own, which Pi adds later. A newer release or
 * another product that Pi or the user has named stays, and so does every other header.
 */
export function raiseCopilotHeaders(
	headers: Record<string, string | null>,
	defaults: Record<string, string> = {},
): void {
	for (const [name, ours] of Object.entries(HEADERS)) {
		const matches = ([key]: [string, unknown]) => key.toLowerCase() === name.toLowerCase();
		const [spelling = name, theirs] =
			Object.entries(headers).find(matches) ?? Object.entries(defaults).find(matches) ?? [];
		if (theirs === undefined || (theirs !== null && isEarlierRelease(theirs, ours))) headers[spelling] = ours;
	}
}

function isEarlierRelease(theirs: string, ours: string): boolean {
	return theirs.split("/")[0] === ours.split("/")[0] && isOlder(theirs, ours);
}
