/**
 * A lock among the user's Pi processes that the kernel releases when its holder dies. A lock file would hold everyone
 * up after a crash, and would be taken for stale during a long patch, which blocks its process and cannot refresh it.
 */
import { closeSync, constants, openSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../common/errors.ts";

const MAX_WAIT_SECONDS = 60;
const USER = process.getuid?.() ?? encodeURIComponent(process.env.USERNAME ?? "");
const HELD_BY_ANOTHER = ["EADDRINUSE", "EAGAIN"];
/** Pi itself may run in a sandbox that forbids sockets, or without a temporary folder. Patches must work there too. */
const NOT_POSSIBLE_HERE = ["EPERM", "EACCES", "EAFNOSUPPORT", "ENOTSUP", "EROFS", "ENOENT"];
/** The flag of macOS and the BSDs that locks a file as it is opened. */
const O_EXLOCK = 0x20;

type Release = () => void;

/** Only one process can listen under a name. Linux's abstract sockets and Windows' pipes leave no file behind. */
function holdName(name: string): Promise<Release> {
	return new Promise((resolve, reject) => {
		const server = createServer((socket) => socket.destroy()).on("error", reject);
		server.listen({ path: name, exclusive: true }, () => resolve(() => server.close()));
	});
}

async function acquire(name: string): Promise<Release> {
	if (process.platform === "linux") return holdName(`\0${name}`);
	if (process.platform === "win32") return holdName(`\\\\.\\pipe\\${name}`);
	const fd = openSync(
		join(tmpdir(), name),
		constants.O_CREAT | constants.O_NOFOLLOW | constants.O_NONBLOCK | O_EXLOCK,
		0o600,
	);
	return () => closeSync(fd);
}

/** Runs `work` once no other holder of `name` does. The name must be short, and fit in a file name. */
export async function withProcessLock<T>(name: string, work: () => T | Promise<T>, signal?: AbortSignal): Promise<T> {
	const deadline = Date.now() + MAX_WAIT_SECONDS * 1_000;
	for (;;) {
		const release = await acquire(`pi-codex-${USER}-${name}`).catch((error): Release | undefined => {
			if (HELD_BY_ANOTHER.includes(errorCode(error) ?? "")) return undefined;
			if (NOT_POSSIBLE_HERE.includes(errorCode(error) ?? "")) return () => {};
			throw error;
		});
		if (release) {
			try {
				signal?.throwIfAborted();
				return await work();
			} finally {
				release();
			}
		}
		if (Date.now() > deadline)
			throw new Error(
				`Another Pi process has held the lock on ${name} for ${MAX_WAIT_SECONDS} seconds. Nothing was changed.`,
			);
		await sleep(1 + Math.random() * 4, undefined, { signal });
	}
}
