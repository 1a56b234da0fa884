/** Names that start-up needs, on their own so that it loads nothing else. */
export const RESERVE_MODEL = "gpt-reserve";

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
] as const;

export type Grouping = (typeof GROUPINGS)[number];
