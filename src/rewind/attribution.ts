/** Divides what differs between two snapshots among our calls, our patches and everyone else. */
import { dirname } from "node:path";
import { isInside } from "../patch/describe.ts";
import { Draft } from "../patch/draft.ts";
import { invert } from "../patch/invert.ts";
import type { RecordFolder } from "../patch/record-folder.ts";
import { rewritten } from "../patch/rewrite.ts";
import { groupByFile } from "../patch/step-groups.ts";
import { pathsOf, type Step, statesAfter } from "../patch/steps.ts";
import type { StateAtCallEnd } from "./capture.ts";
import { type Change, type Comparison, compareSnapshots, toSteps } from "./changes.ts";
import type { Move } from "./folder-moves.ts";
import { lstatIfAny } from "./folders.ts";
import { isGenerated } from "./generated-files.ts";
import { filesWrittenSince } from "./left-out.ts";
import { divideWithPatches } from "./nested-patches.ts";
import type { Snapshot, Snapshots } from "./snapshots.ts";

/** Calls that ran between the two snapshots, and that overlap in time. */
export interface Calls {
	stateAtEnd: StateAtCallEnd;
	/** The ids of the patches that this Pi applied while they ran. */
	patches: string[];
	/** The ids of those that other Pis applied while they ran, in any project. */
	foreignPatches: string[];
	/** The paths in the project that the run's calls may name. Without a watcher, they are the only guess at what was touched. */
	namedPaths: ReadonlySet<string>;
}

export interface Interval {
	cwd: string;
	snapshots: Snapshots;
	pair: [Snapshot, Snapshot];
	runStartedAt: number;
	/** The finished patches of every Pi. */
	journal: RecordFolder;
	/** The paths that this Pi patched while no call ran. */
	patchedBetween: ReadonlySet<string>;
	calls: Calls | undefined;
}

export interface Attribution {
	comparison: Comparison;
	byCalls: Step[];
	/** What the user, a background command or another Pi changed. */
	byOthers: Step[];
	/** The paths for which `byCalls` already includes what the calls' patches did. */
	superseded: string[];
	/** The ignored files that the calls wrote, apart from new and generated ones. */
	overwritten?: string[];
	/** As for the comparison, and also if the calls wrote an ignored file or took away one that another Pi had patched. */
	hasUnrecordedLoss: boolean;
}

export async function attributeChanges(interval: Interval): Promise<Attribution> {
	const { cwd, snapshots, pair, runStartedAt, journal, patchedBetween, calls } = interval;
	const stepsOf = (ids: string[] = []) => ids.flatMap((id) => journal.readSteps(id) ?? []);
	const nested = stepsOf(calls?.patches);
	const patched = [...patchedBetween, ...nested.flatMap(pathsOf)];
	const comparison = await compareSnapshots(snapshots.git, pair, {
		skip: (path) => !calls && patchedBetween.has(path),
		patched,
		runStartedAt,
	});
	const { changes, moves, differing, hasUnrecordedLoss } = comparison;
	const unpatched = (all: Change[]) => all.filter(({ path }) => !patchedBetween.has(path));
	if (!calls)
		return { comparison, byCalls: [], byOthers: toSteps(unpatched(changes), moves), superseded: [], hasUnrecordedLoss };

	const foreign = stepsOf(calls.foreignPatches).filter(({ path }) => isInside(snapshots.git.workTree, path));
	const foreignResults = statesAfter(foreign);
	const untilEnd = changes.map((change) => ({ ...change, after: calls.stateAtEnd(change) }));
	const own = withoutSteps(untilEnd, foreign, cwd);
	const others = changes.map((change, at) => ({ ...change, before: own[at]?.after }));
	const division = await withoutNestedPatches({ ...comparison, changes: own }, nested, interval);
	const { ours = [], theirs = [] } = Object.groupBy(moves, (move) => (hadMoved(move, calls) ? "ours" : "theirs"));
	const tookForeignWork = [...foreignResults].some(([path, state]) => state && !lstatIfAny(path));
	const recorded = new Set([...differing, ...patched]);
	const unrecorded = [...(pair[1].touched ?? calls.namedPaths)].filter(
		(path) => !recorded.has(path) && !isGenerated(path, snapshots.git.workTree),
	);
	const overwritten = [...(await snapshots.findIgnored(filesWrittenSince(pair[0], unrecorded)))];
	return {
		comparison,
		byCalls: toSteps(division.changes, ours),
		byOthers: toSteps(unpatched(others), theirs),
		superseded: division.superseded,
		overwritten,
		hasUnrecordedLoss: hasUnrecordedLoss || tookForeignWork || overwritten.length > 0,
	};
}

/** Whether the move had happened when the calls ended. */
function hadMoved({ path }: Move, { stateAtEnd }: Calls): boolean {
	const untouched = { kind: "directory" } as const;
	return stateAtEnd({ path, before: untouched, after: undefined }) !== untouched;
}

/** The changes as they would be without someone else's `steps`. A file in which the two overlap is left to them. */
function withoutSteps(changes: Change[], steps: Step[], cwd: string): Change[] {
	const byPath = new Map(changes.map((change) => [change.path, change]));
	for (const group of groupByFile(steps)) {
		const affected = [...new Set(group.flatMap(pathsOf))].flatMap((path) => byPath.get(path) ?? []);
		if (affected.length === 0) continue;
		const [change, last] = [affected[0] as Change, group.at(-1)];
		if (last?.op === "write" && change.before?.kind === "file" && !change.after) {
			// The calls took the file away after that edit, so undo has to bring it back with the edit.
			const bytes = last.above || last.below ? change.before.bytes : rewritten(last);
			byPath.set(change.path, { ...change, before: { ...change.before, bytes } });
			continue;
		}
		const draft = new Draft();
		for (const { path, after } of affected) draft.assume(path, after);
		try {
			for (const step of group.toReversed()) invert(step, draft, cwd);
			for (const change of affected) byPath.set(change.path, { ...change, after: draft.read(change.path) });
		} catch {
			for (const change of affected) byPath.set(change.path, { ...change, after: change.before });
		}
	}
	return [...byPath.values()];
}

/** The calls' changes, less those that the records of the patches inside those calls already hold. */
async function withoutNestedPatches({ changes, differing }: Comparison, steps: Step[], { snapshots, pair }: Interval) {
	const changed = new Set(changes.map(({ path }) => path));
	const wouldBeRecorded = (path: string) =>
		pair.some(({ folders }) => folders.has(dirname(path))) &&
		!pair.some(({ leftOut }) => leftOut.has(path)) &&
		(changed.has(path) || !differing.has(path));
	const ignored = await snapshots.findIgnored(
		steps.flatMap(pathsOf).filter((path) => !changed.has(path) && wouldBeRecorded(path)),
	);
	return divideWithPatches(changes, steps, (path) => wouldBeRecorded(path) && !ignored.has(path));
}
