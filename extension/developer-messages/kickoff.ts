/** Lets several extensions wake an idle agent without starting competing turns. */
import { KICKOFF_CHANNEL, type KickoffRequest } from "../../src/api/developer-messages.ts";
import { errorMessage } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";

export function registerKickoff(host: Host): void {
	const { pi } = host;
	const waiting: KickoffRequest[] = [];
	/** A prompt has been sent and its run has not begun, so Pi still looks idle. */
	let starting = false;

	function start(request: KickoffRequest): void {
		if (request.start) request.start();
		else pi.sendUserMessage(request.prompt ?? "Continue.", { deliverAs: "steer" });
		starting = true;
	}

	function claim(request: KickoffRequest): "started" | "pending" {
		if (!starting && host.context()?.isIdle()) {
			start(request);
			return "started";
		}
		if (request.start || !(starting || waiting.length > 0)) waiting.push(request);
		return "pending";
	}

	pi.events.on(KICKOFF_CHANNEL, (payload) => {
		const request = payload as KickoffRequest | undefined;
		if (request?.protocol !== 1 || request.action !== "claim" || request.outcome || !host.context()) return;
		try {
			request.outcome = claim(request);
		} catch (error) {
			request.outcome = { error: errorMessage(error) };
		}
	});
	pi.on("agent_start", () => {
		starting = false;
	});
	pi.on("agent_settled", ({ aborted }) => {
		starting = false;
		// After Escape the user wants quiet.
		if (aborted) waiting.length = 0;
		const next = waiting.shift();
		if (next) start(next);
	});
}
