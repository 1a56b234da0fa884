/** The Linux calls that the keeper needs and Bun lacks. */
import { dlopen, read } from "bun:ffi";
import { closeSync, constants, openSync, readlinkSync } from "node:fs";
import { getSystemErrorName } from "node:util";

/** musl's loader also accepts glibc's file name. */
const libc = dlopen("libc.so.6", {
	syscall: { args: ["i64", "i64", "ptr", "i64", "ptr", "i64"], returns: "i32" },
	umount2: { args: ["ptr", "i32"], returns: "i32" },
	flock: { args: ["i32", "i32"], returns: "i32" },
	__errno_location: { args: [], returns: "ptr" },
}).symbols;

/** These system calls have the same numbers on every processor. Older C libraries have no functions for them. */
const CALLS = { open_tree: 428, move_mount: 429, mount_setattr: 442 };
const [AT_FDCWD, AT_EMPTY_PATH, AT_RECURSIVE] = [-100, 0x1000, 0x8000];
const [OPEN_TREE_CLONE, O_CLOEXEC, O_PATH] = [1, 0x80000, 0x200000];
const [MOVE_FROM_FD, MOVE_TO_FD] = [0x4, 0x40];
/** Read-only, no setuid, no devices. Without all three, bubblewrap would remount it by name, which fails for a link. */
const READ_ONLY_ATTRIBUTES = 0x1 | 0x2 | 0x4;
const [MS_PRIVATE, MS_SHARED, MNT_DETACH] = [1 << 18, 1 << 20, 2];
const [LOCK_SH, LOCK_EX, LOCK_NB] = [1, 2, 4];

const cString = (text: string) => Buffer.from(`${text}\0`);
const NO_PATH = cString("");

/** Makes one of those system calls, and throws its error. They all begin with a descriptor and a path. */
function syscall(
	name: keyof typeof CALLS,
	fd: number,
	path: Buffer,
	third: number,
	data: NodeJS.TypedArray | null,
	last = 0,
) {
	const errno = libc.__errno_location();
	const result = libc.syscall(CALLS[name], fd, path, third, data, last);
	if (result >= 0) return result;
	const code = getSystemErrorName(-((errno && read.i32(errno)) || 1));
	throw Object.assign(new Error(`${name} failed with ${code}`), { code });
}

function setAttributes(fd: number, path: Buffer, flags: number, set: number, propagation = 0): void {
	const attributes = new BigUint64Array([BigInt(set), 0n, BigInt(propagation), 0n]);
	syscall("mount_setattr", fd, path, flags, attributes, attributes.byteLength);
}

/** From now on, each mount made here also appears in the sandboxes that are started from here. */
export function shareMounts(): void {
	setAttributes(AT_FDCWD, cString("/"), AT_RECURSIVE, 0, MS_SHARED);
}

/**
 * - `pinned`: as writable as before, but a mount point cannot be renamed or removed
 * - `read-only`: with every mount inside it
 * - `read-only-top`: mounts inside it stay as they are
 * - `hidden`: a file or socket that cannot be opened
 */
export type MountKind = "pinned" | "read-only" | "read-only-top" | "hidden";

/** Mounts over the file, folder or link at `path`, and returns a descriptor of the mount. */
export function mountOver(path: string, kind: MountKind): number {
	const target = openSync(path, O_PATH | constants.O_NOFOLLOW);
	try {
		if (readlinkSync(`/proc/self/fd/${target}`) !== path)
			throw Object.assign(new Error("it moved"), { code: "ENOENT" });
		const clone = OPEN_TREE_CLONE | O_CLOEXEC;
		const mount =
			kind === "hidden"
				? syscall("open_tree", AT_FDCWD, cString("/dev/null"), clone, null)
				: syscall("open_tree", target, NO_PATH, clone | AT_EMPTY_PATH | AT_RECURSIVE, null);
		try {
			// A copy that stayed in its source's peer group would double every later mount.
			setAttributes(mount, NO_PATH, AT_EMPTY_PATH | AT_RECURSIVE, 0, MS_PRIVATE);
			// Set before it is attached, because the sandboxes get a copy at that moment and no later change.
			const flags = kind === "pinned" ? 0 : READ_ONLY_ATTRIBUTES;
			setAttributes(mount, NO_PATH, AT_EMPTY_PATH | (kind === "read-only" ? AT_RECURSIVE : 0), flags);
			syscall("move_mount", mount, NO_PATH, target, NO_PATH, MOVE_FROM_FD | MOVE_TO_FD);
			return mount;
		} catch (error) {
			closeSync(mount);
			throw error;
		}
	} finally {
		closeSync(target);
	}
}

export function unmount(mount: number): void {
	libc.umount2(cString(`/proc/self/fd/${mount}`), MNT_DETACH);
	closeSync(mount);
}

/** Whether it got the lock. It never waits. */
export function tryLock(fd: number, kind: "shared" | "exclusive"): boolean {
	return libc.flock(fd, (kind === "shared" ? LOCK_SH : LOCK_EX) | LOCK_NB) === 0;
}
