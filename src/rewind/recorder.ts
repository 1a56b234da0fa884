/**
 * Rewind lets the user see and undo everything that a run changed in the project, by whichever tool. This file records
 * those changes, and loads with the first run.
 *
 * A snapshot is up to date whenever a tool call starts, and another is taken after a call that touched something. What
 * differs between the two is stored as a record of the same steps as a patch's, so that one undo serves both. What
 * changes while no call runs is recorded apart, because it is usually the user's.
 *
 * - Recording: `watcher.ts` and `capture.ts` tell what a call touched. `snapshots.ts` runs `git.ts` on `store.ts`, with
 *   `folders.ts`, `tracked-files.ts` and `repository.ts`.
 * - Making a record: `changes.ts` compares two snapshots with `blobs.ts` and `folder-moves.ts`. `attribution.ts` and
 *   `nested-patches.ts` say whose each change is. `left-out.ts` and `named-files.ts` notice what a record cannot hold,
 *   apart from `generated-files.ts`. `notes.ts` puts that into words, and `run.ts` tells the session.
 * - Looking back: `history.ts` reads the session's `entries.ts` and their `records.ts`, and chooses what to undo.
 *   `cut-off-calls.ts` finds calls that left no record. `net-diff.ts` sums records up into diffs.
 * - `limits.ts` has the sizes past which files or projects are left out.
 */
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { within } from "../common/values.ts";
import { encodeRecord } from "../patch/record.ts";
import { finishedPatches, newRecordId, type RecordFolder } from "../patch/record-folder.ts";
import type { Step } from "../patch/steps.ts";
import { isFromOurSubagent } from "../patch/subagents.ts";
import { attributeChanges } from "./attribution.ts";
import { capture, judgeByTime, type StateAtCallEnd } from "./capture.ts";
import type { Change } from "./changes.ts";
import type { RewindEvent } from "./entries.ts";
import { MAX_WAIT_MS, SnapshotsUnavailable } from "./limits.ts";
import { notesOn } from "./notes.ts";
import { Run } from "./run.ts";
import { type Snapshot, Snapshots } from "./snapshots.ts";
import { Watcher } from "./watcher.ts";

export interface RecorderOptions {
	cwd: string;
	undoFolder: string;
	records: RecordFolder;
	append(event: RewindEvent): void;
	/** Runs for each call that goes unrecorded because snapshots are off for good. */
	onUnavailable(reason: string): void;
	platform?: NodeJS.Platform;
}

/** Calls that have ended, and wait for the snapshot that shows what they changed. */
interface EndedCalls {
	recordId: string;
	run: Run;
	startedAt: number;
	endedAt: number;
	patches: string[];
	stateAtEnd: StateAtCallEnd;
}

/** A snapshot waits this long for the disk to be still, which also lets the request to the model go out first. */
const QUIET_MS = 100;
const MAX_FAILURES_IN_A_ROW = 3;

export class Recorder {
	readonly #options: RecorderOptions;
	readonly #isLinux: boolean;
	readonly #stopped = new AbortController();
	readonly #watcher: Watcher;
	#snapshots: Snapshots | undefined;
	#latest: Snapshot | undefined;
	#unavailable: string | undefined;
	#failures = 0;

	#run: Run | undefined;
	/** The watcher can miss a write, such as one through a memory map, so each run starts with a scan of the project. */
	#needsFreshStart = true;
	readonly #openCalls = new Set<string>();
	/** Calls that wait for the user's answer, and count as ended until then. */
	readonly #pausedCalls = new Set<string>();
	#pausing: Promise<unknown> = Promise.resolve();
	/** The wait for a snapshot that the first of the open calls began, and that the others share. */
	#opening: Promise<void> = Promise.resolve();
	/** Whether a snapshot was up to date when the open calls began. */
	#callsAreCovered = false;
	#callsStartedAt = 0;
	#patchesInCalls: string[] = [];
	/** The ids of this Pi's patches in the current run. */
	readonly #ownPatches = new Set<string>();
	#ended: EndedCalls | undefined;
	/** When each path was last patched. Those changes are in the journal already. */
	readonly #patchedAt = new Map<string, number>();

