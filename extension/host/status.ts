/** The footer status: the active profile's badge, then what the features report. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { inert } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import type { Profile } from "../../src/profiles/profile.ts";

function badge(profile: Profile, { openai }: Settings): string[] {
	if (profile.adapter === "off") return [];
	const standalone = profile.tools.applyPatch || profile.tools.viewImage;
	const names = {
		full: profile.family === "copilot" ? "Copilot tools" : "Codex tools",
		extras: standalone ? "Codex extras" : "Pi tools",
	};
	return [
		names[profile.adapter],
		profile.wire && `V: ${openai.verbosity}`,
		profile.mode !== "normal" && `${profile.mode} mode`,
		profile.fast && openai.fast && "fast",
	].filter((part) => typeof part === "string");
}

export function createStatusLine(settings: () => Settings, profile: () => Profile) {
	const parts = new Map<string, string | undefined>();

	function draw(ctx: ExtensionContext | undefined): void {
		if (ctx?.mode !== "tui") return;
		const { theme } = ctx.ui;
		const { ui } = settings();
		const [name, ...controls] = ui.statusLine ? badge(profile(), settings()) : [];
		const rest = [...controls, ...parts.values()].flatMap((part) => (part ? theme.fg("dim", inert(part)) : []));
		const separator = theme.fg("dim", ui.glyphStyle === "ascii" ? " | " : " • ");
		ctx.ui.setStatus("pi-codex", [...(name ? [theme.fg("accent", name)] : []), ...rest].join(separator) || undefined);
	}

	return {
		draw,
		set(part: string, text: string | undefined, ctx: ExtensionContext | undefined): void {
			parts.set(part, text);
			draw(ctx);
		},
	};
}
