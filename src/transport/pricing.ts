/** What a response costs: which model answered, and on which tier. */
import type { Usage } from "@earendil-works/pi-ai";
import type { Profile, Wire } from "../profiles/profile.ts";
import type { FinishedResponse, RequestBody } from "./types.ts";

/** Stored with a message, so that a session file shows why it cost more. */
export type TierUsage = Usage & { serviceTier?: string; costMultiplier?: number };

/** The tier that a response is billed on. Undefined for the standard one. */
export function billedTier({ endpoint }: Wire, request: RequestBody, response: FinishedResponse): string | undefined {
	// The Codex backend says `default` for a tier that it did grant. The public API means it.
	const echoed = endpoint === "codex" && response.service_tier === "default" ? undefined : response.service_tier;
	const tier = echoed === "fast" ? "priority" : (echoed ?? request.service_tier);
	return tier === "default" || tier === "auto" ? undefined : tier;
}

/** The model that the server names, unless it is the one that was asked for or a dated snapshot of that one. */
export function otherModelThan(asked: string, named: string | undefined): string | undefined {
	const undated = (id: string) =>
		id
			.trim()
			.toLowerCase()
			.replace(/^.*\/|-\d{4}-\d\d-\d\d$/g, "");
	return named?.trim() && undated(named) !== undated(asked) ? undated(named) : undefined;
}

export interface Prices {
	/** The cost on the standard tier of the model that was asked for, and of the one that answered. */
	asked: Usage["cost"];
	answered: Usage["cost"];
	tier: string | undefined;
	fast: Profile["fast"];
}

/** Corrects the cost in `usage`, which Pi has worked out for the model that was asked for and the tier that was echoed. */
export function reprice(usage: Usage, { asked, answered, tier, fast }: Prices): TierUsage {
	const isFast = fast !== undefined && tier === fast.serviceTier;
	if (!isFast && asked.total === answered.total) return usage;
	// Any other tier keeps the multiplier that Pi gave it.
	const multiplier = isFast ? fast.costMultiplier : usage.cost.total / asked.total || 1;
	const cost = { ...answered };
	for (const part of ["input", "output", "cacheRead", "cacheWrite", "total"] as const) cost[part] *= multiplier;
	return { ...usage, cost, ...(isFast && { serviceTier: tier, costMultiplier: multiplier }) };
}
