/** The edits for a request that Pi's own transport sends. All that we see of its failure is Pi's error text. */
import type { Profile } from "../profiles/profile.ts";
import { sameJson } from "./continuation.ts";
import { kindNamedIn } from "./failure.ts";
import { repairInput } from "./repair.ts";
import { turnStrictModeOff } from "./strict.ts";
import type { RequestBody } from "./types.ts";

export { pausedExtras, pauseExtra } from "./ladder.ts";

/** The repairs follow the rules of OpenAI's service for a conversation that it does not store. */
export function mendHistory(body: RequestBody, { family }: Profile): RequestBody {
	return family !== "other" && body.store === false ? { ...body, input: repairInput(body.input) } : body;
}

/** The body with `strict: false` and the user's verbosity. Undefined when it has all of that already. */
export function withExtras(
	body: RequestBody,
	profile: Profile,
	compat: object | undefined,
	verbosity: string,
): RequestBody | undefined {
	const extended = {
		...turnStrictModeOff(body, compat),
		...(profile.verbosity && { text: { ...body.text, verbosity } }),
	};
	return sameJson(body, extended) ? undefined : extended;
}

/** True for a bad request whose cause is not known to be something else, such as policy, size or a checkpoint. */
export function mayBeRefusalOfExtras(errorText: string): boolean {
	return /\b(400|422)\b/.test(errorText) && !kindNamedIn(errorText) && !errorText.includes("encrypted");
}
