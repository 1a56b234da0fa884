/** Keeps an idle conversation's prompt cache warm. Only a request that generates does that, so each one is billed. */
import type { Api, Message, Model } from "@earendil-works/pi-ai";
import type { Host } from "../host/host.ts";
import type { Transport } from "./service.ts";

const MINUTE_MS = 60_000;
/** Luna's cache lasts about 3 minutes, the others' about 30. */
const LUNA_INTERVAL_MINUTES = 2.5;
const DEFAULT_SCHEDULE = { intervalMs: 25 * MINUTE_MS, refreshes: 4 };
const NUDGE: Message = { role: "user", content: "Reply with only: ok", timestamp: 0 };

export function createKeepalive(host: Host, transport: Pick<Transport, "send" | "lastTurn">) {
	let timer: NodeJS.Timeout | undefined;
	let running: AbortController | undefined;
	/** A turn that is not worth a refresh, because a compaction, a move in the tree or a failed run has followed it. */
	let outdated: ReturnType<Transport["lastTurn"]>;

	function scheduleFor(model: Model<Api>) {
		const { lunaCacheKeepaliveMinutes, cacheKeepalive } = host.settings().openai;
		if (host.profileFor(model).wire?.endpoint !== "codex") return undefined;
		if (!/luna/i.test(model.id)) return cacheKeepalive ? DEFAULT_SCHEDULE : undefined;
		return {
			intervalMs: LUNA_INTERVAL_MINUTES * MINUTE_MS,
			refreshes: lunaCacheKeepaliveMinutes / LUNA_INTERVAL_MINUTES,
		};
	}

	/** The next refresh, after `done` earlier ones. Undefined once the settings or the selected model rule it out. */
	function nextRefresh(done: number) {
		const turn = transport.lastTurn();
		const model = host.context()?.model;
		if (!turn || turn === outdated || model?.id !== turn.model.id || model.provider !== turn.model.provider)
			return undefined;
		const plan = scheduleFor(model);
		return plan && done < plan.refreshes ? { ...plan, model, messages: [...turn.messages, NUDGE] } : undefined;
	}

	async function refresh(done: number): Promise<void> {
		const work = nextRefresh(done);
		if (!work) return;
		const { model, messages } = work;
		running = new AbortController();
		const { signal } = running;
		const { usage } = await transport.send({
			kind: "keepalive",
			model,
			messages,
			maxRetries: 1,
			signal,
		});
		host.pi.appendUsage?.({ kind: "cache_warm", provider: model.provider, model: model.id, usage });
		// After a miss the interval is evidently too long, and each further refresh would cost the full price.
		if (usage.cacheRead > 0 && !signal.aborted) schedule(done + 1);
	}

	function schedule(done: number): void {
		const work = nextRefresh(done);
		clearTimeout(timer);
		// A failed refresh schedules no further one. The diagnostics show it, and the next turn reports a lasting cause.
		if (work) timer = setTimeout(() => refresh(done).catch(() => {}), work.intervalMs).unref();
	}

	function stop(): void {
		clearTimeout(timer);
		running?.abort();
		outdated = transport.lastTurn();
	}

	return { start: () => schedule(0), stop };
}
