/** What `/codex` does with its words: open a tab, run a feature's subcommand, or answer in text. */
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { UserError } from "../../src/common/errors.ts";
import { displayValue, parseValue, visibleKeys } from "../../src/config/edit.ts";
import type { Tab } from "../../src/config/fields.ts";
import { findKey, keyHint, listedValues, nearest, suggestion } from "../../src/config/hints.ts";
import { settingValue } from "../../src/config/load.ts";
import { SCHEMA, SETTING_KEYS } from "../../src/config/schema.ts";
import type { HostInternals } from "../host/create.ts";
import type { Subcommand } from "../host/host.ts";
import { allowProject } from "./consent.ts";
import { editFile, pathInUse, switchScope } from "./files.ts";
import { openScreen } from "./screen.ts";
import { aboutLines, holdsSettings, SCOPE_LABELS, TABS, TITLES } from "./tabs.ts";

export async function run(host: HostInternals, line: string, ctx: ExtensionCommandContext): Promise<void> {
	const [first, ...words] = line.split(/\s+/).filter(Boolean);
	const name = first?.toLowerCase();
	const tab = TABS.find((candidate) => candidate === (name ?? "general"));
	if (tab && words.length === 0 && ctx.mode === "tui") return openScreen(host, tab, ctx);

	const commands = allCommands(host);
	const names = commands.map((command) => command.name);
	const usage = `Use /codex with one of: ${names.join(", ")}.`;
	if (!name)
		return host.tell(
			[...TABS.filter(holdsSettings).map((each) => tabText(host, each, ctx)), scopeText(host, ctx), usage].join("\n\n"),
		);
	const command = commands.find((candidate) => candidate.name === name);
	if (!command) throw new UserError(`/codex has no "${first}".${suggestion(nearest(name, names))}`, usage);
	await command.run(words, ctx);
}

export function complete(host: HostInternals, prefix: string): AutocompleteItem[] | null {
	const done = prefix.trimStart().split(/\s+/);
	const typed = done.pop()?.toLowerCase() ?? "";
	const items = candidates(allCommands(host), done)
		.filter(({ label }) => label.toLowerCase().startsWith(typed))
		.map((item) => ({ ...item, value: [...done, item.label].join(" ") }));
	// A finished word needs no list, and one would swallow the Enter that sends it.
	return items.length === 0 || items.some(({ label }) => label.toLowerCase() === typed) ? null : items;
}

function candidates(commands: Subcommand[], [name, key, ...rest]: string[]): { label: string; description?: string }[] {
	if (!name) return commands.map(({ name: label, description }) => ({ label, description }));
	if (!key) return (commands.find((command) => command.name === name)?.actions ?? []).map((label) => ({ label }));
	const setting = name === "set" && rest.length === 0 && findKey(key);
	return setting ? listedValues(setting).map((label) => ({ label })) : [];
}

/** A feature's subcommand takes the place of the tab with its name. Without words it answers in text. */
function allCommands(host: HostInternals): Subcommand[] {
	const tabs = TABS.map((tab): Subcommand => {
		const feature = host.commands.find(({ name }) => name === tab);
		return {
			name: tab,
			description: tab === "about" ? "Versions and the active profile" : `${TITLES[tab]} settings`,
			...feature,
			async run(words, ctx) {
				if (feature && words.length > 0) return feature.run(words, ctx);
				if (tab === "about") host.tell(aboutLines(host).join("\n"));
				else if (holdsSettings(tab)) host.tell(tabText(host, tab, ctx));
				await feature?.run(words, ctx);
			},
		};
	});
	const own: Subcommand[] = [
		{
			name: "set",
			description: "Change one setting",
			actions: SETTING_KEYS,
			run: (words, ctx) => set(host, words, ctx),
		},
		{
			name: "scope",
			description: "Use the global settings or this project's",
			actions: Object.keys(SCOPE_LABELS),
			run: ([word], ctx) => scopeCommand(host, word?.toLowerCase(), ctx),
		},
		{
			name: "allow",
			description: "Allow what this project's files ask for",
			run: (_words, ctx) => allowProject(host, ctx),
		},
		{ name: "edit", description: "Edit the settings file", run: (_words, ctx) => editFile(host, ctx) },
	];
	return [...tabs, ...host.commands.filter(({ name }) => !(name in TITLES)), ...own];
}

async function set(host: HostInternals, words: string[], ctx: ExtensionCommandContext): Promise<void> {
	// A label has several words, and may begin with another label.
	const length = words.findLastIndex((_word, at) => findKey(words.slice(0, at + 1).join(" "))) + 1 || 1;
	const [word, rest] = [words.slice(0, length).join(" "), words.slice(length)];
	const key = findKey(word);
	if (!key)
		throw new UserError(
			`"${word}" is not a setting.${keyHint(word, rest.join(" "))}`,
			"Use /codex set <key> <value>. /codex lists the keys.",
		);
	const value = parseValue(key, rest.join(" "));
	if (SCHEMA[key].only === "project" && host.store.read(ctx).scope !== "project") {
		throw new UserError(`${key} is a project's own setting.`, "Run /codex scope project first.");
	}
	await host.saveSettings({ [key]: value }, ctx);
	const overridden = host.store.read(ctx).origins[key] === "environment";
	const when = overridden
		? " The environment overrides it in this process."
		: ctx.isIdle()
			? ""
			: " It applies when this run settles.";
	host.tell(`${SCHEMA[key].label}: ${displayValue(key, value)}.${when}`);
}

async function scopeCommand(
	host: HostInternals,
	word: string | undefined,
	ctx: ExtensionCommandContext,
): Promise<void> {
	if (word === undefined) host.tell(scopeText(host, ctx));
	else if (word === "global" || word === "project") await switchScope(host, word, ctx);
	else throw new UserError(`"${word}" is not a scope.`, "Use /codex scope global or /codex scope project.");
}

function scopeText(host: HostInternals, ctx: ExtensionCommandContext): string {
	return `Settings scope: ${SCOPE_LABELS[host.store.read(ctx).scope]} (${pathInUse(host, ctx)})`;
}

function tabText(host: HostInternals, tab: Tab, ctx: ExtensionCommandContext): string {
	const { settings, scope } = host.store.read(ctx);
	const rows = visibleKeys(tab, settings, scope).map(
		(key) => `  ${SCHEMA[key].label}: ${displayValue(key, settingValue(settings, key))} (${key})`,
	);
	return [TITLES[tab], ...rows].join("\n");
}
