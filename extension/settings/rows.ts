/** The rows of a settings tab, made from the schema. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { displayValue, nextValue, parseValue, typedValue, visibleKeys } from "../../src/config/edit.ts";
import type { Tab } from "../../src/config/fields.ts";
import { settingValue } from "../../src/config/load.ts";
import { SCHEMA } from "../../src/config/schema.ts";
import type { HostInternals } from "../host/create.ts";
import { editFile, pathInUse, switchScope } from "./files.ts";
import { SCOPE_LABELS } from "./tabs.ts";

export interface Row {
	label: string;
	value?: string;
	help: string;
	/** Set for a value that is typed: the text to start from. `run` then receives what was typed. */
	text?: string;
	/** Closes the screen before `run`, so that `run` can open a dialog. With `returns`, the screen opens again after it. */
	leaves?: boolean | "returns";
	run(text: string): Promise<void> | void;
}

export function settingRows(host: HostInternals, tab: Tab, ctx: ExtensionContext): Row[] {
	const { settings, scope, origins } = host.store.read(ctx);
	const rows = visibleKeys(tab, settings, scope).map((key): Row => {
		const { label, help, only } = SCHEMA[key];
		const value = settingValue(settings, key);
		const next = nextValue(key, value);
		const note =
			origins[key] === "environment"
				? " (from the environment)"
				: only === "global" && scope === "project"
					? " (global)"
					: "";
		return {
			label,
			help,
			value: displayValue(key, value) + note,
			text: next === undefined ? typedValue(key, value) : undefined,
			run: (text) => host.saveSettings({ [key]: next ?? parseValue(key, text) }, ctx),
		};
	});
	if (tab !== "general") return rows;
	return [
		{
			label: "Settings scope",
			value: SCOPE_LABELS[scope],
			help: "Which file every tab changes. A project's own file starts as a copy of the global settings.",
			leaves: "returns",
			run: () => switchScope(host, scope === "global" ? "project" : "global", ctx),
		},
		...rows,
		{ label: "Edit config", help: pathInUse(host, ctx), leaves: "returns", run: () => editFile(host, ctx) },
	];
}
