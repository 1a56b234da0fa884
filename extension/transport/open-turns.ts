/** A reply with `end_turn: false` asks for another request although it calls no tool. Pi would end the run there. */
import { asDeveloperMessage } from "../../src/context/developer.ts";
import type { Host } from "../host/host.ts";

/** How many replies in a row may leave the turn open. Each is billed, so a model that only talks must be stopped. */
const MAX_IN_A_ROW = 8;

export function continueOpenTurns(host: Host): void {
	let inARow = 0;
	host.pi.on("message_end", ({ message }, ctx) => {
		if (message.role !== "assistant") return;
		const open = message.stopReason === "stop" && message.endTurn === false && host.profile().wire;
		inARow = open && inARow < MAX_IN_A_ROW ? inARow + 1 : 0;
		if (inARow === 0 || ctx.hasPendingMessages()) return;
		// Pi sends no request whose last message is the model's own.
		const nudge = asDeveloperMessage({ customType: "pi-codex-open-turn", content: "Continue.", display: false });
		host.pi.sendMessage(nudge, { deliverAs: "steer" });
	});
}
