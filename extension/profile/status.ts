/** `/codex status`: what a user checks daily comes first, and the wire details after it. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { settingsProblems } from "../../src/config/hints.ts";
import { describeProfile } from "../../src/profiles/describe.ts";
import { describeExtra, type Extra } from "../../src/transport/ladder.ts";
import type { HostInternals } from "../host/create.ts";
import type { Transport } from "../transport/index.ts";
import type { Usage } from "../usage/index.ts";

/** Either is missing when that feature could not start. */
export interface StatusSources {
	transport?: Transport;
	usage?: Usage;
}

function modelLine(host: HostInternals, { model }: ExtensionContext, paused: Extra[]): string {
	if (!model) return "Model: none";
	const reasoning = model.reasoning ? `, reasoning ${host.pi.getThinkingLevel()}` : "";
	return `Model: ${model.provider}/${model.id}${reasoning}${host.profile().fast?.wanted && !paused.includes("tier") ? ", fast mode" : ""}`;
}

function contextLine(ctx: ExtensionContext): string {
	const { tokens, percent, contextWindow } = ctx.getContextUsage() ?? {};
	if (typeof tokens !== "number" || !contextWindow) return "Context: not known until the next reply";
	const [used, all] = [tokens, contextWindow].map((count) => count.toLocaleString("en-US"));
	return `Context: ${Math.round(percent ?? 0)}% used (${used} of ${all} tokens)`;
}

export async function describeStatus(
	host: HostInternals,
	{ transport, usage }: StatusSources,
	ctx: ExtensionContext,
): Promise<string> {
	const paused = (ctx.model && transport?.paused(ctx.model)) ?? [];
	const problems = settingsProblems(host.store.place(ctx), host.store.read(ctx));
	return [
		modelLine(host, ctx, paused),
		...((await usage?.describeLimits(ctx)) ?? []),
		contextLine(ctx),
		"",
		...describeProfile(host.profile(), host.settings(), ctx.model?.id),
		...(paused.length > 0 ? [`Refused by the server, and paused: ${paused.map(describeExtra).join(", ")}`] : []),
		`Active tools: ${host.pi.getActiveTools().join(", ") || "none"}`,
		...problems.map(({ message }) => message),
	].join("\n");
}
