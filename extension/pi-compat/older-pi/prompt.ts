/** An older Pi's system prompt has no sections, so our part goes at its end and everything else stays. */
import { formatSkillsForPrompt } from "@earendil-works/pi-coding-agent";
import { IMAGE_TOOL, SEARCH_TOOL } from "../../../src/hosted/declare.ts";
import { bullets } from "../../../src/prompt/text.ts";
import type { HostInternals } from "../../host/create.ts";

/** Piclaw's tool for switching on a tool that is registered and inactive. It takes the place of Pi's `tool_search`. */
const ACTIVATE_TOOL = "activate_tools";

export function appendGuidance(host: HostInternals): void {
	host.pi.on("before_agent_start", ({ systemPrompt, systemPromptOptions: { skills = [] } }, ctx) => {
		const profile = host.profile();
		if (profile.adapter === "off") return undefined;
		const active = host.pi.getActiveTools();
		const lines = host.guidance.flatMap((guidance) => guidance(profile, ctx));

		const { webSearch, imageGeneration } = profile.tools;
		const onDemand = [webSearch && SEARCH_TOOL, imageGeneration && IMAGE_TOOL].filter(Boolean);
		if (active.includes(ACTIVATE_TOOL) && onDemand.length > 0)
			lines.push(`${ACTIVATE_TOOL} can load ${onDemand.join(" and ")}.`);

		// Pi lists the skills only beside its own `read`.
		const lostSkills = active.includes("exec_command") && !systemPrompt.includes("<available_skills>");
		const skillList = lostSkills ? formatSkillsForPrompt(skills).replace("the read tool", "exec_command") : "";
		return { systemPrompt: [systemPrompt, skillList.trim(), bullets(lines)].filter(Boolean).join("\n\n") };
	});
}
