/** Cache diagnostics: the footer's state, and the log with the cause of each full request and miss. */
import { errorMessage } from "../../src/common/errors.ts";
import { type Fields, openLog, safeCode } from "../../src/transport/log.ts";
import type { Trace } from "../../src/transport/trace.ts";
import type { Host } from "../host/host.ts";
import type { RequestKind } from "./service.ts";

type TraceOf<Event> = Extract<Trace, { event: Event }>;

const MISS_VISIBLE_MS = 3000;
/** The server caches in blocks, so the end of a request is never read back. */
const UNCACHED_TAIL_TOKENS = 1024;
const TRANSPORT_LABELS = { websocket: "WS", sse: "SSE" };

function describe(trace: Trace, request: TraceOf<"request"> | undefined): string | undefined {
	switch (trace.event) {
		case "prewarm-ready":
			return `prewarm ready • WS ${trace.socket}`;
		case "usage": {
			const how = request?.previous_response_id ? "delta" : `full (${request?.continuation})`;
			return `${trace.cache_read > 0 ? "HIT" : "MISS"} • ${trace.transport === "sse" ? "SSE full" : `WS ${how}`}`;
		}
		case "retry":
			return `${TRANSPORT_LABELS[trace.transport]} retry ${trace.attempt}`;
		case "fallback":
			return "WS → SSE";
		case "failure":
			return `${TRANSPORT_LABELS[trace.transport]} failed: ${[trace.failure, trace.code, trace.status].filter(Boolean).join(" • ")}`;
		default:
			return undefined;
	}
}

export function createDiagnostics(host: Host) {
	const mode = () => host.settings().openai.cacheDiagnostics;
	let state = "waiting";
	/** Runs while a miss stays in the footer, so that the next request does not hide it at once. */
	let missShown: NodeJS.Timeout | undefined;
	let write: ((record: Fields) => void) | undefined;
	/** The conversation's previous response. */
	let previous: { inputTokens: number; at: number } | undefined;

	function draw(): void {
		const shown = mode() !== "off" && host.profile().wire;
		if (shown && missShown) return;
		const text = `Codex Cache • ${state}${mode() === "status-and-log" ? " • log" : ""}`;
		const ascii = host.settings().ui.glyphStyle === "ascii";
		host.setStatus("cache", (shown && (ascii ? text.replaceAll("•", "|").replace("→", "->") : text)) || undefined);
	}

	function show(next: string, isMiss: boolean): void {
		state = next;
		if (isMiss) stopHoldingMiss();
		draw();
		if (!isMiss) return;
		missShown = setTimeout(() => {
			stopHoldingMiss();
			draw();
		}, MISS_VISIBLE_MS).unref();
	}

	function stopHoldingMiss(): void {
		clearTimeout(missShown);
		missShown = undefined;
	}

	function log(record: Fields): void {
		const ctx = host.context();
		if (!ctx || mode() !== "status-and-log") return;
		const { sessionManager: session, cwd, model } = ctx;
		try {
			write ??= openLog(
				host.agentDir,
				{
					session_id: session.getSessionId(),
					session_name: session.getSessionName(),
					session_file: session.getSessionFile(),
					cwd,
					model: model?.id,
				},
				process.env.PI_CODEX_CACHE_LOG_NAME,
			);
			write(record);
		} catch (error) {
			write = () => {};
			host.tell(`pi-codex: The cache log is off for this session: ${errorMessage(error)}`, "warning");
		}
	}

	/** `lost_tokens` are those that the previous request had put into the cache, and this one paid for again. */
	function explainCacheUse(usage: TraceOf<"usage">, request: TraceOf<"request">): Fields {
		const before = previous;
		previous = { inputTokens: usage.input_tokens, at: Date.now() };
		const unread = Math.min(before?.inputTokens ?? usage.input_tokens, usage.input_tokens) - usage.cache_read;
		const missed = usage.cache_read === 0 || unread > UNCACHED_TAIL_TOKENS;
		if (!missed && request.previous_response_id) return {};
		if (!before) return { cause: "first request", lost_tokens: 0 };
		const unchanged = missed ? "cache expired or evicted" : request.continuation;
		return {
			cause: request.change ?? unchanged,
			lost_tokens: Math.max(0, unread),
			idle_seconds: Math.round((Date.now() - before.at) / 1000),
		};
	}

	/** Follows one request through its attempts. */
	function tracer(kind: RequestKind): (trace: Trace) => void {
		let request: TraceOf<"request"> | undefined;
		return (raw) => {
			if (mode() === "off") return;
			const trace = "code" in raw ? { ...raw, code: safeCode(raw.code) } : raw;
			if (trace.event === "request") request = trace;
			const inConversation = kind === "turn" || kind === "compaction";
			const why = trace.event === "usage" && request && inConversation ? explainCacheUse(trace, request) : {};
			const { event, ...facts } = trace;
			log({ event, lane: kind, ...facts, ...why });
			const text = kind === "other" ? undefined : describe(trace, request);
			const prefix = kind === "compaction" || kind === "keepalive" ? `${kind} • ` : "";
			if (text) show(prefix + text, trace.event === "usage" && trace.cache_read === 0);
		};
	}

	return { draw, tracer, close: stopHoldingMiss };
}
