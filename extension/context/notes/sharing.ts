/**
 * Offers the service behind `pi-codex/context-sharing`. Only its synchronous members are here: the rest, in `family.ts`,
 * loads with the first call.
 */
import { CONTEXT_SHARING, type ContextRouter, type ContextSharingService } from "../../../src/api/context-sharing.ts";
import { offerService } from "../../../src/api/handshake.ts";
import { UserError } from "../../../src/common/errors.ts";
import { lazy } from "../../../src/common/values.ts";
import type { Host } from "../../host/host.ts";
import type { Family } from "./family.ts";
import { canCreateChild, describeMember } from "./membership.ts";

/** Returns a function that loads the service which shares notes among agents. It also runs the model's own calls. */
export function registerSharing(host: Host): () => Promise<Family> {
	let router: ContextRouter | undefined;
	const family = lazy(async () => (await import("./family.ts")).createFamily(host, () => router));

	const service: Omit<ContextSharingService, "protocol"> = {
		describe: (ctx) => describeMember(host, ctx),
		canCreateChild: () => canCreateChild(host),
		verify: async (...args) => (await family()).verify(...args),
		createChild: async (...args) => (await family()).createChild(...args),
		bind: async (...args) => (await family()).bind(...args),
		execute: async (...args) => (await family()).execute(...args),
		registerRouter(next) {
			if (router && router !== next) throw new UserError("Another context router is already registered.");
			router = next;
			return () => {
				if (router === next) router = undefined;
			};
		},
	};
	offerService(host.pi, CONTEXT_SHARING, service);
	return family;
}
