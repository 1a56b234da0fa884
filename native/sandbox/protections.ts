/** Works out which mounts the policy needs as the disk is now, and makes those that are missing. */
import { closeSync, fstatSync, readdirSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { ifPresent, makePrivateDir } from "../../src/common/files.ts";
import { inspect, isWithin, type PathSegment, tracePath } from "../../src/sandbox/paths.ts";
import { SESSION_FOLDER } from "../../src/sandbox/policy.ts";
import type { Policy, Protected } from "../../src/sandbox/protocol.ts";
import { Placeholders } from "./placeholders.ts";
import { machineSockets } from "./sockets.ts";
import { type MountKind, mountOver, shareMounts, unmount } from "./system.ts";

export class Protections {
	paths: Protected[];
	/** The paths whose replacement calls for a new mount. */
	readonly watched = new Set<string>();
	readonly #policy: Policy;
	readonly #ownFolder: string;
	/** The paths marked `deleteIfCreated` that were seen to be missing. One that the user already had is left alone. */
	readonly #keptMissing = new Set<string>();
	readonly #placeholders = new Placeholders();
	/** The descriptor of each mount, oldest first. It also keeps the system from reusing the file's inode number. */
	readonly #mounts = new Map<string, { fd: number; kind: MountKind }>();

	constructor(policy: Policy, ownFolder: string) {
		this.#policy = policy;
		this.#ownFolder = ownFolder;
		this.paths = policy.protected;
	}

	start(): void {
		shareMounts();
		// The checkpoints get a writable mount before the agent directory becomes read-only, so that kernels can still save.
		const { checkpoints } = this.#policy;
		if (this.#isInWritableRoot(checkpoints)) this.#pin(tracePath(makePrivateDir(checkpoints)).steps);
		this.protectExisting();
		this.protectOtherSessions();
		this.#createPlaceholders();
		this.#hideSockets(true);
	}

	/** Mounts over what exists, creates the missing placeholders and hides new sockets. No watch reports the last two. */
	protectAll(): void {
		this.protectExisting();
		this.#createPlaceholders();
		this.#hideSockets(false);
	}

	/** Mounts over each protected path and login file that exists, and over the folders and links that lead there. */
	protectExisting(): void {
		const { writable, secret, checkpoints } = this.#policy;
		for (const root of writable) this.#pin(tracePath(root).steps);
		this.#deleteCreated();
		for (const { path, placeholder, deleteIfCreated } of this.paths) {
			const { steps } = tracePath(path);
			const end = steps.at(-1);
			this.#pin(steps.slice(0, -1));
			if (placeholder === "broken-link") this.#placeholders.shareLink(path);
			if (!end || !this.#isInWritableRoot(end.path)) continue;
			this.watched.add(end.path);
			if (deleteIfCreated && !end.stats && end.path === path) this.#keptMissing.add(path);
			if (!end.stats || this.#keptMissing.has(path)) continue;
			if (placeholder) this.#placeholders.share(end.path, end.stats, placeholder);
			this.#mount(end.path, isWithin(end.path, checkpoints) ? "read-only-top" : "read-only");
		}
		for (const { steps, real } of secret.map(tracePath)) {
			const end = steps.at(-1);
			this.#pin(steps.slice(0, -1));
			if (end) this.watched.add(end.path);
			if (end?.path === real && end.stats?.isFile()) this.#mount(real, "hidden");
		}
	}

	/** Makes the temporary folders of this user's other sessions read-only. */
	protectOtherSessions(): void {
		const { temp } = this.#policy;
		if (!this.#isInWritableRoot(this.#ownFolder)) return;
		for (const name of ifPresent(() => readdirSync(temp)) ?? []) {
			const path = join(temp, name);
			if (!SESSION_FOLDER.test(name) || inspect(path)?.uid !== process.getuid?.()) continue;
			if (path !== this.#ownFolder) this.#mount(path, "read-only");
		}
	}

	#createPlaceholders(): void {
		let created = false;
		for (const { path, placeholder } of this.paths) {
			const { steps, real } = tracePath(path);
			const end = steps.at(-1);
			if (!placeholder || !end || end.stats || !this.#isInWritableRoot(dirname(end.path))) continue;
			// Where a file's folder is missing too, a read-only placeholder for that folder protects the file.
			const isMissingParent = end.path !== real && typeof placeholder !== "string";
			this.#placeholders.create(end.path, isMissingParent ? "folder" : placeholder);
			created = true;
		}
		if (created) this.protectExisting();
	}

	/** Removes the mounts and placeholders. Call it only once no sandboxed process is left. */
	remove(): void {
		for (const { fd } of [...this.#mounts.values()].reverse()) unmount(fd);
		this.#placeholders.release();
		this.#deleteCreated();
	}

	#deleteCreated(): void {
		for (const path of this.#keptMissing) {
			if (inspect(path)?.isDirectory() === false) ifPresent(() => unlinkSync(path));
		}
	}

	#hideSockets(atStart: boolean): void {
		// A socket that appears in a writable folder may be the sandbox's own. Only a private network tells them apart.
		const isForeign = (path: string) => atStart || !this.#isInWritableRoot(path);
		for (const path of machineSockets(isForeign)) {
			const isHiddenWithRun = isWithin("/run", path) && !this.#isInWritableRoot(path);
			if (isHiddenWithRun || isWithin(this.#ownFolder, path) || (this.#policy.network && !isForeign(path))) continue;
			this.#mount(path, "hidden");
		}
	}

	/** Keeps the folders and links on the way to a path from being swapped for others. */
	#pin(steps: PathSegment[]): void {
		for (const { path, stats } of steps) {
			if (!this.#isInWritableRoot(dirname(path))) continue;
			this.watched.add(path);
			if (stats) this.#mount(path, stats.isDirectory() ? "pinned" : "read-only");
		}
	}

	#mount(path: string, kind: MountKind): void {
		const earlier = this.#mounts.get(path);
		if (earlier) {
			const [mounted, now] = [fstatSync(earlier.fd), inspect(path)];
			const isStillMounted = mounted.dev === now?.dev && mounted.ino === now.ino;
			const isStrictEnough = earlier.kind !== "pinned" || kind === "pinned";
			if (isStillMounted && isStrictEnough) return;
		}
		try {
			const fd = mountOver(path, kind);
			if (earlier) closeSync(earlier.fd);
			this.#mounts.delete(path);
			this.#mounts.set(path, { fd, kind });
		} catch (error) {
			// If the path has just gone, the watch on its folder reports when it comes back.
			if (errorCode(error) !== "ENOENT") throw new Error(`${path} cannot be protected: ${errorMessage(error)}`);
		}
	}

	#isInWritableRoot(path: string): boolean {
		return this.#policy.writable.some((root) => isWithin(root, path));
	}
}
