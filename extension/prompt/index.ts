/** Our part of the system prompt. Project context, skills and other extensions' sections always stay. */
import { formatSkillsForPrompt, type NormalizedBuildSystemPromptOptions } from "@earendil-works/pi-coding-agent";
import { bullets, PREAMBLE, WORKING_RULES } from "../../src/prompt/text.ts";
import type { HostInternals } from "../host/create.ts";
import type { Host } from "../host/host.ts";

type Options = NormalizedBuildSystemPromptOptions;

export function registerPrompt(host: HostInternals): void {
	host.pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
		const profile = host.profile();
		if (profile.adapter === "off") return;
		const lines = host.guidance.flatMap((guidance) => guidance(profile, ctx));
		if (profile.adapter === "full") keepSkills(options);
		if (profile.adapter === "full" && !options.customPrompt) {
			if (host.settings().prompt.heavySystemPromptOverwrite) {
				dropScaffold(options);
				lines.push(...WORKING_RULES);
			} else listTools(host, options);
		}
		options.sections.codex = bullets(lines);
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
function listTools(host: Host, options: Options): void {
	const ours = host.offeredTools().map((offer) => offer.name);
	function line(name: string): string {
		const snippet = options.toolSnippets[name];
		return snippet ? `${name}: ${snippet}` : ours.includes(name) ? name : "";
	}
	writeLast(options, "tools", () => (options.customPrompt ? "" : bullets(declared(options).map(line))));
}

/** A custom prompt replaces Pi's tool list, rules and documentation index, and with them what extensions added there. */
function dropScaffold(options: Options): void {
	options.customPrompt = PREAMBLE;
	writeLast(options, "rules", () =>
		bullets([...declared(options).flatMap((name) => options.toolGuidelines[name] ?? []), ...options.promptGuidelines]),
	);
}

function declared({ selectedTools, hiddenTools }: Options): string[] {
	return selectedTools.filter((name) => !hiddenTools?.includes(name)).toSorted();
}

/** Writes a section when Pi reads it, since extensions that run after us may still add to its parts or replace it. */
function writeLast({ sections }: Options, name: string, write: () => string): void {
	let replaced = sections[name];
	Object.defineProperty(sections, name, {
		enumerable: true,
		configurable: true,
		get: () => replaced ?? write(),
		set(text: string) {
			replaced = text;
		},
	});
}
