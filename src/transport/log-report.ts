/** Reads cache logs, ours and those of pi-codex-conversion, into figures for each session. */
import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPresent, readText } from "../common/files.ts";
import { type Fields, logDir, logNames, parseFields } from "./log.ts";

export type LogRecord = Fields & { time: string };

export interface SessionSummary {
	id: string;
	name?: string;
	cwd?: string;
	model?: string;
	file: string;
	updated: string;
	/** Finished responses. */
	requests: number;
	inputTokens: number;
	cachedTokens: number;
	/** The share of input tokens read from the cache. */
	hitRate: number;
	/** The share of requests that sent only what was new. */
	deltaRate: number;
	retries: number;
	fallbacks: number;
	failures: number;
	/** Why requests went in full or missed the cache, costliest first. */
	causes: { cause: string; requests: number; lostTokens: number }[];
}

export interface SessionLog {
	summary: SessionSummary;
	/** A `usage` record also has the fields of its request. */
	records: LogRecord[];
}

const optional = (value: Fields[string]) => (value === undefined ? undefined : String(value));

export function parseLog(file: string, text: string): SessionLog {
	const header: Fields = {};
	const records: LogRecord[] = [];
	// The field `lane` is the kind of request, such as `turn` or `keepalive`. Requests of different kinds can overlap.
	const requests = new Map<unknown, Fields>();
	// What follows the last line feed is still being written.
	for (const line of text.split("\n").slice(0, -1)) {
		const fields = parseFields(line);
		const time = line.slice(0, line.indexOf(" "));
		if (line.startsWith("#")) Object.assign(header, fields);
		else if (fields.event && Date.parse(time)) {
			if (fields.event === "request") requests.set(fields.lane, fields);
			records.push({ time, ...(fields.event === "usage" && requests.get(fields.lane)), ...fields });
		}
	}
	return { summary: summarise(file, header, records), records };
}

function summarise(file: string, header: Fields, records: LogRecord[]): SessionSummary {
	const only = (name: string) => records.filter(({ event }) => event === name);
	const sum = (list: LogRecord[], field: string) => list.reduce((total, at) => total + (Number(at[field]) || 0), 0);
	const responses = only("usage");
	const [inputTokens, cachedTokens] = [sum(responses, "input_tokens"), sum(responses, "cache_read")];
	const deltas = responses.filter((record) => record.previous_response_id === true || record.continuation === "delta");
	const causes = [...Map.groupBy(responses, causeOf)].flatMap(([cause, list]) =>
		cause ? { cause, requests: list.length, lostTokens: sum(list, "lost_tokens") } : [],
	);
	return {
		id: String(header.session_id ?? basename(file, ".log")),
		name: optional(header.session_name),
		cwd: optional(header.cwd),
		model: optional(responses.findLast(({ lane }) => lane === "turn")?.model ?? header.model),
		file,
		updated: records.at(-1)?.time ?? String(header.opened ?? ""),
		requests: responses.length,
		inputTokens,
		cachedTokens,
		hitRate: cachedTokens / inputTokens || 0,
		deltaRate: deltas.length / responses.length || 0,
		retries: only("retry").length,
		fallbacks: only("fallback").length,
		failures: only("failure").length,
		causes: causes.sort((a, b) => b.lostTokens - a.lostTokens || b.requests - a.requests),
	};
}

/** Why a request went in full or missed the cache. pi-codex-conversion's logs have only the first reason. */
export function causeOf({ cause, continuation }: LogRecord): string | undefined {
	return optional(cause ?? (continuation === "delta" ? undefined : continuation));
}

/** A function that gives every log, latest first. It reads again only the files that have grown. */
export function createLogReader(agentDir: string): () => SessionLog[] {
	const dir = logDir(agentDir);
	const known = new Map<string, { size: number; log: SessionLog }>();
	function read(file: string): SessionLog | [] {
		const stats = ifPresent(() => statSync(file));
		if (!stats?.isFile()) return [];
		if (known.get(file)?.size !== stats.size)
			known.set(file, { size: stats.size, log: parseLog(file, readText(file) ?? "") });
		return known.get(file)?.log ?? [];
	}
	return () =>
		logNames(dir)
			.flatMap((name) => read(join(dir, name)))
			.sort((a, b) => b.summary.updated.localeCompare(a.summary.updated));
}
