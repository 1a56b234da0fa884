/** Our part of the system prompt. Project context, skills and other extensions' sections always stay. */
import { formatSkillsForPrompt, type NormalizedBuildSystemPromptOptions } from "@earendil-works/pi-coding-agent";
import { bullets, PREAMBLE, WORKING_RULES } from "../../src/prompt/text.ts";
import type { HostInternals } from "../host/create.ts";
import type { Host } from "../host/host.ts";

export function registerPrompt(host: HostInternals): void {
	host.pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
		const profile = host.profile();
		if (profile.adapter === "off") return;
		const lines = host.guidance.flatMap((guidance) => guidance(profile, ctx));
		if (profile.adapter === "full") {
			keepSkills(options);
			if (host.settings().prompt.heavySystemPromptOverwrite && !options.customPrompt) {
				dropScaffold(options);
				lines.push(...WORKING_RULES);
			} else listTools(host, options);
		}
		options.sections.codex = bullets(lines);
	});
}

/** Without snippets, Pi's list would tell the model that it has no tools. A description's first sentence serves. */
function listTools(host: Host, { toolSnippets }: NormalizedBuildSystemPromptOptions): void {
	const ours = host.offeredTools().map((offer) => offer.name);
	for (const { name, description } of host.pi.getAllTools()) {
		if (ours.includes(name)) toolSnippets[name] ??= description.replace(/[.:;]\s[\s\S]*/, "");
	}
}

/** Pi lists skills only beside its own `read` or `bash`. */
function keepSkills({ skills, sections }: NormalizedBuildSystemPromptOptions): void {
	sections.skills ??= formatSkillsForPrompt(skills, "bash").trim().replace("Use bash to", "Use exec_command to");
}

/** A custom prompt replaces Pi's tool list, rules and documentation index, and with them what extensions added there. */
function dropScaffold(options: NormalizedBuildSystemPromptOptions): void {
	options.customPrompt = PREAMBLE;
	let explicit = options.sections.rules;
	// A getter, because extensions that run after us may still add guidelines.
	Object.defineProperty(options.sections, "rules", {
		enumerable: true,
		configurable: true,
		get() {
			const declared = options.selectedTools.filter((name) => !options.hiddenTools?.includes(name));
			return (
				explicit ??
				bullets([...declared.flatMap((name) => options.toolGuidelines[name] ?? []), ...options.promptGuidelines])
			);
		},
		set(text: string) {
			explicit = text;
		},
	});
}
