/** What the session is, and may do, in a family of agents under the current settings. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../../src/common/errors.ts";
import { identityOf } from "../../../src/context/notes/identity.ts";
import type { Host } from "../../host/host.ts";
import { activeStorage } from "./services.ts";

export const STORAGE_NAMES = { session: "Local or Tree", remote: "Remote" };

/** Undefined while notes are off. Throws when the selected storage is not the one that the family uses. */
export function describeMember(host: Host, ctx: ExtensionContext) {
	const active = activeStorage(host);
	if (!active) return undefined;
	const identity = identityOf(ctx);
	const storage = active === "remote" ? ("remote" as const) : ("session" as const);
	if (identity.storage && identity.storage !== storage)
		throw new UserError(`This session shares its context, which needs ${STORAGE_NAMES[identity.storage]} storage.`);
	return { ...identity, storage };
}

export function canCreateChild(host: Host): boolean {
	return host.settings().compaction.shareSubagentContext && activeStorage(host) !== undefined;
}
