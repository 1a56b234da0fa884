/** Swaps Pi's file and shell tools for ours, and puts back exactly what was there. Other tools are never touched. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../../src/common/values.ts";
import type { Profile } from "../../src/profiles/profile.ts";

/** Pi restores our tools when a session resumes, so the session must also say what they stood in for. */
const DISPLACED_ENTRY = "pi-codex-displaced-tools";
const PI_DEFAULT_TOOLS = ["read", "bash", "edit", "write"];

function replacedBy(profile: Profile): string[] {
	if (profile.adapter !== "full") return [];
	return ["read", "bash", "powershell", ...(profile.tools.applyPatch ? ["edit", "write"] : [])];
}

function recordedDisplaced(ctx: ExtensionContext): string[] {
	const entry = ctx.sessionManager
		.getBranch()
		.findLast((at) => at.type === "custom" && at.customType === DISPLACED_ENTRY);
	return entry?.type === "custom" && isRecord(entry.data) && Array.isArray(entry.data.tools)
		? entry.data.tools
		: PI_DEFAULT_TOOLS;
}

/** Makes `wanted` the active ones among `ours`. */
export function switchTools(
	pi: ExtensionAPI,
	ctx: ExtensionContext,
	profile: Profile,
	ours: string[],
	wanted: string[],
): void {
	const active = pi.getActiveTools();
	const recorded = recordedDisplaced(ctx);
	const adapted = ours.includes("exec_command") && active.includes("exec_command");
	const native = [...new Set([...(adapted ? recorded : []), ...active])].filter((name) => !ours.includes(name));

	const replaced = replacedBy(profile);
	const displaced = native.filter((name) => replaced.includes(name));
	if (replaced.length > 0 && displaced.join() !== recorded.join())
		pi.appendEntry(DISPLACED_ENTRY, { protocol: 1, tools: displaced });

	const next = [...wanted, ...native.filter((name) => !replaced.includes(name))];
	if (next.toSorted().join() !== active.toSorted().join()) pi.setActiveTools(next);
}
