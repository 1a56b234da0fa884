/** What a response costs: which model answered, and on which tier. */
import type { Api, Model, Usage } from "@earendil-works/pi-ai";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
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

export interface OtherModel {
	id: string;
	/** The model whose prices apply: the one that answered, or the one that was asked for if Pi knows no other. */
	pricedAs: Model<Api>;
	/** What to tell the user. */
	notice: string;
}

/** A model's id without its provider and snapshot date. */
function baseId(id: string): string {
	return id
		.trim()
		.toLowerCase()
		.replace(/^.*\/|-\d{4}-\d\d-\d\d$/g, "");
}

/** The model that the server names, unless it is the one that was asked for or a dated snapshot of that one. */
export function findOtherModel(
	asked: Model<Api>,
	named: string | undefined,
	catalog: Pick<ModelRegistry, "find"> | undefined,
): OtherModel | undefined {
	const id = baseId(named ?? "");
	if (!id || id === baseId(asked.id)) return undefined;
	const known = catalog?.find(asked.provider, id) ?? catalog?.find("openai", id);
	const pricing = known ? "Its prices apply." : `Pi has no prices for it, so those of ${asked.id} are shown.`;
	return { id, pricedAs: known ?? asked, notice: `The service answered with ${id} instead of ${asked.id}. ${pricing}` };
}

export interface Billing {
	asked: Model<Api>;
	pricedAs: Model<Api>;
	tier?: string;
	fast?: Profile["fast"];
}

/**
 * Corrects the cost in `usage`, which Pi has worked out for the model that was asked for and the tier that was echoed.
 * `calculateCost` is Pi's function of that name.
 */
export function reprice(
	usage: Usage,
	{ asked, pricedAs, tier, fast }: Billing,
	calculateCost: (model: Model<Api>, usage: Usage) => Usage["cost"],
): TierUsage {
	const isFast = fast !== undefined && tier === fast.serviceTier;
	if (!isFast && pricedAs === asked) return usage;
	const standardCost = (model: Model<Api>) => calculateCost(model, structuredClone(usage));
	// Any other tier keeps the multiplier that Pi gave it.
	const multiplier = isFast ? fast.costMultiplier : usage.cost.total / standardCost(asked).total || 1;
	const cost = standardCost(pricedAs);
	for (const part of ["input", "output", "cacheRead", "cacheWrite", "total"] as const) cost[part] *= multiplier;
	return { ...usage, cost, ...(isFast && { serviceTier: tier, costMultiplier: multiplier }) };
}
