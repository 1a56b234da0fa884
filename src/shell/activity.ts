/** What a quiet command's processes are doing, as far as it shows whether they serve, watch files, or still work. */
import { TERMINAL_EDITOR } from "./foreground.ts";
import { isWorking, outputOf, processTree } from "./processes.ts";
import { HAS_PROCFS, openFiles, procText } from "./procfs.ts";
import { blockedThreads, soonTimeoutMs } from "./threads.ts";

export interface Activity {
	/** The processor time of all its processes so far. */
	cpuMs: number;
	/** The TCP ports that it listens on. */
	listening: number[];
	/** The ports that it has opened connections to. */
	connectedTo: number[];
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
	const files = HAS_PROCFS ? pids.flatMap(openFiles) : [];
	const sockets = HAS_PROCFS ? socketsFromProcfs(leader, files) : socketsFromLsof(pids);
	const listening = sockets.flatMap(({ localPort, remotePort }) => (remotePort === undefined ? localPort : []));
	return {
		cpuMs: tree.reduce((sum, { cpuMs }) => sum + cpuMs, 0),
		listening,
		connectedTo: sockets.flatMap(({ localPort, remotePort }) =>
			listening.includes(localPort) ? [] : (remotePort ?? []),
		),
		watchesFiles: files.includes("anon_inode:inotify"),
		runsEditor: tree.some(({ name }) => TERMINAL_EDITOR.test(name)),
		sleeps: tree.some(({ name }) => name === "sleep") || threads.some(({ isMain, call }) => isMain && call === "sleep"),
		timerMs: Math.max(0, ...threads.map((thread) => soonTimeoutMs(thread) ?? 0)),
	};
}

function socketsFromProcfs(leader: number, files: string[]): TcpSocket[] {
	const inodes = new Set(files.flatMap((file) => /^socket:\[(\d+)\]/.exec(file)?.[1] ?? []));
	if (inodes.size === 0) return [];
	const LISTEN = "0A";
	const portOf = (address = "") => Number.parseInt(address.slice(-4), 16);
	const rows = ["tcp", "tcp6"].flatMap((table) => (procText(`${leader}/net/${table}`) ?? "").split("\n"));
	return rows.flatMap((row) => {
		const [, local, remote, state, , , , , , inode = ""] = row.trim().split(/ +/);
		return inodes.has(inode)
			? { localPort: portOf(local), remotePort: state === LISTEN ? undefined : portOf(remote) }
			: [];
	});
}

/** Each socket is a line such as `n*:3000` or `n127.0.0.1:50000->127.0.0.1:3000`. */
function socketsFromLsof(pids: number[]): TcpSocket[] {
	const lines = outputOf("lsof", ["-n", "-P", "-a", "-p", pids.join(), "-iTCP", "-Fn"]);
	return Array.from(lines.matchAll(/^n[^>\n]*:(\d+)(?:->.*:(\d+))?$/gm), ([, local, remote]) => ({
		localPort: Number(local),
		remotePort: remote === undefined ? undefined : Number(remote),
	}));
}
