/** The footer status: which tools are active, then what the features report. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import { inert } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import type { Profile } from "../../src/profiles/profile.ts";

/** In the order that the footer shows them. A narrow terminal cuts off the last ones. */
const PARTS = ["sandbox", "limits", "reserve", "voice", "cache"] as const;
export type StatusPart = (typeof PARTS)[number];
export type StatusTone = "dim" | "warning" | "error";

interface Item {
	text: string | false | undefined;
	tone?: StatusTone | "accent";
}

function toolsName({ adapter, family, tools }: Profile): string {
	if (adapter === "full") return family === "copilot" ? "Copilot tools" : "Codex tools";
	return tools.applyPatch || tools.viewImage ? "Codex extras" : "Pi tools";
}

/** As wide as the separator between two items. */
const SEPARATOR_WIDTH = 3;

function fitsTerminal(items: Item[]): boolean {
	const texts = items.flatMap(({ text }) => text || []);
	return visibleWidth(texts.join(" ".repeat(SEPARATOR_WIDTH))) <= (process.stdout.columns || Infinity);
}

/**
 * What the features report, with the profile's own items around it. In a narrow terminal those give way, since a
 * limit's reset time or the sandbox matters more: first the verbosity, then the name of the tools, the mode and `fast`.
 */
function footerItems(reported: Item[], profile: Profile, { ui, openai }: Settings): Item[] {
	if (!ui.statusLine || profile.adapter === "off") return reported;
	const tools: Item = { text: toolsName(profile), tone: "accent" };
	const mode: Item = { text: profile.mode !== "normal" && `${profile.mode} mode` };
	const verbosity: Item = { text: profile.verbosity && `${openai.verbosity} verbosity` };
	const fast: Item = { text: profile.fast?.wanted && "fast" };
	let items: Item[] = [tools, mode, fast, ...reported, verbosity];
	for (const dispensable of [verbosity, tools, mode, fast]) {
		if (!fitsTerminal(items)) items = items.filter((item) => item !== dispensable);
	}
	return items;
}

export function createStatusLine(settings: () => Settings, profile: () => Profile) {
	const parts = new Map<StatusPart, Item>();

	function draw(ctx: ExtensionContext | undefined): void {
		if (ctx?.mode !== "tui") return;
		const { theme } = ctx.ui;
		const reported = PARTS.flatMap((part) => parts.get(part) ?? []);
		const shown = footerItems(reported, profile(), settings()).flatMap(({ text, tone = "dim" }) =>
			text ? theme.fg(tone, inert(text)) : [],
		);
		const separator = theme.fg("dim", settings().ui.glyphStyle === "ascii" ? " | " : " • ");
		ctx.ui.setStatus("pi-codex", shown.join(separator) || undefined);
	}

	return {
		draw,
		set(part: StatusPart, text: string | undefined, tone: StatusTone, ctx: ExtensionContext | undefined): void {
			parts.set(part, { text, tone });
			draw(ctx);
		},
	};
}
