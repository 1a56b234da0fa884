/**
 * Knows which paths have been touched since the last snapshot, so that a call which changes nothing costs no snapshot.
 * That takes a report of every write, in order, which only Linux gives and only for local file systems. Everywhere else
 * the answer is always "unknown", and each call gets a snapshot before and after it.
 */
import { closeSync, type FSWatcher, openSync, type Stats, statfsSync, unlinkSync, watch } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errorCode } from "../common/errors.ts";
import { makePrivateDir } from "../common/files.ts";
import { within } from "../common/values.ts";
import { readPlainFile } from "./repository.ts";

/** The kernel drops events without a word once 16,384 are queued. Well before that, the list counts as incomplete. */
const MAX_EVENTS = 8_000;
const MARKER_TIMEOUT_MS = 500;
/** All of the user's programs draw on one allowance of watches, and editors and dev servers fail without theirs. */
const SHARE_OF_WATCHES = 0.25;
/**
 * File systems that other machines write to, by their magic number: NFS, SMB, CIFS, SMB2, FUSE, 9P, VirtualBox, Ceph,
 * AFS, Lustre.
 */
const SHARED_FILE_SYSTEMS = [
	0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x65735546, 0x01021997, 0x786f4256, 0x00c36400, 0x6b414653, 0x0bd00bd0,
];

export class Watcher {
	readonly #markerFolder: string;
	readonly #onChange: () => void;
	readonly #watchers = new Map<string, FSWatcher>();
	readonly #identities = new Map<string, string>();
	readonly #localDevices = new Set<number>();
	readonly #awaitedMarkers = new Map<string, () => void>();
	readonly #maxWatches = Number(readPlainFile("/proc/sys/fs/inotify/max_user_watches")) * SHARE_OF_WATCHES;
	#touched = new Set<string>();
	#events = 0;
	#works: boolean;

	/** `markerFolder` is a folder of ours outside the project. `enabled` is false where events cannot be relied on. */
	constructor(markerFolder: string, enabled: boolean, onChange: () => void) {
		this.#markerFolder = markerFolder;
		this.#onChange = onChange;
		this.#works = enabled;
		this.#start(markerFolder, (name) => this.#awaitedMarkers.get(name)?.());
	}

	get works(): boolean {
		return this.#works;
	}

	/** Watches the entries of one folder. */
	add(folder: string, { dev: device, ino, birthtimeMs }: Stats): void {
		// A watch stays with the folder that it was set on, even when another folder has taken over the name.
		const identity = `${device} ${ino} ${birthtimeMs}`;
		if (this.#identities.get(folder) !== identity) this.remove(folder);
		this.#identities.set(folder, identity);
		if (this.#works && !this.#localDevices.has(device)) {
			if (SHARED_FILE_SYSTEMS.includes(statfsSync(folder).type >>> 0)) this.close();
			this.#localDevices.add(device);
		}
		this.#start(folder, (name) => {
			if (name === ".git") return;
			if (++this.#events <= MAX_EVENTS) this.#touched.add(join(folder, name));
			this.#onChange();
		});
	}

	remove(folder: string): void {
		this.#watchers.get(folder)?.close();
		this.#watchers.delete(folder);
		this.#identities.delete(folder);
	}

	/** Every path touched since the last `take`, or undefined if that is not known. */
	async peek(): Promise<ReadonlySet<string> | undefined> {
		await this.#catchUp();
		return this.#works && this.#events <= MAX_EVENTS ? this.#touched : undefined;
	}

	/** As `peek`, and starts a new list. */
	async take(): Promise<ReadonlySet<string> | undefined> {
		const touched = await this.peek();
		[this.#touched, this.#events] = [new Set(), 0];
		return touched;
	}

	close(): void {
		this.#works = false;
		for (const folder of [...this.#watchers.keys()]) this.remove(folder);
	}

	#start(folder: string, listener: (name: string) => void): void {
		if (this.#watchers.has(folder)) return;
		if (this.#watchers.size >= this.#maxWatches) this.close();
		if (!this.#works) return;
		try {
			if (folder === this.#markerFolder) makePrivateDir(folder);
			const watcher = watch(folder, { persistent: false }, (_type, name) => listener(name ?? ""));
			this.#watchers.set(folder, watcher);
			watcher.on("error", () => this.close());
		} catch (error) {
			// A folder that is gone or closed to us has nothing to report. Otherwise the system has run out of watches.
			const isHarmless = folder !== this.#markerFolder && ["ENOENT", "EACCES"].includes(errorCode(error) ?? "");
			if (!isHarmless) this.close();
		}
	}

	/**
	 * Waits for the events that are still on their way. All watches share one queue, so once the event for a marker file
	 * that we create now has arrived, so have all earlier ones.
	 */
	async #catchUp(): Promise<void> {
		if (!this.#works) return;
		const name = crypto.randomUUID();
		const arrival = new Promise<true>((resolve) => this.#awaitedMarkers.set(name, () => resolve(true)));
		try {
			closeSync(openSync(join(this.#markerFolder, name), "wx", 0o600));
			unlinkSync(join(this.#markerFolder, name));
			if (!(await within(MARKER_TIMEOUT_MS, arrival))) this.#events = Infinity;
			// Bun delivers events in a batch for each watch, and the marker's batch may come first.
			if (process.versions.bun) await nextTurn();
		} catch {
			this.close();
		} finally {
			this.#awaitedMarkers.delete(name);
		}
	}
}
