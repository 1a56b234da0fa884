/** Tells the patches of a subagent, which are part of its parent's run, from those of an unrelated Pi. */

const suffixFor = (pid: string | number) => `-for${pid}`;

/** Every Pi that this process starts inherits its id. A subagent passes on the id that it was given. */
export function identifyToSubagents(): void {
	process.env.PI_CODEX_PARENT_PID ??= String(process.pid);
}

/** What the ids of this process's records end with. It is empty unless another Pi started it. */
export function recordIdSuffix(): string {
	const parent = Number(process.env.PI_CODEX_PARENT_PID);
	return Number.isInteger(parent) && parent !== process.pid ? suffixFor(parent) : "";
}

export function isFromOurSubagent(recordId: string): boolean {
	return recordId.endsWith(suffixFor(process.pid));
}
