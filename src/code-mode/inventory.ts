/**
 * Tells the model which tools a cell can call beyond those in the description of `exec`, and then only what changed.
 */
import { hash } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { CellTools } from "./cell-tool.ts";
import { type AnnouncementDetails, type Digests, INVENTORY_MESSAGE, STATUS_MESSAGE } from "./entries.ts";

export interface InventoryItem {
	/** A tool's name, or a namespace's followed by `__*`. */
	name: string;
	/** What the model is told. */
	line: string;
	/** The item is announced again when this text changes. For a tool it is the whole description. */
	contract: string;
	/** In a long list a tool is only named, while a server keeps its line. */
	isTool?: boolean;
}

/** What the messages in the model's context have already told it. */
export interface Announced {
	digests: Digests;
	notebookStatus: boolean;
	cells: string[];
}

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

function announcementIn(entry: SessionEntry): AnnouncementDetails | undefined {
	if (entry.type !== "custom_message" || ![INVENTORY_MESSAGE, STATUS_MESSAGE].includes(entry.customType))
		return undefined;
	return entry.details as AnnouncementDetails | undefined;
}

/**
 * What the model has been told since the last compaction. The messages that a compaction keeps do not count, because an
 * encrypted checkpoint replaces them too.
 */
export function announcedIn(branch: SessionEntry[]): Announced {
	const announced: Announced = { digests: {}, notebookStatus: false, cells: [] };
	for (const entry of branch.slice(branch.findLastIndex(({ type }) => type === "compaction") + 1)) {
		const details = announcementIn(entry);
		Object.assign(announced.digests, details?.digests);
		announced.cells.push(...(details?.cells ?? []));
		announced.notebookStatus ||= details?.notebookSession !== undefined;
	}
	return announced;
}

/** The id of the session whose Notebook status is the latest on this branch. In a new fork, that is the parent. */
export function lastNotebookSession(branch: SessionEntry[]): string | undefined {
	return branch.map((entry) => announcementIn(entry)?.notebookSession).findLast(Boolean);
}

/** An item for each tool that has a line, after one for its MCP server. */
export function inventoryItems(tools: CellTools, connectingServers: string[]): InventoryItem[] {
	const items = new Map<string, InventoryItem>();
	function addServer(server: string, ...about: (string | undefined)[]): void {
		const name = `${server}__*`;
		const line = `${name}: ${about.filter(Boolean).join("\n")}`;
		if (about.some(Boolean) && !items.has(name)) items.set(name, { name, line, contract: line });
	}
	for (const { name, line, help, namespace } of tools.values()) {
		if (namespace) {
			const { description = "", instructions } = namespace;
			// Pi describes a server by the start of its instructions, unless its configuration has a description.
			addServer(namespace.name, instructions?.includes(description) ? undefined : description, instructions);
		}
		if (line !== undefined) items.set(name, { name, line, contract: help, isTool: true });
	}
	for (const server of connectingServers) addServer(server, "still connecting");
	return [...items.values()];
}

/** The message for a model that was last told `known`, or undefined when nothing has changed since. */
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
		const lines = listed.map(({ name, line, isTool }) => (isTool && news.length > MAX_SUMMARIES ? name : line));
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
