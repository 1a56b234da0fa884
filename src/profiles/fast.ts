/** Fast mode: which models the user wants it for, and what it costs. */
import { gptVersion } from "./route.ts";

/** How much faster fast mode uses up a ChatGPT plan's allowance. `costMultiplier` is what it costs on the API. */
export function planMultiplier(modelId: string, costMultiplier: number): number {
	return costMultiplier > 1 && !(gptVersion({ id: modelId }) < 505) ? 2.5 : costMultiplier;
}
