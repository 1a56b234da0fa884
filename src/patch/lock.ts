/**
 * Lets one of the user's Pi processes at a time read, plan and write files. The lock is one that the kernel releases
 * when its holder dies. A lock file would hold everyone up after a crash, and would be taken for stale during a long
 * patch, which blocks its process and so cannot refresh the file.
 */
import { closeSync, constants, openSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../common/errors.ts";

const MAX_WAIT_SECONDS = 60;
const NAME = `pi-codex-patch-lock-${process.getuid?.() ?? encodeURIComponent(process.env.USERNAME ?? "")}`;
/** Runtimes pad a shorter socket name in different ways, and would then not see each other's lock. */
const SOCKET_NAME_BYTES = 108;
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

async function acquire(): Promise<Release> {
	if (process.platform === "linux") return holdName(`\0${NAME}`.padEnd(SOCKET_NAME_BYTES, "."));
	if (process.platform === "win32") return holdName(`\\\\.\\pipe\\${NAME}`);
	const fd = openSync(join(tmpdir(), NAME), constants.O_CREAT | constants.O_NONBLOCK | O_EXLOCK, 0o600);
	return () => closeSync(fd);
}

/** `work` is synchronous, so that the lock is never held while anything is waited for. */
export async function withWriteLock<T>(work: () => T, signal?: AbortSignal): Promise<T> {
	const deadline = Date.now() + MAX_WAIT_SECONDS * 1_000;
	for (;;) {
		const release = await acquire().catch((error): Release | undefined => {
			if (errorCode(error) === "EADDRINUSE" || errorCode(error) === "EAGAIN") return undefined;
			// Pi itself may run in a sandbox that forbids sockets. Patches must work there too.
			return () => {};
		});
		if (release) {
			try {
				signal?.throwIfAborted();
				return work();
			} finally {
				release();
			}
		}
		if (Date.now() > deadline)
			throw new Error(
				`Another Pi process has been writing files for ${MAX_WAIT_SECONDS} seconds. Nothing was changed.`,
			);
		await sleep(1 + Math.random() * 4, undefined, { signal });
	}
}
