/**
 * Tells the model about its tools, its Notebook and its yielded cells. Each message is appended only when the context
 * lacks what it says: at the start, after a change, and after a compaction or a new window.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type AnnouncementDetails, INVENTORY_MESSAGE, STATUS_MESSAGE } from "../../src/code-mode/entries.ts";
import { type Announced, announcedIn, describeChanges, inventoryItems } from "../../src/code-mode/inventory.ts";
import { explainError } from "../../src/common/errors.ts";
import { asDeveloperMessage, type CustomMessageDraft } from "../../src/context/developer.ts";
import { CONTEXT_REPLACED, WINDOW_OPENING, type WindowOpening } from "../../src/context/events.ts";
import type { Notebook } from "../../src/notebook/notebook.ts";
import type { Catalog } from "./catalog.ts";
import type { Services } from "./services.ts";

function draft(
	customType: string,
	content: string,
	details: Omit<AnnouncementDetails, "protocol">,
): CustomMessageDraft {
	return asDeveloperMessage({ customType, content, display: true, details: { protocol: 1, ...details } });
}

export function createAnnouncements(
	{ host, names }: Services,
	catalog: Catalog,
	notebook: (ctx: ExtensionContext) => Promise<Notebook>,
	openCellIds: () => string[],
) {
	const { pi } = host;
	/** Unset when it must be read from the branch again. */
	let cached: Announced | undefined;
	/** Cells that yielded in a context which the model no longer has. */
	let forgottenCells: string[] = [];
	/** The run is between a tool result and the request that carries it. */
	let requestFollows = false;

	function announced(ctx: ExtensionContext): Announced {
		cached ??= announcedIn(ctx.sessionManager.getBranch());
		return cached;
	}

	async function toolChanges(ctx: ExtensionContext): Promise<CustomMessageDraft | undefined> {
		const items = inventoryItems(await catalog.current(ctx), catalog.connectingServers());
		const { digests } = announced(ctx);
		const changes = describeChanges({ ...catalog.promotedDigests(), ...digests }, items);
		Object.assign(digests, changes?.digests);
		return changes && draft(INVENTORY_MESSAGE, changes.text, { digests: changes.digests });
	}

	async function notebookStatus(ctx: ExtensionContext): Promise<CustomMessageDraft | undefined> {
		if (host.profile().mode !== "notebook") return undefined;
		const kernel = await notebook(ctx);
		if (announced(ctx).notebookStatus && kernel.started) return undefined;
		announced(ctx).notebookStatus = true;
		const text = await kernel.startAndDescribe().catch((error) => `The Notebook is not ready: ${explainError(error)}`);
		return draft(STATUS_MESSAGE, text, { notebookSession: ctx.sessionManager.getSessionId() });
	}

	function cellReminder(ctx: ExtensionContext): CustomMessageDraft | undefined {
		const ids = forgottenCells
			.splice(0)
			.filter((id) => openCellIds().includes(id) && !announced(ctx).cells.includes(id));
		if (ids.length === 0) return undefined;
		const text = `Cells still running or unread: ${ids.join(", ")}. Use ${names.wait} with the cell ID to get the output or to terminate.`;
		return draft(STATUS_MESSAGE, text, { cells: ids });
	}

	/** Every message that is due. Never rejects. */
	async function allDue(): Promise<CustomMessageDraft[]> {
		try {
			const ctx = host.context();
			if (!ctx || host.profile().mode === "normal") return [];
			const messages = [await toolChanges(ctx), await notebookStatus(ctx), cellReminder(ctx)];
			return messages.filter((message) => message !== undefined);
		} catch (error) {
			host.tell(`pi-codex could not list the tools for the model: ${explainError(error)}`, "warning");
			return [];
		}
	}

	function onContextReplaced(): void {
		cached = undefined;
		forgottenCells = openCellIds();
	}

	pi.on("message_end", async ({ message }) => {
		if (message.role === "assistant") requestFollows = false;
		if (message.role !== "toolResult") return;
		requestFollows = true;
		for (const update of await allDue()) pi.sendMessage(update, { triggerTurn: false });
	});
	pi.on("agent_end", () => {
		requestFollows = false;
	});
	pi.on("session_tree", onContextReplaced);
	pi.events.on(CONTEXT_REPLACED, onContextReplaced);
	pi.events.on(WINDOW_OPENING, (opening) => {
		onContextReplaced();
		// The branch does not have the new window's entries yet.
		cached = announcedIn([]);
		(opening as WindowOpening).add(allDue());
	});
	pi.on("session_compact", async ({ willRetry }) => {
		onContextReplaced();
		if (!requestFollows && !willRetry) return;
		// Only steering reaches the very next request, and Pi takes one steering message a turn.
		const due = await allDue();
		const details = Object.assign({}, ...due.map((message) => message.details));
		const content = due.map((message) => message.content).join("\n\n");
		if (due[0]) pi.sendMessage({ ...due[0], content, details }, { deliverAs: "steer" });
	});

	return { toolChanges, notebookStatus, cellReminder };
}
