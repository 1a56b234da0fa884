/** Works out which mounts the policy needs as the disk is now, and makes those that are missing. */
import { closeSync, fstatSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { ifPresent, makePrivateDir } from "../../src/common/files.ts";
import { inspect, isWithin, type Step, tracePath } from "../../src/sandbox/paths.ts";
import { SESSION_FOLDER } from "../../src/sandbox/policy.ts";
import type { Policy, Protected } from "../../src/sandbox/protocol.ts";
import { Placeholders } from "./placeholders.ts";
import { machineSockets } from "./sockets.ts";
import { type Cover, mountOver, shareMounts, unmount } from "./system.ts";

export class Protections {
	paths: Protected[];
	/** The paths whose replacement calls for a new mount. */
	readonly watched = new Set<string>();
	readonly #policy: Policy;
	readonly #ownFolder: string;
	readonly #placeholders = new Placeholders();
	/** The descriptor of each mount, oldest first. It also keeps the system from reusing the file's inode number. */
	readonly #mounts = new Map<string, { fd: number; cover: Cover }>();

	constructor(policy: Policy, ownFolder: string) {
		this.#policy = policy;
		this.#ownFolder = ownFolder;
		this.paths = policy.protected;
	}

	start(): void {
		shareMounts();
		// Mounted before the folders around it become read-only, so that a kernel can still be given a part of it.
		const { checkpoints } = this.#policy;
		if (this.#inWritable(checkpoints)) this.#pin(tracePath(makePrivateDir(checkpoints)).steps);
		this.coverExisting();
		this.coverSessionFolders();
		this.createPlaceholders();
		this.#hideSockets(true);
	}

	/** Also looks for what no change of a watched path announces. */
	coverAll(): void {
		this.coverExisting();
		this.createPlaceholders();
		this.#hideSockets(false);
	}

	coverExisting(): void {
		const { writable, secret, checkpoints } = this.#policy;
		for (const root of writable) this.#pin(tracePath(root).steps);
		for (const { path, placeholder } of this.paths) {
			const { steps } = tracePath(path);
			const end = steps.at(-1);
			this.#pin(steps.slice(0, -1));
			if (!end || !this.#inWritable(end.path)) continue;
			this.watched.add(end.path);
			if (!end.stats) continue;
			if (placeholder) this.#placeholders.share(end.path, end.stats, placeholder);
			this.#cover(end.path, isWithin(end.path, checkpoints) ? "read-only-top" : "read-only");
		}
		for (const { steps, real } of secret.map(tracePath)) {
			const end = steps.at(-1);
			this.#pin(steps.slice(0, -1));
			if (end) this.watched.add(end.path);
			if (end?.path === real && end.stats?.isFile()) this.#cover(real, "hidden");
		}
	}

	/** The temporary folders of this user's other sessions. */
	coverSessionFolders(): void {
		const { temp } = this.#policy;
		if (!this.#inWritable(this.#ownFolder)) return;
		for (const name of ifPresent(() => readdirSync(temp)) ?? []) {
			const path = join(temp, name);
			if (!SESSION_FOLDER.test(name) || inspect(path)?.uid !== process.getuid?.()) continue;
			if (path !== this.#ownFolder) this.#cover(path, "read-only");
		}
	}

	createPlaceholders(): void {
		let created = false;
		for (const { path, placeholder } of this.paths) {
			const { steps, real } = tracePath(path);
			const end = steps.at(-1);
			if (!placeholder || !end || end.stats || !this.#inWritable(dirname(end.path))) continue;
			this.#placeholders.create(
				end.path,
				end.path === real || typeof placeholder === "string" ? placeholder : "folder",
			);
			created = true;
		}
		if (created) this.coverExisting();
	}

	/** Call it only once no sandboxed process is left. */
	remove(): void {
		for (const { fd } of [...this.#mounts.values()].reverse()) unmount(fd);
		this.#placeholders.release();
	}

	#hideSockets(atStart: boolean): void {
		// A socket that appears in a writable folder may be the sandbox's own. Only a private network tells them apart.
		const isForeign = (path: string) => atStart || !this.#inWritable(path);
		for (const path of machineSockets(isForeign)) {
			const outOfSight = isWithin("/run", path) && !this.#inWritable(path);
			if (outOfSight || isWithin(this.#ownFolder, path) || (this.#policy.network && !isForeign(path))) continue;
			this.#cover(path, "hidden");
		}
	}

	/** Keeps the folders and links on the way to a path from being swapped for others. */
	#pin(steps: Step[]): void {
		for (const { path, stats } of steps) {
			if (!this.#inWritable(dirname(path))) continue;
			this.watched.add(path);
			if (stats) this.#cover(path, stats.isDirectory() ? "pinned" : "read-only");
		}
	}

	#cover(path: string, cover: Cover): void {
		const earlier = this.#mounts.get(path);
		if (earlier) {
			const [mounted, now] = [fstatSync(earlier.fd), inspect(path)];
			const holds = mounted.dev === now?.dev && mounted.ino === now.ino;
			if (holds && (earlier.cover !== "pinned" || cover === "pinned")) return;
		}
		try {
			const fd = mountOver(path, cover);
			if (earlier) closeSync(earlier.fd);
			this.#mounts.delete(path);
			this.#mounts.set(path, { fd, cover });
		} catch (error) {
			// A path that has just gone is announced by its watch when it comes back.
			if (errorCode(error) !== "ENOENT") throw new Error(`${path} cannot be protected: ${errorMessage(error)}`);
		}
	}

	#inWritable(path: string): boolean {
		return this.#policy.writable.some((root) => isWithin(root, path));
	}
}
