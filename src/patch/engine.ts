/** Everything that loads with the first patch. */
import { withFileMutationQueue } from "@earendil-works/pi-coding-agent";
import { applyPatch, type PatchCheck, type Workspace } from "./apply.ts";
import { Journal } from "./journal.ts";

export type Engine = ReturnType<typeof createEngine>;

export function createEngine(agentDir: string) {
	const workspace: Workspace = { journal: new Journal(agentDir), queue: withFileMutationQueue };
	let previous: Promise<unknown> = Promise.resolve();
	return {
		workspace,
		/** Patches run in the order of their calls, so that one may build on the one before it. */
		apply(patch: string, cwd: string, signal: AbortSignal | undefined, checks?: readonly PatchCheck[]) {
			const applied = previous.then(() => applyPatch(patch, cwd, workspace, signal, checks));
			previous = applied.catch(() => {});
			return applied;
		},
	};
}
