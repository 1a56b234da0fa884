import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { AgentMessage, Item } from "../../src/context/entries.ts";
import type { Audience } from "../../src/context/present.ts";
import { type Storage, storageOf } from "../../src/context/strategy.ts";
import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";

/** On Pi's event bus after every compaction and every new window. */
export const CONTEXT_REPLACED = "pi-codex:context-replaced";
/** Before a window opens in mid-run. `add` takes a promise of custom messages for its first request. */
export const WINDOW_OPENING = "pi-codex:window-opening";

/** What the parts of context management work with. */
export interface Env {
	readonly host: Host;
	readonly transport: Transport;
	readonly shells: Shells;
	/** The items of the checkpoints that have been sealed into messages, by entry id. */
	readonly checkpoints: Map<string, Item[]>;
	/** The entries of the sessions that this one was forked from, by file and id. */
	readonly ancestors: Map<string, Map<string, SessionEntry>>;
	/** The compactions of which the user has been told that they gained nothing. */
	readonly futile: Set<string>;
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
		Reflect.get(ctx.model?.compat ?? {}, "supportsMidConvoSystemMessages") === true &&
		ctx.getSystemPrompt() === getCurrentSystemPrompt(messages);
	return { adapted, developerRole: inPlace ? "system" : "carrier" };
}
