import { type Storage, storageOf } from "../../../src/context/strategy.ts";
import type { Host } from "../../host/host.ts";
import type { Transport } from "../../transport/index.ts";
import type { Compactor } from "../compaction/compact.ts";
import type { ContextHooks } from "../hooks.ts";

/** What the files of this folder work with. */
export interface NotesServices {
	readonly host: Host;
	readonly transport: Transport;
	readonly hooks: ContextHooks;
	compactor(): Promise<Compactor>;
}

/** Where notes and history live for the selected model. Undefined while they are off. */
export function activeStorage(host: Host): Storage | undefined {
	return storageOf(host.profile(), host.settings());
}
