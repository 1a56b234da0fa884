import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import type { Host } from "./host.ts";

/** The session's context, for work that cannot go on without one. */
export function liveContext(host: Host): ExtensionContext {
	const ctx = host.context();
	if (!ctx) throw new UserError("The Pi session has ended.");
	return ctx;
}
