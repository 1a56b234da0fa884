/** The host's side of `pi-codex/developer-messages`. */
import { CUSTOM_MESSAGE_CHANNEL, MESSAGE_CHANNEL, type MessageRequest } from "../../src/api/developer-messages.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { isRecord } from "../../src/common/values.ts";
import { asDeveloperMessage, DEVELOPER_MESSAGE_TYPE } from "../../src/context/developer.ts";
import type { Host } from "../host/host.ts";
import { registerNotice } from "../host/render.ts";
import { registerKickoff } from "./kickoff.ts";

export function registerDeveloperMessages(host: Host): void {
	function send({ content, message, options }: MessageRequest): MessageRequest["outcome"] {
		const draft = message ?? { customType: DEVELOPER_MESSAGE_TYPE, content, display: true };
		if (typeof draft.content !== "string" || !draft.content.trim()) throw new Error("A developer message needs text.");
		if (typeof draft.customType !== "string" || !draft.customType)
			throw new Error("A custom message needs a customType.");
		if (draft.details !== undefined && !isPlain(draft.details)) throw new Error("details must be a plain object.");
		if (![undefined, "steer", "followUp", "nextTurn"].includes(options?.deliverAs)) {
			throw new Error("deliverAs must be steer, followUp or nextTurn.");
		}
		if (!host.context() || !host.profile().responses) {
			return { ok: false, reason: "unavailable", error: "The adapter is not active on a Responses model." };
		}
		host.pi.sendMessage(asDeveloperMessage(draft), options);
		return { ok: true };
	}

	for (const channel of [MESSAGE_CHANNEL, CUSTOM_MESSAGE_CHANNEL]) {
		host.pi.events.on(channel, (payload) => {
			const request = payload as MessageRequest | undefined;
			if (request?.protocol !== 1 || request.outcome) return;
			try {
				request.outcome = send(request);
			} catch (error) {
				request.outcome = { ok: false, reason: "delivery", error: errorMessage(error) };
			}
		});
	}
	registerNotice(host.pi, DEVELOPER_MESSAGE_TYPE, "Developer message");
	registerKickoff(host);
}

function isPlain(value: unknown): boolean {
	return isRecord(value) && [null, Object.prototype].includes(Object.getPrototypeOf(value));
}
