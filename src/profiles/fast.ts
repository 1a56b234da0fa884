/** Fast mode: which models the user wants it for, and what it costs. */
import type { Settings } from "../config/schema.ts";
import { gptVersion } from "./route.ts";

/** One answer for all models, or one for each family. A string names a tier that is faster still. */
type FastSetting = Settings["openai"]["fast"];

const FAMILIES = ["astra", "sol", "terra", "luna"];

/** The key of a model in `openai.fast`. */
export function familyOf(modelId: string): string {
	const words = modelId.toLowerCase().split(/[^a-z]+/);
	return FAMILIES.find((family) => words.includes(family)) ?? "other";
}

export function fastChoiceFor(modelId: string, setting: FastSetting): boolean | string {
	return typeof setting === "boolean" ? setting : (setting[familyOf(modelId)] ?? false);
}

/** The setting with fast mode switched for a model: for its family alone, if the user chooses by family. */
export function withFastChoice(modelId: string, setting: FastSetting, on: boolean): FastSetting {
	if (typeof setting === "boolean") return on;
	return { ...setting, [familyOf(modelId)]: on && (fastChoiceFor(modelId, setting) || true) };
}

/** How much faster fast mode uses up a ChatGPT plan's allowance. `costMultiplier` is what it costs on the API. */
export function planMultiplier(modelId: string, costMultiplier: number): number {
	// A model without a version number counts as a recent one.
	const isBeforeGpt55 = gptVersion({ id: modelId }) < 505;
	return costMultiplier > 1 && !isBeforeGpt55 ? 2.5 : costMultiplier;
}
