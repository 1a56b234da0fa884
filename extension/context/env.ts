import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { AgentMessage, Item } from "../../src/context/entries.ts";
import type { Audience } from "../../src/context/present.ts";
import { type Storage, storageOf } from "../../src/context/strategy.ts";
import { supports } from "../../src/profiles/resolve.ts";
import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";

export { CONTEXT_REPLACED, WINDOW_OPENING } from "../../src/context/events.ts";

/** What the parts of context management work with. */
export interface Env {
	readonly host: Host;
	readonly transport: Transport;
	readonly shells: Shells;
	/** The items of the checkpoints that have been sealed into messages, by entry id. */
	readonly checkpoints: Map<string, Item[]>;
	/** The entries of the sessions that this one was forked from, by file and id. */
	readonly ancestors: Map<string, Map<string, SessionEntry>>;
	/** What other extensions' hooks made, in this run, of the messages that the projection recalls. */
	readonly screened: Map<string, AgentMessage | undefined>;
	/** Above zero while we run other extensions' context hooks ourselves, which our own hook must sit out. */
	hookRuns: number;
	/** Warns once for each `subject`, which by default is the text. */
	warnOnce(text: string, subject?: string): void;
}

export function createEnv(host: Host, transport: Transport, shells: Shells): Env {
	const warned = new Set<string>();
	function warnOnce(text: string, subject = text): void {
		if (!warned.has(subject)) host.tell(text, "warning");
		warned.add(subject);
	}
	const caches = { checkpoints: new Map(), ancestors: new Map(), screened: new Map() };
	return { host, transport, shells, ...caches, hookRuns: 0, warnOnce };
}

export function activeStorage({ host }: Env): Storage | undefined {
	return storageOf(host.profile(), host.settings());
}

export function hasNativeCompaction({ host, transport }: Env, { model }: ExtensionContext): boolean {
	return host.profile().compaction !== "pi" && !!model && transport.carries(model);
}

export function audienceOf({ host }: Env, ctx: ExtensionContext, messages: AgentMessage[]): Audience {
	const { adapter, responses } = host.profile();
	const adapted = adapter === "full";
	if (!responses) return { adapted, developerRole: "user" };
	// Pi folds later system messages into the prompt for some models, and drops them under a prompt that was forced.
	const inPlace =
		supports(ctx.model, "supportsMidConvoSystemMessages") && ctx.getSystemPrompt() === getCurrentSystemPrompt(messages);
	return { adapted, developerRole: inPlace ? "system" : "carrier" };
}
