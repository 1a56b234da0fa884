/** Names that start-up needs, on their own so that it loads nothing else. */
export const RESERVE_MODEL = "gpt-reserve";

/** The programs whose usage is recorded: Pi, and Codex CLI. */
export const APPS = ["pi", "codex"] as const;
export type App = (typeof APPS)[number];

export const GROUPINGS = [
	"day",
	"week",
	"month",
	"window",
	"model",
	"reasoning",
	"project",
	"session",
	"kind",
	"tier",
	"account",
	"app",
] as const;

export type Grouping = (typeof GROUPINGS)[number];
