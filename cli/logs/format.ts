/** Logs as lines of plain text, for the pipe and the browser alike. */
import { basename } from "node:path";
import { oneLine, plural } from "../../src/common/text.ts";
import { causeOf, type LogRecord, type SessionSummary } from "../../src/transport/log-report.ts";

export const NO_LOGS = "No cache logs yet.";
export const HOW_TO_LOG = "To start logging, run: pi-codex config set openai.cacheDiagnostics status-and-log";

const percent = (share: number) => `${Math.round(share * 100)}%`;
const count = (value: unknown) => (Number(value) || 0).toLocaleString("en-US");
/** The Swedish format is the ISO one, and unlike `toISOString` it uses the local zone. */
const localTime = (time: string) => (Date.parse(time) ? new Date(time).toLocaleString("sv") : "");

/** Session ids begin with a time, so their ends tell them apart better. */
export const shortId = ({ id }: SessionSummary) => oneLine(id.slice(-8));

/** A heading, then one line for each session. */
export function sessionTable(sessions: SessionSummary[]): string[] {
	const rows = sessions.map((session) => [
		shortId(session),
		localTime(session.updated).slice(0, 16),
		count(session.requests),
		...[session.hitRate, session.deltaRate].map((rate) => (session.requests > 0 ? percent(rate) : "-")),
		count(session.retries),
		session.name ?? basename(session.cwd ?? ""),
	]);
	return [["Session", "Last request", "Requests", "Hit", "Delta", "Retries", "Name"], ...rows].map(
		([id = "", time = "", ...rest]) => {
			const figures = [8, 4, 5, 7].map((width, at) => rest[at]?.padStart(width));
			return oneLine([id.padEnd(8), time.padEnd(16), ...figures, rest[4]].join("  "));
		},
	);
}

export function summaryLines(session: SessionSummary, maxCauses = Infinity): string[] {
	const { requests, retries, fallbacks, failures, causes } = session;
	const lines = [
		[session.name, session.id, session.model].filter(Boolean).join(" · "),
		`${plural(requests, "request")}, ${percent(session.deltaRate)} as deltas. ` +
			`${percent(session.hitRate)} of ${plural(session.inputTokens, "input token")} came from the cache.`,
		`${plural(retries, "retry", "retries")}, ${plural(fallbacks, "fallback")} to SSE, ${plural(failures, "failure")}.`,
	];
	if (causes.length > 0) lines.push("", "Requests  Tokens lost  Why it went in full or missed");
	for (const { requests, lostTokens, cause } of causes.slice(0, maxCauses))
		lines.push(`${count(requests).padStart(8)}  ${count(lostTokens).padStart(11)}  ${cause}`);
	return lines.map(oneLine);
}

/** A `request` record gets no line, because its `usage` record repeats its fields. */
export const isShown = ({ event }: LogRecord) => event !== "request";
export const isMiss = ({ event, cache_read }: LogRecord) => event === "usage" && !cache_read;

function describe(record: LogRecord): string {
	const via = record.transport === "sse" ? "SSE" : "WS";
	const fault = [record.failure, record.code, record.status].filter(Boolean).join(" ");
	switch (record.event) {
		case "usage": {
			const how = `${via} ${record.continuation === "delta" ? "delta" : "full"}`.padEnd(8);
			const tokens = `${count(record.cache_read)}/${count(record.input_tokens)}`.padStart(15);
			const lost = record.lost_tokens ? ` (${count(record.lost_tokens)} lost)` : "";
			return `${isMiss(record) ? "MISS" : "HIT "} ${how} ${tokens}  ${causeOf(record) ?? ""}${lost}`.trimEnd();
		}
		case "retry":
			return `${via} retry ${record.attempt} in ${count(record.delay_ms)} ms: ${fault}`;
		case "failure":
			return `${via} failed: ${fault}`;
		case "fallback":
			return `WS → SSE: ${record.reason}`;
		case "refused":
			return `refused, and paused: ${record.extra}`;
		case "prewarm-ready":
			return `prewarm ready, WS ${record.socket}`;
		default:
			return String(record.event);
	}
}

export function recordLine(record: LogRecord): string {
	// `lane` is the kind of request. Only the unusual kinds get a label.
	const { lane } = record;
	const label = lane === undefined || lane === "turn" || lane === "prewarm" ? "" : `  [${lane}]`;
	return oneLine(`${localTime(record.time).slice(11)}  ${describe(record)}${label}`);
}
