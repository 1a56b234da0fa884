/** Reads Linux's /proc. A process can vanish between any two reads, so a failed read gives an empty answer. */
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from "node:fs";

/** `PI_CODEX_NO_PROCFS` makes Linux take the path of systems without /proc, such as macOS, so that it can be tested. */
export const HAS_PROCFS =
	process.platform === "linux" && !process.env.PI_CODEX_NO_PROCFS && existsSync("/proc/self/stat");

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

/** What each of a process's descriptors refers to, such as `socket:[123]` or `/dev/pts/0`. */
export function openFiles(pid: number): string[] {
	return procList(`${pid}/fd`).map((fd) => procLink(`${pid}/fd/${fd}`));
}

/** Bytes of a process's memory, for the arguments that a system call takes by address. */
export function processMemory(pid: number, address: bigint, length: number): Buffer | undefined {
	return orElse(undefined, () => {
		const fd = openSync(`/proc/${pid}/mem`, "r");
		try {
			const bytes = Buffer.alloc(length);
			return readSync(fd, bytes, 0, length, Number(address)) === length ? bytes : undefined;
		} finally {
			closeSync(fd);
		}
	});
}
