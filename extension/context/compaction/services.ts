/** The types that the files of this folder share. */
import type { CompactionResult, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { Host } from "../../host/host.ts";
import type { Shells } from "../../shell/index.ts";
import type { Transport } from "../../transport/index.ts";
import type { ContextHooks } from "../hooks.ts";
import type { Projector } from "../projection/projector.ts";

export interface CompactionServices {
	readonly host: Host;
	readonly transport: Transport;
	readonly hooks: ContextHooks;
	readonly shells: Shells;
	projection(): Promise<Projector>;
}

export interface CompactionRequest {
	reason?: SessionBeforeCompactEvent["reason"];
	customInstructions?: string;
	signal?: AbortSignal;
}

/** A summary, or a placeholder for one with the checkpoint in `details`. */
export type Compacted = Pick<CompactionResult, "summary" | "details" | "usage">;
