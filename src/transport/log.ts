/** The cache log: `#` header lines, then a timestamp and `key=value` fields on each line, with strings as JSON. */
import { appendFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPresent, makePrivateDir, readText } from "../common/files.ts";

export type Fields = Record<string, string | number | boolean | undefined>;

/** The fields of a log's first line. */
export interface LogHeader {
	session_id: string;
	session_name?: string;
	session_file?: string;
	cwd: string;
	model?: string;
}

const MAX_NAME_BYTES = 80;
const KEEP_MS = 30 * 24 * 3_600_000;
/** A server may put anything into an error code, so only these are shown or logged. */
const SAFE_CODES = new RegExp(
	`^(${[
		"previous_response_not_found|websocket_connection_limit_reached",
		"invalid_(token|api_key|prompt|value|image|request_error|encrypted_content)|token_expired|authentication_error",
		"unsupported_(value|parameter)|inference_hook_denied|access_program_not_enabled",
		"credit_balance_exhausted|(organization|project)_spend_limit_exceeded|subscription_sharing_route_not_supported",
		"usage_limit_reached|usage_not_included|insufficient_quota|rate_limit_exceeded|slow_down",
		"context_length_exceeded|model_not_found|server_error|server_is_overloaded",
		"close_\\d{4}|ECONN(RESET|REFUSED|ABORTED)|ETIMEDOUT|EPIPE|ENOTFOUND|EAI_AGAIN|UND_ERR_SOCKET",
	].join("|")})$`,
);

export function safeCode(code: string | undefined): string | undefined {
	return code === undefined || SAFE_CODES.test(code) ? code : "other";
}

export function logDir(agentDir: string): string {
	return join(agentDir, "pi-codex-logs");
}

export function logNames(dir: string): string[] {
	return (ifPresent(() => readdirSync(dir)) ?? []).filter((name) => name.endsWith(".log"));
}

export function formatFields(fields: Fields): string {
	return Object.entries(fields)
		.flatMap(([key, value]) => (value === undefined ? [] : `${key}=${JSON.stringify(value)}`))
		.join(" ");
}

/** A value that is cut off or not JSON is left out. */
export function parseFields(line: string): Fields {
	const fields: Fields = {};
	for (const [, key = "", value = ""] of line.matchAll(/(?<=^|\s)(\w+)=("(?:[^"\\]|\\.)*"|[\w.+-]+)/g)) {
		try {
			fields[key] = JSON.parse(value);
		} catch {
			if (!value.startsWith('"')) fields[key] = value;
		}
	}
	return fields;
}

function toFileName(text: string): string {
	const plain = text.replace(/[^\p{L}\p{N}_.-]+/gu, "-").replace(/^[.-]+|-+$/g, "");
	return plain.slice(0, new TextEncoder().encodeInto(plain, new Uint8Array(MAX_NAME_BYTES)).read);
}

/** Deletes our logs after 30 days without use. pi-codex-conversion's, which have no `format` field, are left alone. */
function prune(dir: string): void {
	for (const path of logNames(dir).map((name) => join(dir, name))) {
		const stats = ifPresent(() => statSync(path));
		const stale = stats?.isFile() && Date.now() - stats.mtimeMs > KEEP_MS;
		if (stale && readText(path)?.startsWith("# format=1 ")) rmSync(path, { force: true });
	}
}

/** Starts or continues a session's log, and returns the function that adds a record. */
export function openLog(agentDir: string, session: LogHeader, label?: string): (record: Fields) => void {
	const dir = makePrivateDir(logDir(agentDir));
	const stem = `${toFileName(basename(session.session_file ?? session.session_id, ".jsonl"))}.log`;
	const prefix = toFileName(label || session.session_name || "");
	// A session that was renamed keeps its log.
	const earlier = label ? undefined : logNames(dir).find((name) => name === stem || name.endsWith(`--${stem}`));
	const path = join(dir, earlier ?? (prefix ? `${prefix}--${stem}` : stem));
	const append = (line: string) => appendFileSync(path, `${line}\n`, { mode: 0o600 });
	append(`# ${formatFields({ format: 1, opened: new Date().toISOString(), ...session })}`);
	prune(dir);
	return (record) => append(`${new Date().toISOString()} ${formatFields(record)}`);
}
