/** An entry of the profile table: what a route can do. Every part is optional, so that entries can be layered. */
import * as v from "valibot";
import { isRecord } from "../common/values.ts";

const word = v.pipe(v.string(), v.trim(), v.toLowerCase());
const oneOf = <const T extends string>(...options: T[]) => v.pipe(word, v.picklist(options));
const orOff = <S extends v.GenericSchema>(schema: S) => v.union([v.literal(false), schema]);

/** An object whose members are all optional and whose keys may be in any letter case. */
function members<E extends v.ObjectEntries>(entries: E) {
	const names = new Map(Object.keys(entries).map((name) => [name.toLowerCase(), name]));
	const respell = (value: unknown) =>
		isRecord(value)
			? Object.fromEntries(Object.entries(value).map(([key, inner]) => [names.get(key.toLowerCase()) ?? key, inner]))
			: value;
	return v.pipe(v.unknown(), v.transform(respell), v.partial(v.object(entries)));
}

// Lazy, because most people have no profiles and this is on Pi's start-up path.
export const ProfileSpec = v.lazy(() =>
	members({
		id: v.pipe(word, v.regex(/^[^/]+\/.+/, "Expected provider/model")),
		extends: word,
		enabled: v.boolean(),
		responses: members({
			providerShim: v.boolean(),
			endpoint: oneOf("auto", "openai", "codex"),
			mode: oneOf("standard", "lite"),
			reasoningSummary: oneOf("auto", "concise", "detailed", "none"),
			systemPromptPlacement: oneOf("instructions", "developer"),
			transport: oneOf("sse", "websocket", "websocket-cached", "auto"),
			websocketPrewarm: v.boolean(),
		}),
		tools: members({
			parallelCalls: v.boolean(),
			applyPatch: orOff(oneOf("function", "custom")),
			webSearch: orOff(
				members({ implementation: oneOf("hosted", "standalone"), contentTypes: v.array(oneOf("text", "image")) }),
			),
			imageGeneration: orOff(oneOf("hosted", "standalone")),
			viewImage: v.boolean(),
		}),
		compaction: oneOf("pi", "responses", "responses-compact"),
		fast: orOff(members({ serviceTier: word, costMultiplier: v.pipe(v.number(), v.gtValue(0)) })),
	}),
);
export type ProfileSpec = v.InferOutput<typeof ProfileSpec>;

/** A list that is not valid allows nothing. */
const allowlist = v.pipe(
	v.unknown(),
	v.transform((value): string[] => v.parse(v.fallback(v.array(word), []), value)),
);

/** What one endpoint is allowed. It only forbids: it never selects another implementation. */
export const EndpointRule = members({
	provider: word,
	baseUrl: v.string(),
	webSearch: allowlist,
	imageGeneration: allowlist,
	compaction: allowlist,
});
export type EndpointRule = v.InferOutput<typeof EndpointRule>;

/** Later layers win. Objects merge; arrays and everything else replace. */
export function mergeSpecs(...layers: (ProfileSpec | undefined)[]): ProfileSpec {
	const merge = (under: unknown, over: unknown): unknown => {
		if (!isRecord(under) || !isRecord(over)) return over ?? under;
		return Object.fromEntries(Object.keys({ ...under, ...over }).map((key) => [key, merge(under[key], over[key])]));
	};
	return layers.reduce(merge, {}) as ProfileSpec;
}
