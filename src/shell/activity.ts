/** What a quiet command's processes are doing, as far as it shows whether they serve, watch files, or still work. */
import { TERMINAL_EDITOR } from "./foreground.ts";
import { isWorking, outputOf, processTree } from "./processes.ts";
import { HAS_PROCFS, openFiles, procText } from "./procfs.ts";
import { blockedThreads, isSleeping, soonTimeoutMs } from "./threads.ts";

export interface Activity {
	/** The processor time of all its processes so far. */
	cpuMs: number;
	/** The TCP ports that it listens on. */
	listening: number[];
	/** The ports that it has opened connections to. */
	connectedTo: number[];
	/** A process that listens on no port has a connection open, as `curl` has while it waits for an answer. */
	runsClient: boolean;
	/** It has asked the system to tell it of changed files. Only /proc shows this. */
	watchesFiles: boolean;
	/** One of its programs is a terminal editor such as `vim`. */
	runsEditor: boolean;
	/** One of its programs is in a `sleep`, after which it goes on. */
	sleeps: boolean;
	/** The longest timer that is due within a few seconds, or 0. */
	timerMs: number;
}

interface TcpSocket {
	pid: number;
	localPort: number;
	/** Undefined for a socket that listens. */
	remotePort: number | undefined;
}

/** Undefined while any of its processes computes, and where the system does not tell. */
export function inspectActivity(leader: number): Activity | undefined {
	const tree = processTree(leader);
	if (!tree || tree.some(isWorking)) return undefined;
	const threads = blockedThreads(tree) ?? [];
	if (threads === "busy") return undefined;
	const pids = tree.map(({ pid }) => pid);
	const files = HAS_PROCFS ? pids.flatMap((pid) => openFiles(pid).map((file) => ({ pid, file }))) : [];
	const sockets = HAS_PROCFS ? socketsFromProcfs(leader, files) : socketsFromLsof(pids);
	const listeners = sockets.filter(({ remotePort }) => remotePort === undefined);
	const listening = listeners.map(({ localPort }) => localPort);
	const outgoing = sockets.filter(({ localPort }) => !listening.includes(localPort));
	return {
		cpuMs: tree.reduce((sum, { cpuMs }) => sum + cpuMs, 0),
		listening,
		connectedTo: outgoing.flatMap(({ remotePort }) => remotePort ?? []),
		runsClient: outgoing.some(({ pid }) => listeners.every((listener) => listener.pid !== pid)),
		watchesFiles: files.some(({ file }) => file === "anon_inode:inotify"),
		runsEditor: tree.some(({ name }) => TERMINAL_EDITOR.test(name)),
		sleeps: tree.some(({ name }) => name === "sleep") || threads.some((thread) => thread.isMain && isSleeping(thread)),
		timerMs: Math.max(0, ...threads.map((thread) => soonTimeoutMs(thread) ?? 0)),
	};
}

function socketsFromProcfs(leader: number, files: { pid: number; file: string }[]): TcpSocket[] {
	const sockets = files.filter(({ file }) => file.startsWith("socket:"));
	if (sockets.length === 0) return [];
	const ownersOf = Map.groupBy(sockets, ({ file }) => file);
	const LISTEN = "0A";
	const portOf = (address = "") => Number.parseInt(address.slice(-4), 16);
	const rows = ["tcp", "tcp6"].flatMap((table) => (procText(`${leader}/net/${table}`) ?? "").split("\n"));
	return rows.flatMap((row) => {
		const [, local, remote, state, , , , , , inode = ""] = row.trim().split(/ +/);
		const ports = { localPort: portOf(local), remotePort: state === LISTEN ? undefined : portOf(remote) };
		return (ownersOf.get(`socket:[${inode}]`) ?? []).map(({ pid }) => ({ pid, ...ports }));
	});
}

/** A line such as `p4711` starts each process. Each of its sockets is a line such as `n*:3000` or `n[::1]:50000->[::1]:3000`. */
function socketsFromLsof(pids: number[]): TcpSocket[] {
	const processes = outputOf("lsof", ["-n", "-P", "-a", "-p", pids.join(), "-iTCP", "-Fn"]).split(/^p/m);
	return processes.flatMap((lines) =>
		Array.from(lines.matchAll(/^n[^>\n]*:(\d+)(?:->.*:(\d+))?$/gm), ([, local, remote]) => ({
			pid: Number.parseInt(lines, 10),
			localPort: Number(local),
			remotePort: remote === undefined ? undefined : Number(remote),
		})),
	);
}
