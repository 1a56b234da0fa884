/** The profiles that ship with pi-codex. Users' entries extend these by id. */
import { mergeSpecs, type ProfileSpec } from "./spec.ts";

const priority = (costMultiplier: number) => ({ serviceTier: "priority", costMultiplier });

/** Every GPT-5.6 or later model on the Codex backend, also those newer than this table. */
export const CODEX_DEFAULT: ProfileSpec = {
	responses: { providerShim: true, transport: "auto", websocketPrewarm: true },
	tools: { webSearch: { implementation: "standalone" }, imageGeneration: "standalone" },
	compaction: "responses",
	fast: priority(2),
};

/** The same for OpenAI's API, whose documented web search is the hosted tool. */
export const OPENAI_DEFAULT = mergeSpecs(CODEX_DEFAULT, {
	tools: { webSearch: { implementation: "hosted", contentTypes: ["text"] } },
});

const LITE = mergeSpecs(CODEX_DEFAULT, { responses: { mode: "lite" }, tools: { applyPatch: "custom" } });
const STANDARD = mergeSpecs(LITE, {
	responses: { mode: "standard" },
	tools: { webSearch: { implementation: "hosted" } },
});
const PLAIN: ProfileSpec = { responses: { providerShim: true } };

/** Ids without a provider exist under both `openai` and `openai-codex`. */
const TABLE: [ids: string[], spec: ProfileSpec][] = [
	[["gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna", "gpt-6.1-sol", "openai-codex/gpt-6-astra"], LITE],
	[["openai-codex/gpt-6-sol", "openai-codex/gpt-6-luna"], { ...LITE, fast: false }],
	[["gpt-5.5"], { ...STANDARD, fast: priority(2.5) }],
	[["gpt-5.4", "gpt-5", "gpt-5.1", "gpt-5.1-codex"], STANDARD],
	[["gpt-5.4-mini", "gpt-5.2", "gpt-5.3-codex", "gpt-5-mini", "codex-auto-review"], { ...STANDARD, fast: false }],
	[["openai/gpt-6-astra", "openai/gpt-6-sol", "openai/gpt-6-luna"], { ...PLAIN, tools: { applyPatch: "custom" } }],
	[["gpt-4.1"], { ...PLAIN, tools: { imageGeneration: "hosted" } }],
	[["o4-mini"], PLAIN],
];

export function bundledSpec(id: string): ProfileSpec | undefined {
	const bare = /^openai(?:-codex)?\/([^/]+)$/.exec(id)?.[1] ?? id;
	return TABLE.find(([ids]) => ids.includes(id) || ids.includes(bare))?.[1];
}
