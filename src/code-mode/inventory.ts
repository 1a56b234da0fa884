/** Tells the model which tools a cell can call beyond those in the description of `exec`, and then only what changed. */
import { hash } from "node:crypto";

export interface InventoryItem {
	/** A tool's name, or a namespace's followed by `__*`. */
	name: string;
	/** What the model is told. */
	line: string;
	/** All that counts as a change, such as the whole contract. */
	contract: string;
	/** For a tool: its line may shrink to its name. */
	brief?: boolean;
}

/** A digest of each item's contract by name, or null for one that was removed. */
export type Digests = Record<string, string | null>;

/** In a longer list, tools are named without their summaries. */
const MAX_SUMMARIES = 200;
const SUMMARY_LENGTH = 100;

export function digest(contract: string): string {
	return hash("sha1", contract).slice(0, 8);
}

/** The first sentence, on one short line. */
export function summarize(description: string): string {
	const [first = ""] = description.trim().split(/(?<=[^.\s]{2}[.!?])\s|\n/, 1);
	return first.length > SUMMARY_LENGTH ? `${first.slice(0, SUMMARY_LENGTH - 1).toWellFormed()}…` : first;
}

/** What to say to a model that knows `known`, or undefined when that is all. */
export function describeChanges(
	known: Digests,
	items: InventoryItem[],
): { text: string; digests: Digests } | undefined {
	const was = new Map(Object.entries(known));
	const news = items.filter(({ name, contract }) => was.get(name) !== digest(contract));
	const present = new Set(items.map(({ name }) => name));
	const removed = [...was.keys()].filter((name) => was.get(name) && !present.has(name));
	if (news.length + removed.length === 0) return undefined;

	const section = (title: string, listed: InventoryItem[]) => {
		const lines = listed.map(({ name, line, brief }) => (brief && news.length > MAX_SUMMARIES ? name : line));
		return lines.length > 0 ? [title, ...lines] : [];
	};
	const text = [
		...section(
			"Added to tools (see ALL_TOOLS before use):",
			news.filter(({ name }) => !was.get(name)),
		),
		...section(
			"Changed in tools (see ALL_TOOLS again):",
			news.filter(({ name }) => was.get(name)),
		),
		...(removed.length > 0 ? [`Removed from tools: ${removed.join(", ")}`] : []),
	].join("\n");
	const digests = [
		...news.map(({ name, contract }) => [name, digest(contract)]),
		...removed.map((name) => [name, null]),
	];
	return { text, digests: Object.fromEntries(digests) };
}
