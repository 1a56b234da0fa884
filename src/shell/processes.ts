/** Which processes exist, and which of them belong to a command. Linux tells through /proc, other systems through `ps`. */
import { spawnSync } from "node:child_process";
import { basename } from "node:path";
import { lazy } from "../common/values.ts";
import { HAS_PROCFS, procList, procText } from "./procfs.ts";

export interface ProcessInfo {
	pid: number;
	parent: number;
	group: number;
	/** The program's name, without its folder. */
	name: string;
	/** `R` running, `S` or `I` asleep, `D` or `U` waiting for a disk, `T` stopped, `Z` ended. */
	state: string;
	/** Whether its group owns its terminal, and so gets the keys. */
	inForeground: boolean;
	cpuMs: number;
	/** Undefined where the system does not tell. */
	session?: number;
	/** Bit n - 1 is set when it ignores signal n. Only /proc tells. */
	ignoredSignals?: number;
}

const TICK_MS = 10;
const MAX_TREE = 256;

export const isWorking = ({ state }: ProcessInfo) => "RDU".includes(state);

/** Everything that these commands started and that still runs. Each command leads a session of its own. */
export function sessionMembers(leaders: number[]): ProcessInfo[] {
	if (leaders.length === 0) return [];
	const all = allProcesses();
	const members = all.filter(({ session, group }) => leaders.includes(session ?? group));
	// Without session numbers, a job in a group of its own is known only by its parent.
	for (const { pid } of members)
		members.push(
			...all.filter((other) => other.session === undefined && other.parent === pid && !members.includes(other)),
		);
	return members;
}

/** A running command's processes, parents first. Undefined if there are too many, or the system does not tell. */
export function processTree(leader: number): ProcessInfo[] | undefined {
	const listed = HAS_PROCFS ? [] : allProcesses();
	const childrenOf = (pid: number) =>
		HAS_PROCFS ? childrenFromProcfs(pid) : listed.filter(({ parent }) => parent === pid);
	const root = HAS_PROCFS ? fromProcfs(leader) : listed.find(({ pid }) => pid === leader);
	if (!root) return undefined;
	const tree = [root];
	for (const { pid } of tree) {
		const children = childrenOf(pid);
		if (!children || tree.push(...children) > MAX_TREE) return undefined;
	}
	return tree.filter(({ state }) => state !== "Z");
}

/** Those of these processes that have not ended. A signal cannot tell, because it also reaches one that is not yet reaped. */
export function stillRunning(pids: number[]): number[] {
	const found = HAS_PROCFS ? pids.flatMap((pid) => fromProcfs(pid) ?? []) : fromPs();
	return found.filter(({ pid, state }) => state !== "Z" && pids.includes(pid)).map(({ pid }) => pid);
}

function allProcesses(): ProcessInfo[] {
	const all = HAS_PROCFS
		? procList("").flatMap((name) => (/^\d+$/.test(name) && fromProcfs(Number(name))) || [])
		: fromPs();
	return all.filter(({ state }) => state !== "Z");
}

function childrenFromProcfs(pid: number): ProcessInfo[] | undefined {
	const lists = procList(`${pid}/task`).map((thread) => procText(`${pid}/task/${thread}/children`));
	if (lists.includes(undefined)) return undefined;
	const pids = lists.join(" ").split(" ").filter(Boolean);
	return pids.flatMap((child) => fromProcfs(Number(child)) ?? []);
}

function fromProcfs(pid: number): ProcessInfo | undefined {
	const text = procText(`${pid}/stat`);
	if (!text) return undefined;
	// The name may hold spaces and brackets.
	const nameEnd = text.lastIndexOf(")");
	const fields = text.slice(nameEnd + 2).split(" ");
	const at = (index: number) => Number(fields[index]);
	return {
		pid,
		parent: at(1),
		group: at(2),
		name: text.slice(text.indexOf("(") + 1, nameEnd),
		state: fields[0] ?? "",
		inForeground: at(2) === at(5),
		// Its own time, and that of the children that it has waited for.
		cpuMs: (at(11) + at(12) + at(13) + at(14)) * TICK_MS,
		session: at(3),
		ignoredSignals: at(30),
	};
}

/** What a program that every Unix has prints, or nothing if it cannot run. */
export function outputOf(program: string, args: string[]): string {
	const env = { PATH: `${process.env.PATH}:/bin:/usr/bin:/usr/sbin`, LC_ALL: "C" };
	return spawnSync(program, args, { env, encoding: "utf8", timeout: 2_000, maxBuffer: 16 << 20 }).stdout ?? "";
}

function fromPs(): ProcessInfo[] {
	if (process.platform === "win32") return [];
	const columns = ["pid", "ppid", "pgid", "tpgid", "stat", "time", "comm"].flatMap((name) => ["-o", `${name}=`]);
	const rows = outputOf("ps", ["-A", ...columns]).matchAll(/^ *(\d+) +(\d+) +(\d+) +(-?\d+) +(\S)\S* +(\S+) +(.*)$/gm);
	return Array.from(rows, ([, pid, parent, group, foregroundGroup, state = "", time = "", command = ""]) => ({
		pid: Number(pid),
		parent: Number(parent),
		group: Number(group),
		name: basename(command),
		state,
		inForeground: group === foregroundGroup,
		cpuMs: time.split(/[-:]/).reduce((sum, part) => sum * 60 + Number(part), 0) * 1000,
		session: getsid()?.(Number(pid)),
	}));
}

/** `ps` on macOS does not print sessions, so they are asked of the C library, which only Bun can call. */
const getsid = lazy(() => {
	const ffi = process.getBuiltinModule("bun:ffi") as typeof import("bun:ffi") | undefined;
	const library = process.platform === "darwin" ? "libSystem.B.dylib" : "libc.so.6";
	return ffi?.dlopen(library, { getsid: { args: ["i32"], returns: "i32" } }).symbols.getsid;
});
