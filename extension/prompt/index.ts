/** Our part of the system prompt. Project context, skills and other extensions' sections always stay. */
import { formatSkillsForPrompt, type NormalizedBuildSystemPromptOptions } from "@earendil-works/pi-coding-agent";
import { ANSWER_STYLE, bullets, PREAMBLE } from "../../src/prompt/text.ts";
import type { HostInternals } from "../host/create.ts";
import type { Host } from "../host/host.ts";
import { type LateSection, writeSectionLate } from "../pi-compat/late-sections.ts";

type Options = NormalizedBuildSystemPromptOptions;

export function registerPrompt(host: HostInternals): void {
	let lateSection: LateSection | undefined;
	host.pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
		const profile = host.profile();
		lateSection = undefined;
		if (profile.adapter === "off") return;
		const lines = host.guidance.flatMap((guidance) => guidance(profile, ctx));
		if (profile.adapter === "full") keepSkills(options);
		if (profile.adapter === "full" && !options.customPrompt) {
			const shorter = host.settings().prompt.heavySystemPromptOverwrite;
			lateSection = shorter ? dropPiInstructions(options) : listTools(host, options);
			if (shorter) lines.push(ANSWER_STYLE);
		}
		options.sections.codex = bullets(lines);
	});
	host.pi.on("agent_start", () => {
		if (lateSection?.missedLateChanges())
			host.warnOnce("On this Pi, the prompt lacks the tool guidelines of extensions that load after pi-codex.");
		lateSection = undefined;
	});
}

/** Pi lists skills only beside its own `read` or `bash`. */
function keepSkills({ skills, sections }: Options): void {
	sections.skills ??= formatSkillsForPrompt(skills, "bash").trim().replace("Use bash to", "Use exec_command to");
}

/**
 * Pi lists only tools with a snippet, and would say that there are none. Ours go by name, as their declarations say the
 * rest. The list is sorted, because Pi's order depends on how a session came about, and a changed prompt costs the cache.
 */
function listTools(host: Host, options: Options): LateSection {
	const ours = host.offeredTools().map((offer) => offer.name);
	function line(name: string): string {
		const snippet = options.toolSnippets[name];
		return snippet ? `${name}: ${snippet}` : ours.includes(name) ? name : "";
	}
	return writeSectionLate(options.sections, "tools", () =>
		options.customPrompt ? "" : bullets(declared(options).map(line)),
	);
}

/** A custom prompt replaces Pi's tool list, rules and documentation index, and with them what extensions added there. */
function dropPiInstructions(options: Options): LateSection {
	options.customPrompt = PREAMBLE;
	return writeSectionLate(options.sections, "rules", () =>
		bullets([...declared(options).flatMap((name) => options.toolGuidelines[name] ?? []), ...options.promptGuidelines]),
	);
}

function declared({ selectedTools, hiddenTools }: Options): string[] {
	return selectedTools.filter((name) => !hiddenTools?.includes(name)).toSorted();
}
