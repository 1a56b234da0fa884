/** The edits for a request and reply that Pi's own transport carries. Of a failure we see only Pi's error text. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Profile } from "../profiles/profile.ts";
import { sameJson } from "./continuation.ts";
import { kindNamedIn } from "./failure.ts";
import { repairInput } from "./repair.ts";
import { turnStrictModeOff } from "./strict.ts";
import type { RequestBody } from "./types.ts";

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

/** The reply without calls that an event sent twice has doubled, or the same reply when it has none. */
export function withoutRepeatedCalls(reply: AssistantMessage): AssistantMessage {
	const seen = new Set<string>();
	const content = reply.content.filter((block) => {
		if (block.type !== "toolCall") return true;
		// Pi joins the call's id and the item's id with a bar. Copilot gives an item another id in each event.
		const call = JSON.stringify([block.id.split("|")[0], block.name, block.arguments]);
		return !seen.has(call) && seen.add(call);
	});
	return content.length === reply.content.length ? reply : { ...reply, content };
}
