/**
 * Swaps Pi's file and shell tools for ours, and puts back exactly what was there. Other tools are never touched.
 * Ours only take the place of Pi's, so a selection that cannot run commands or change files never gains that through us.
 */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../../src/common/values.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import { hasToolAllowlist } from "../pi-compat/tool-allowlist.ts";
import { lastEntry } from "./entries.ts";

/** Pi restores our tools when a session resumes, so the session must also say which of Pi's they replaced. */
const SWAP_ENTRY = "pi-codex-displaced-tools";

interface Swap {
	/** Pi's tools that ours took the place of. */
	tools: string[];
	/** Our tools that the user selected by name. */
	named: string[];
}

/** What a session of one of the replaced packages is taken to have had. */
const PI_DEFAULTS: Swap = { tools: ["read", "bash", "edit", "write"], named: [] };
const SHELLS = ["bash", "powershell"];
const WRITERS = ["edit", "write"];

export interface Loadout {
	/** Why Pi's tools must stay although `profile` would replace them. */
	reasonToKeepPiTools(ctx: ExtensionContext, profile: Profile, autoEnable: boolean): string | undefined;
	/** Makes `wanted` the active ones among ours. */
	apply(ctx: ExtensionContext, profile: Profile, wanted: string[]): void;
	/** Whether something else has changed the active tools since `apply`. */
	changedByOthers(): boolean;
	/** Takes the active tools as a restored selection, not as a change to ours. */
	reset(): void;
}

export function createLoadout(pi: ExtensionAPI, offered: () => string[]): Loadout {
	let swap: Swap | undefined;
	/** Which of our tools the last `apply` asked for, and every tool that was active after it. */
	let lastApplied = { wanted: [] as string[], active: "" };
	const registered = () => pi.getAllTools().map((tool) => tool.name);

	/** The tools as they would be without us, and those of ours that were asked for by name. */
	function selection(ctx: ExtensionContext): { otherTools: string[]; named: string[] } {
		const [active, known, ours] = [pi.getActiveTools(), registered(), offered()];
		swap ??= swapAtStart(ctx, common(active, ours), hasToolAllowlist(known, ours));
		const otherTools = without(active, ours);
		const swapped = common(active, ours).includes("exec_command") && !isNewSelection(active);
		const displaced = swapped ? common((recordedSwap(ctx) ?? swap).tools, known) : [];
		return { otherTools: [...new Set([...displaced, ...otherTools])], named: swap.named };
	}

	/**
	 * Whoever has put Pi's shell back has made a new selection in Pi's terms, as plan modes and presets do. The exception
	 * is a shell that was added to all that we had made active, and nothing else was: that restricts nothing.
	 */
	function isNewSelection(active: string[]): boolean {
		const besidesShells = without(active, SHELLS);
		return besidesShells.length < active.length && besidesShells.join() !== lastApplied.active;
	}

	/** True if `defaultTools` has bash but no edit or write. Such a user edits by shell, so apply_patch adds no right. */
	function writesByShell(): boolean {
		const { defaultTools } = pi.getSettings();
		const lacksWriters = defaultTools?.includes("bash") === true && common(defaultTools, WRITERS).length === 0;
		return lacksWriters && without(WRITERS, registered()).length === 0;
	}

	return {
		reasonToKeepPiTools(ctx, profile, autoEnable) {
			const missing = without(essentials(profile), common(offered(), registered()));
			if (missing.length > 0) return `The tool selection leaves out ${missing.join(", ")}`;
			const { otherTools, named } = selection(ctx);
			const allows = (ours: string, piTools: string[]) =>
				named.includes(ours) || common(otherTools, piTools).length > 0;
			if (!autoEnable && !named.includes("exec_command")) return "pi-codex-minimal-tools' autoEnable is off";
			if (!allows("exec_command", SHELLS)) return "The tool selection leaves out bash";
			if (profile.tools.applyPatch && !allows("apply_patch", WRITERS) && !writesByShell())
				return "The tool selection leaves out edit and write";
			return undefined;
		},

		apply(ctx, profile, wanted) {
			const { otherTools, named } = selection(ctx);
			const replaced = replacedBy(profile);
			if (replaced.length > 0) {
				swap = { tools: common(otherTools, replaced), named };
				if (JSON.stringify(swap) !== JSON.stringify(recordedSwap(ctx)))
					pi.appendEntry(SWAP_ENTRY, { protocol: 1, ...swap });
			}
			const active = pi.getActiveTools();
			// One of ours that another extension has switched off stays off.
			const withheld = active.includes("exec_command") ? without(lastApplied.wanted, active) : [];
			const next = [...without(wanted, withheld), ...without(otherTools, replaced)];
			if (next.toSorted().join() !== active.toSorted().join()) pi.setActiveTools(next);
			lastApplied = { wanted, active: pi.getActiveTools().join() };
		},

		changedByOthers: () => pi.getActiveTools().join() !== lastApplied.active,

		reset() {
			lastApplied = { wanted: [], active: "" };
		},
	};
}

/** The tools of ours without which the model could not work, so that Pi's must stay if one is missing. */
function essentials({ mode, tools }: Profile): string[] {
	return [
		"exec_command",
		"write_stdin",
		...(tools.applyPatch ? ["apply_patch"] : []),
		...(mode === "normal" ? [] : ["exec"]),
	];
}

function replacedBy({ adapter, tools }: Profile): string[] {
	return adapter === "full" ? ["read", ...SHELLS, ...(tools.applyPatch ? WRITERS : [])] : [];
}

/** Tools of ours that are active before we have done anything were either named by the user or restored by Pi. */
function swapAtStart(ctx: ExtensionContext, active: string[], allowlist: boolean): Swap {
	const resumed = () => ctx.sessionManager.getBranch().some((entry) => entry.type === "message");
	const earlier = recordedSwap(ctx) ?? (resumed() ? PI_DEFAULTS : undefined);
	return { tools: earlier?.tools ?? [], named: earlier && !allowlist ? common(active, earlier.named) : active };
}

function recordedSwap(ctx: ExtensionContext): Swap | undefined {
	const entry = lastEntry(ctx.sessionManager.getBranch(), SWAP_ENTRY);
	if (!isRecord(entry?.data)) return undefined;
	const { tools, named } = entry.data;
	return Array.isArray(tools) && Array.isArray(named) ? { tools, named } : undefined;
}

const common = (names: string[], others: string[]) => names.filter((name) => others.includes(name));
const without = (names: string[], others: string[]) => names.filter((name) => !others.includes(name));
