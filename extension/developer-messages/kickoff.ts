/** Lets several extensions wake an idle agent without starting competing turns. */
import { KICKOFF_CHANNEL, type KickoffRequest } from "../../src/api/developer-messages.ts";
import { errorMessage } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";

/** How long we wait for our prompt to start a run. After that we take it that an input hook refused or consumed it. */
const START_MS = 10_000;
/** Pi sends no event when a prompt is refused or a manual compaction ends, so waiting requests check this often. */
const RECHECK_MS = 250;

export function registerKickoff(host: Host): void {
	const { pi } = host;
	const waiting: KickoffRequest[] = [];
	/** Until this time a prompt of ours is on its way, although Pi still looks idle. */
	let startingUntil = 0;
	let recheck: NodeJS.Timeout | undefined;
	const starting = () => performance.now() < startingUntil;
	const free = () => !starting() && host.context()?.isIdle();

	function start(request: KickoffRequest): void {
		if (request.start) request.start();
		else pi.sendUserMessage(request.prompt ?? "Continue.", { deliverAs: "steer" });
		startingUntil = performance.now() + START_MS;
	}

	function startNext(): void {
		clearTimeout(recheck);
		try {
			const next = free() && waiting.shift();
			if (next) start(next);
		} catch (error) {
			host.tell(`An extension could not start its turn: ${errorMessage(error)}`, "warning");
		}
		if (waiting.length > 0 && host.context()) recheck = setTimeout(startNext, RECHECK_MS).unref();
	}

	function claim(request: KickoffRequest): "started" | "pending" {
		if (waiting.length === 0 && free()) {
			start(request);
			return "started";
		}
		const shares = !request.start && (starting() || waiting.length > 0);
		if (!shares) waiting.push(request);
		startNext();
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
		startingUntil = 0;
	});
	pi.on("agent_settled", ({ aborted }) => {
		// After Escape the user wants quiet.
		if (aborted) waiting.length = 0;
		startNext();
	});
}
