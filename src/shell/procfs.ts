/** What Linux's /proc says about processes. Any of them can vanish between two reads. */
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

export const HAS_PROCFS = process.platform === "linux" && existsSync("/proc/self/stat");

function orElse<T>(fallback: T, read: () => T): T {
	try {
		return read();
	} catch {
		return fallback;
	}
}

export const procText = (path: string) =>
	orElse<string | undefined>(undefined, () => readFileSync(`/proc/${path}`, "latin1"));
export const procList = (path: string) => orElse([], () => readdirSync(`/proc/${path}`));
export const procLink = (path: string) => orElse("", () => readlinkSync(`/proc/${path}`));

export interface ProcessStat {
	pid: number;
	name: string;
	state: string;
	group: number;
	session: number;
	/** The process group that owns its terminal. */
	foreground: number;
	/** Bit n - 1 is set when it ignores signal n. */
	ignoredSignals: number;
}

export function processStat(pid: number): ProcessStat | undefined {
	const text = procText(`${pid}/stat`);
	if (!text) return undefined;
	// The name may hold spaces and brackets.
	const nameEnd = text.lastIndexOf(")");
	const name = text.slice(text.indexOf("(") + 1, nameEnd);
	const fields = text.slice(nameEnd + 2).split(" ");
	const at = (index: number) => Number(fields[index]);
	return { pid, name, state: fields[0] ?? "", group: at(2), session: at(3), foreground: at(5), ignoredSignals: at(30) };
}

export function liveProcesses(): ProcessStat[] {
	return procList("")
		.flatMap((name) => (/^\d+$/.test(name) && processStat(Number(name))) || [])
		.filter(({ state }) => state !== "Z");
}
