/** Checks what a page sends. */
import * as v from "valibot";
import type { FromPhone, PhoneRequest } from "../../../src/voice/phone.ts";

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const Request: v.GenericSchema<PhoneRequest> = v.variant("type", [
	v.object({ type: v.literal("abort"), run: count }),
	v.object({ type: v.literal("answer"), questionId: v.string(), choice: v.string(), message: v.optional(v.string()) }),
	v.object({ type: v.literal("stop-command"), id: count }),
	v.object({ type: v.literal("talk") }),
	v.object({ type: v.literal("hang-up"), callId: count }),
	v.object({ type: v.literal("mute"), callId: count, muted: v.boolean() }),
	v.object({ type: v.literal("send"), text: v.pipe(v.string(), v.regex(/\S/)), deletion: v.string() }),
	v.object({ type: v.literal("speech"), audio: v.string() }),
	v.object({ type: v.picklist(["finish-dictation", "retry-dictation"]), anchor: v.string() }),
]);

/** A request's own fields are checked when it is carried out, so that a fault in them can be acknowledged. */
type Envelope = Exclude<FromPhone, { type: "request" }> | { type: "request"; number: number; request: unknown };

const Envelope: v.GenericSchema<string, Envelope> = v.pipe(
	v.string(),
	v.parseJson(),
	v.variant("type", [
		v.object({ type: v.literal("request"), number: count, request: v.unknown() }),
		v.object({ type: v.literal("draft"), update: v.string() }),
		v.object({ type: v.literal("ping"), firstUnacknowledged: count, draftVersion: count }),
	]),
);

export const NOT_UNDERSTOOD = "The server did not understand that. Reload the page.";

export const parseMessage = (json: string) => v.parse(Envelope, json);
export const parseRequest = (request: unknown) => v.parse(Request, request, { message: NOT_UNDERSTOOD });