	/** Runs snapshots and the handling of ended calls one at a time. */
	#queue: Promise<unknown> = Promise.resolve();
	/** When the snapshot in progress began. */
	#busySince: number | undefined;
	#timer: NodeJS.Timeout | undefined;

	constructor(options: RecorderOptions) {
		this.#options = options;
		this.#isLinux = (options.platform ?? process.platform) === "linux";
		this.#watcher = new Watcher(join(options.undoFolder, "rewind", "markers"), this.#isLinux, () => {
			if (this.#run?.isOver === false) this.#snapshotWhenQuiet();
		});
	}

	/** Takes the first snapshot ahead of any run. */
	prepare(): void {
		void this.#enqueue(() => this.#snapshot());
	}

	startRun(id: string): void {
		if (this.#run?.id === id) return;
		this.#run = new Run(id, this.#options.cwd, this.#options.append);
		if (!this.#ended) this.#ownPatches.clear();
		this.#needsFreshStart = true;
		this.#snapshotWhenQuiet();
	}

	/** Resolves when the call may run. `input` is its arguments. Calls that overlap share one record. */
	async callStarting(id: string, input?: unknown, signal?: AbortSignal): Promise<void> {
		const run = this.#run;
		if (!run) return;
		if (this.#openCalls.add(id).size === 1) {
			clearTimeout(this.#timer);
			this.#callsAreCovered = false;
			this.#opening = this.#waitFor(this.#bringUpToDate(), signal).then((isReady) => {
				[this.#patchesInCalls, this.#callsStartedAt] = [[], Date.now()];
				run.callStarting();
				if (this.#unavailable) this.#options.onUnavailable(this.#unavailable);
				const reason = this.#unavailable ?? "no snapshot was ready in time";
				if (!isReady && !signal?.aborted) run.noteUncoveredCalls(reason);
				this.#callsAreCovered = isReady === true;
			});
		}
		await this.#opening;
		if (this.#latest) await run.noticeInput(input, this.#latest.folders);
	}

	/** Resolves when the call's result may go to the model. */
	async callEnded(id: string): Promise<void> {
		const run = this.#run;
		this.#pausedCalls.delete(id);
		if (!this.#openCalls.delete(id) || this.#openCalls.size > 0 || !run) return;
		const [patches, startedAt, endedAt] = [this.#patchesInCalls, this.#callsStartedAt, Date.now()];
		if (!this.#callsAreCovered) return;
		const mustWait = await this.#enqueue(async () => {
			const touched = await this.#watcher.peek();
			if (touched?.size === 0) return false;
			const captured = touched && capture(touched);
			// With nothing captured, Linux holds the result back until the snapshot is done. It cannot judge by file times,
			// because it mostly lacks a watcher on network drives, whose clock may differ from ours.
			const stateAtEnd = captured ?? (this.#isLinux ? ({ after }: Change) => after : judgeByTime(endedAt));
			// A call that resumed at once may end again before the snapshot after its pause.
			const earlier = this.#ended ?? { recordId: newRecordId(), run, startedAt, patches: [] };
			if (!this.#ended) this.#options.append({ kind: "calls", id: earlier.recordId, run: run.id });
			this.#ended = { ...earlier, endedAt, patches: [...earlier.patches, ...patches], stateAtEnd };
			run.hasRecords = true;
			this.#snapshotWhenQuiet(captured ? QUIET_MS : 0);
			return !captured && this.#isLinux;
		});
		void this.#enqueue(() => run.checkNamedFiles());
		if (mustWait) await this.#waitFor(this.#recordEndedCalls());
	}

	/** What changes from now until `resumeCalls` counts as a change between calls. */
	async pauseCalls(): Promise<void> {
		const ids = [...this.#openCalls];
		this.#pausing = Promise.all([this.#pausing.catch(() => {}), ...ids.map((id) => this.callEnded(id))]);
		for (const id of ids) this.#pausedCalls.add(id);
		await this.#pausing;
	}

	/** Resolves when the calls may go on. */
	async resumeCalls(): Promise<void> {
		await this.#pausing.catch(() => {});
		const ids = [...this.#pausedCalls];
		this.#pausedCalls.clear();
		await Promise.all([this.#opening, ...ids.map((id) => this.callStarting(id))]);
	}

	/** For calls that do not wait for us. Whatever the latest snapshot lacks counts as their doing. */
	resumeCallsAtOnce(): void {
		if (this.#openCalls.size === 0) [this.#patchesInCalls, this.#callsStartedAt] = [[], Date.now()];
		for (const id of this.#pausedCalls) this.#openCalls.add(id);
		this.#pausedCalls.clear();
	}

	/** A patch must not change a file before the snapshot has seen what the call before it did there. */
	async patchStarting(signal?: AbortSignal): Promise<void> {
		if (this.#ended) await this.#waitFor(this.#recordEndedCalls(), signal);
	}

	patchApplied(id: string, paths: string[]): void {
		this.#ownPatches.add(id);
		if (this.#openCalls.size > 0) this.#patchesInCalls.push(id);
		else for (const path of paths) this.#patchedAt.set(path, Date.now());
	}

	/** Resolves once all of the run's records are written, to whether any of its calls may have changed a file. */
	async endRun(): Promise<boolean> {
		const run = this.#run;
		if (!run || run.isOver) return false;
		for (const id of [...this.#openCalls]) await this.callEnded(id);
		clearTimeout(this.#timer);
		if (run.hasCalls) {
			// Without a watcher, a look for changes since the last call would make every run end later.
			if (this.#latest) await this.#waitFor(this.#watcher.works ? this.#bringUpToDate() : this.#recordEndedCalls());
			await this.#waitFor(this.#enqueue(() => run.checkNamedFiles()));
			run.checkGit();
		}
		run.isOver = true;
		return run.hasRecords;
	}

	async close(): Promise<void> {
		for (const id of [...this.#openCalls]) await this.callEnded(id);
		await this.patchStarting();
		clearTimeout(this.#timer);
		this.#stopped.abort();
		this.#watcher.close();
		await this.#queue;
	}

	#enqueue<T>(work: () => Promise<T>): Promise<T> {
		const result = this.#queue.then(work);
		this.#queue = result.catch(() => {});
		return result;
	}

	/** The limit counts from the start of the snapshot in progress, so that one slow snapshot holds up only one call. */
	async #waitFor<T>(work: Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
		const aborted = Promise.withResolvers<undefined>();
		const giveUp = () => aborted.resolve(undefined);
		signal?.addEventListener("abort", giveUp);
		if (signal?.aborted) giveUp();
		try {
			const waited = Date.now() - (this.#busySince ?? Date.now());
			return await within(Math.max(0, MAX_WAIT_MS - waited), Promise.race([work, aborted.promise]));
		} finally {
			signal?.removeEventListener("abort", giveUp);
		}
	}

	#snapshotWhenQuiet(delay = QUIET_MS): void {
		clearTimeout(this.#timer);
		if (this.#openCalls.size > 0 || this.#unavailable) return;
		const snapshotIfIdle = async () => this.#openCalls.size === 0 && (await this.#isStale()) && this.#snapshot();
		this.#timer = setTimeout(() => void this.#enqueue(snapshotIfIdle), delay).unref();
	}

	async #isStale(): Promise<boolean> {
		if (this.#unavailable) return false;
		return (
			!this.#latest || this.#needsFreshStart || this.#ended !== undefined || (await this.#watcher.peek())?.size !== 0
		);
	}

	/** Resolves to whether there is a snapshot of the project as it is now. */
	#bringUpToDate(): Promise<boolean> {
		return this.#enqueue(async () => {
			if (await this.#isStale()) await this.#snapshot();
			// A file may have been saved during that snapshot. One that never stops changing must not hold the call up.
			if (this.#watcher.works && (await this.#isStale())) await this.#snapshot();
			return this.#latest !== undefined;
		});
	}

	#recordEndedCalls(): Promise<unknown> {
		return this.#enqueue(async () => this.#ended && this.#snapshot());
	}

	/** Takes a snapshot and records what changed since the one before it. It never rejects. */
	async #snapshot(): Promise<void> {
		if (this.#unavailable || this.#stopped.signal.aborted) return;
		const [previous, ended, run] = [this.#latest, this.#ended, this.#run];
		const isMidRun = run?.hasCalls === true && !run.isOver;
		this.#needsFreshStart = false;
		this.#busySince = Date.now();
		try {
			const { cwd, undoFolder } = this.#options;
			const stores = join(undoFolder, "rewind", "snapshots");
			this.#snapshots ??= new Snapshots(realpathSync.native(cwd), stores, this.#watcher, this.#stopped.signal);
			this.#latest = await this.#snapshots.take(!ended && !isMidRun);
			const owner = ended?.run ?? (isMidRun ? run : undefined);
			if (previous && owner) await this.#record(this.#snapshots, [previous, this.#latest], owner, ended);
			for (const [path, time] of this.#patchedAt) if (time < this.#latest.startedAt) this.#patchedAt.delete(path);
			this.#failures = 0;
		} catch (error) {
			if (!this.#stopped.signal.aborted) this.#handleFailure(error, ended);
		} finally {
			this.#ended = undefined;
			this.#busySince = undefined;
		}
	}

	/** Stores what differs between two snapshots: one record for the `ended` calls, and one for all other changes. */
	async #record(snapshots: Snapshots, pair: [Snapshot, Snapshot], run: Run, ended?: EndedCalls): Promise<void> {
		const { cwd, undoFolder, append } = this.#options;
		const journal = finishedPatches(undoFolder);
		const duringCalls = ended ? journal.idsBetween(ended.startedAt, ended.endedAt) : [];
		const foreignPatches = duringCalls.filter((id) => !this.#ownPatches.has(id) && !isFromOurSubagent(id));
		const { comparison, byCalls, byOthers, superseded, overwritten, hasUnrecordedLoss } = await attributeChanges({
			cwd,
			snapshots,
			pair,
			journal,
			runStartedAt: run.startedAt,
			patchedBetween: new Set(this.#patchedAt.keys()),
			calls: ended && { ...ended, foreignPatches, namedPaths: run.namedFiles.inListedFolders },
		});
		if (hasUnrecordedLoss) run.markUnrecordedLoss();
		if (ended) {
			if (superseded.length > 0) append({ kind: "superseded", patches: ended.patches, paths: superseded });
			this.#write(ended.recordId, byCalls);
			for (const text of notesOn({ ...comparison, overwritten }, cwd)) run.note(text);
		}
		if (byOthers.length === 0) return;
		const id = newRecordId();
		this.#write(id, byOthers);
		append({ kind: "between", id, run: run.id });
	}

	#write(id: string, steps: Step[]): void {
		this.#options.records.write(id, steps.length > 0 ? Buffer.concat(encodeRecord(steps)) : "");
	}

	#handleFailure(error: unknown, ended: EndedCalls | undefined): void {
		const reason = errorMessage(error).replace(/\.$/, "");
		this.#latest = undefined;
		if (error instanceof SnapshotsUnavailable || ++this.#failures >= MAX_FAILURES_IN_A_ROW) {
			this.#unavailable = reason;
			this.#watcher.close();
		}
		try {
			ended?.run.noteUncoveredCalls(reason);
			if (ended) this.#write(ended.recordId, []);
			// A second failure in a row is likely the store's fault, and one that is of no use should take no room.
			if (this.#unavailable || this.#failures > 1) this.#snapshots?.discard();
		} catch {
			// The disk that failed the snapshot fails this too. Undo then reports the record as missing.
		}
	}
}
