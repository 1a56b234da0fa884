import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { VERSION as PI_VERSION } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../src/common/errors.ts";
import { VERSION } from "../../src/common/version.ts";
import { TAB_TITLES } from "../../src/config/edit.ts";
import type { Tab } from "../../src/config/fields.ts";
import { describeProfile } from "../../src/profiles/describe.ts";
import type { Host } from "../host/host.ts";

export const TITLES = { ...TAB_TITLES, usage: "Usage", about: "About" };
export type ScreenTab = keyof typeof TITLES;
export const TABS = Object.keys(TITLES) as ScreenTab[];

export const SCOPE_LABELS = { global: "Global", project: "This project" };

export function holdsSettings(tab: ScreenTab): tab is Tab {
	return tab in TAB_TITLES;
}

export function aboutLines(host: Host): string[] {
	const shipped = (name: string) =>
		[host.buildDir, dirname(host.buildDir)].map((dir) => join(dir, name)).find(existsSync);
	const facts = { Helper: describeHelper(host), Manual: shipped("docs"), Changelog: shipped("CHANGELOG.md") };
	return [
		`pi-codex ${VERSION} on Pi ${PI_VERSION}, MIT licence`,
		...Object.entries(facts).flatMap(([name, value]) => (value ? `${name}: ${value}` : [])),
		"To report a fault, include the output of `pi-codex doctor`.",
		"",
		...describeProfile(host.profile(), host.settings()),
	];
}

function describeHelper(host: Host): string {
	try {
		return host.helperCommand()[0];
	} catch (error) {
		return errorMessage(error);
	}
}
