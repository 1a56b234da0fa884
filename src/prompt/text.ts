/** Our own words in the system prompt. Each tool's feature adds its lines to these. */
export const PREAMBLE = "You are a coding agent in Pi, working in the user's project.";

export const WORKING_RULES = [
	"Carry the task through and verify it. Keep changes that are not yours.",
	"Answer briefly and name the files.",
];

export function bullets(lines: readonly string[]): string {
	return [...new Set(lines.map((line) => line.trim()).filter(Boolean))].map((line) => `- ${line}`).join("\n");
}
