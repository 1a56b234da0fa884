/** Keeps the model's knowledge of its tools and its Notebook current, by appending only what its context lacks. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Digests, describeChanges, type InventoryItem } from "../../src/code-mode/inventory.ts";
import { explainError } from "../../src/common/errors.ts";
import { asDeveloperMessage, type CustomMessageDraft } from "../../src/context/developer.ts";
import type { Notebook } from "../../src/notebook/notebook.ts";
import { CONTEXT_REPLACED, WINDOW_OPENING } from "../context/env.ts";
import type { Catalog, Tools } from "./catalog.ts";
import { type BriefingDetails, INVENTORY_MESSAGE, STATUS_MESSAGE } from "./entries.ts";
import type { Services } from "./runtime.ts";

/** What the messages in the model's context have told it. */
interface Known {
	digests: Digests;
	notebook: boolean;
	cells: string[];
}

function draft(customType: string, content: string, details: Omit<BriefingDetails, "protocol">): CustomMessageDraft {
	return asDeveloperMessage({ customType, content, display: true, details: { protocol: 1, ...details } });
}

export function createBriefing(
	{ host, names }: Services,
	catalog: Catalog,
	notebook: (ctx: ExtensionContext) => Promise<Notebook>,
	awaitedCells: () => string[],
) {
	const { pi } = host;
	let known: Known | undefined;
	/** Cells that yielded in a context which the model no longer has. */
	let forgottenCells: string[] = [];
	/** The run is between a tool result and the request that carries it. */
	let requestFollows = false;

	function recall(ctx: ExtensionContext): Known {
		if (known) return known;
		known = { digests: {}, notebook: false, cells: [] };
		const branch = ctx.sessionManager.getBranch();
		// A compaction's kept tail does not count, because a native checkpoint stands in for that too.
		for (const entry of branch.slice(branch.findLastIndex(({ type }) => type === "compaction") + 1)) {
			if (entry.type !== "custom_message" || ![INVENTORY_MESSAGE, STATUS_MESSAGE].includes(entry.customType)) continue;
			const details = entry.details as BriefingDetails | undefined;
			Object.assign(known.digests, details?.digests);
			known.cells.push(...(details?.cells ?? []));
			known.notebook ||= details?.notebookSession !== undefined;
		}
		return known;
	}

	function items(tools: Tools): InventoryItem[] {
		const listed = new Map<string, InventoryItem>();
		const group = (namespace: string, ...about: (string | undefined)[]) => {
			const name = `${namespace}__*`;
			const line = `${name}: ${about.filter(Boolean).join("\n")}`;
			if (about.some(Boolean) && !listed.has(name)) listed.set(name, { name, line, contract: line });
		};
		for (const { name, line, help, namespace } of tools.values()) {
			if (namespace) {
				const { description = "", instructions } = namespace;
				// Pi describes a server by the start of its instructions, unless its configuration has a description.
				group(namespace.name, instructions?.includes(description) ? undefined : description, instructions);
			}
			if (line !== undefined) listed.set(name, { name, line, contract: help, brief: true });
		}
		for (const { namespace } of pi.getPendingNamespaces?.() ?? []) group(namespace.name, "still connecting");
		return [...listed.values()];
	}

	async function inventory(ctx: ExtensionContext): Promise<CustomMessageDraft | undefined> {
		const tools = await catalog.current(ctx);
		const { digests } = recall(ctx);
		const changes = describeChanges({ ...catalog.standingDigests(), ...digests }, items(tools));
		Object.assign(digests, changes?.digests);
		return changes && draft(INVENTORY_MESSAGE, changes.text, { digests: changes.digests });
	}

	async function status(ctx: ExtensionContext): Promise<CustomMessageDraft | undefined> {
		if (host.profile().mode !== "notebook") return undefined;
		const kernel = await notebook(ctx);
		if (recall(ctx).notebook && kernel.started) return undefined;
		recall(ctx).notebook = true;
		const text = await kernel.startAndDescribe().catch((error) => `The Notebook is not ready: ${explainError(error)}`);
		return draft(STATUS_MESSAGE, text, { notebookSession: ctx.sessionManager.getSessionId() });
	}

	function reminder(ctx: ExtensionContext): CustomMessageDraft | undefined {
		const ids = forgottenCells.splice(0).filter((id) => awaitedCells().includes(id) && !recall(ctx).cells.includes(id));
		if (ids.length === 0) return undefined;
		const text = `Cells still running or unread: ${ids.join(", ")}. Use ${names.wait} with the cell ID to get the output or to terminate.`;
		return draft(STATUS_MESSAGE, text, { cells: ids });
	}

	/** Whatever is missing. Never rejects. */
	async function missing(): Promise<CustomMessageDraft[]> {
		try {
			const ctx = host.context();
			if (!ctx || host.profile().mode === "normal") return [];
			return [await inventory(ctx), await status(ctx), reminder(ctx)].filter((message) => message !== undefined);
		} catch (error) {
			host.tell(`pi-codex could not list the tools for the model: ${explainError(error)}`, "warning");
			return [];
		}
	}

	function forget(): void {
		known = undefined;
		forgottenCells = awaitedCells();
	}

	pi.on("message_end", async ({ message }) => {
		if (message.role === "assistant") requestFollows = false;
		if (message.role !== "toolResult") return;
		requestFollows = true;
		for (const update of await missing()) pi.sendMessage(update, { triggerTurn: false });
	});
	pi.on("agent_end", () => {
		requestFollows = false;
	});
	pi.on("session_tree", forget);
	pi.events.on(CONTEXT_REPLACED, forget);
	pi.events.on(WINDOW_OPENING, (window) => {
		forget();
		known = { digests: {}, notebook: false, cells: [] };
		(window as { add(messages: Promise<CustomMessageDraft[]>): void }).add(missing());
	});
	pi.on("session_compact", async ({ willRetry }) => {
		forget();
		if (!requestFollows && !willRetry) return;
		// Only steering reaches the very next request, and Pi takes one steering message a turn.
		const lost = await missing();
		const details = Object.assign({}, ...lost.map((message) => message.details));
		const content = lost.map((message) => message.content).join("\n\n");
		if (lost[0]) pi.sendMessage({ ...lost[0], content, details }, { deliverAs: "steer" });
	});

	return { inventory, status, reminder };
}
