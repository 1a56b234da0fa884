/** Code Mode's cells that have yielded. They are listed and announced like commands in the background. */
import { labelOf } from "./label.ts";

export interface YieldedCell {
	id: number;
	source: string;
	/** Ends the cell, because the user asked for that. */
	stop(): void;
}

export interface CellEnd {
	status: "completed" | "failed" | "terminated";
	/** What the cell has printed and the model has not read, and its error. Only the end is passed on. */
	output: string;
}

/** How Code Mode reports on a cell that it has handed to `ShellService.trackCell`. */
export interface TrackedCell {
	/** The cell ended. The model is told with its next request, unless `reported` comes first. */
	ended(end: CellEnd): void;
	/** A `wait` call returned the cell's end, or the model need not hear of it. */
	reported(): void;
}

export interface RunningCell extends YieldedCell {
	startedAt: number;
}

export interface CellListener {
	/** The set of running cells changed. */
	changed?(): void;
	ended?(cell: RunningCell, end: CellEnd): void;
	reported?(id: number): void;
}

export type BackgroundCells = ReturnType<typeof createBackgroundCells>;

export function createBackgroundCells() {
	const running = new Map<number, RunningCell>();
	const listeners = new Set<CellListener>();

	function track(yielded: YieldedCell): TrackedCell {
		const cell = { ...yielded, source: labelOf(yielded.source), startedAt: Date.now() };
		running.set(cell.id, cell);
		for (const listener of listeners) listener.changed?.();
		return {
			ended(end) {
				if (!running.delete(cell.id)) return;
				for (const listener of listeners) {
					listener.changed?.();
					listener.ended?.(cell, end);
				}
			},
			reported() {
				running.delete(cell.id);
				for (const listener of listeners) {
					listener.changed?.();
					listener.reported?.(cell.id);
				}
			},
		};
	}

	return { running, listeners, track };
}
