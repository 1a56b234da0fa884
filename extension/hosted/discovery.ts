/** In structured mode, Pi's `tool_search` is the only way to a deferred tool, and Pi leaves it off. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../../src/common/values.ts";
import { editDeclaration, TOOL_SEARCH } from "../../src/hosted/declare.ts";
import { lastEntry } from "../host/entries.ts";
import type { Host } from "../host/host.ts";
import type { OutgoingRequest, Transport } from "../transport/index.ts";

/** Pi restores the tool when a session resumes, so the session must say whether it was us who turned it on. */
const ENTRY = "pi-codex-tool-search";

export const mayAddTools = (request: OutgoingRequest) => request.mayUse?.("tools") ?? true;

export function keepActive({ pi }: Host, name: string, wanted: boolean): void {
	const active = pi.getActiveTools();
	if (active.includes(name) !== wanted)
		pi.setActiveTools(wanted ? [...active, name] : active.filter((tool) => tool !== name));
}

/** Pi's declaration is three times as long, and does not say what there is to find. */
const SHORT_DECLARATION = {
	description: "Load web search, image generation or MCP tools.",
	parameters: { type: "object", required: ["query"], properties: { query: { type: "string" } } },
};

/** Returns a function to call with the names of our deferred tools whenever they may have changed. */
export function registerDiscovery(
	host: Host,
	transport: Pick<Transport, "use">,
): (ctx: ExtensionContext, names: string[]) => void {
	const { pi } = host;
	/** Our deferred tools, if Pi has a `tool_search` that can load them. */
	let findable: string[] = [];
	/**
	 * Whether requests get the short declaration: from when we first turn `tool_search` on in a branch, and for good,
	 * so that what was sent never changes.
	 */
	let shortened = false;

	transport.use({
		onRequest(request) {
			if (!shortened || request.kind === "other") return;
			// Some proxies refuse a function of this name as reserved.
			editDeclaration(request.body, TOOL_SEARCH, (tool) =>
				mayAddTools(request) ? [{ ...tool, ...SHORT_DECLARATION }] : [],
			);
		},
	});
	host.addGuidance((profile) =>
		findable.length > 0 && !(shortened && profile.wire) ? [`${TOOL_SEARCH} can load ${findable.join(" and ")}.`] : [],
	);

	return (ctx, names) => {
		const entry = lastEntry(ctx.sessionManager.getBranch(), ENTRY);
		const wasTurnedOnByUs = isRecord(entry?.data) && entry.data.added === true;
		const tools = pi.getAllTools();
		findable = tools.some(({ name }) => name === TOOL_SEARCH) ? names : [];
		const isTurnedOnByUs = findable.length > 0 && (wasTurnedOnByUs || !pi.getActiveTools().includes(TOOL_SEARCH));
		shortened = isTurnedOnByUs || entry !== undefined;
		if (isTurnedOnByUs !== wasTurnedOnByUs) pi.appendEntry(ENTRY, { protocol: 1, added: isTurnedOnByUs });
		// `tool_search` stays on if other deferred tools, such as those of an MCP server, have appeared since.
		const othersNeedIt = host.profile().mode === "normal" && tools.some(({ exposure }) => exposure === "deferred");
		if (isTurnedOnByUs || (wasTurnedOnByUs && !othersNeedIt)) keepActive(host, TOOL_SEARCH, isTurnedOnByUs);
	};
}
