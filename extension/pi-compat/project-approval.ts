/**
 * Tells a real yes to a folder from the trust that Pi gives without asking.
 *
 * Assumes: Pi asks, or follows an earlier answer, exactly when its exported `hasTrustRequiringProjectResources` holds;
 * and under Pi's own command, `process.argv` holds its arguments, with `--approve` as `parseArgs` reads them.
 *
 * If that fails: the folder counts as not approved, so its files may only narrow until the user answers our question.
 */
import { type ExtensionContext, hasTrustRequiringProjectResources, parseArgs } from "@earendil-works/pi-coding-agent";

/** By folder. Pi decides once in a process, so a file that appears later, even before a `/reload`, is no sign of a yes. */
const decided = new Map<string, boolean>();

export function userApprovedProject(ctx: ExtensionContext): boolean {
	if (!decided.has(ctx.cwd)) decided.set(ctx.cwd, readApproval(ctx));
	return decided.get(ctx.cwd) === true;
}

function readApproval(ctx: ExtensionContext): boolean {
	try {
		// In a program that embeds Pi, `-a` is that program's flag.
		const approveFlag = /^pi(-rpc)?$/.test(process.title) && parseArgs(process.argv.slice(2)).projectTrustOverride;
		return ctx.isProjectTrusted() && (approveFlag === true || hasTrustRequiringProjectResources(ctx.cwd));
	} catch {
		return false;
	}
}
