/**
 * What a check is given, and what it reports. `../doctor.ts` lists the checks in order.
 *
 *   installation.ts   Pi, and what setup installs
 *   repairs.ts        reinstalls what those checks find damaged
 *   environment.ts    the machine, the settings and the stored state
 *   self-test.ts      a scripted conversation with the user's own Pi
 *   guards.ts         other extensions' permission hooks
 *   sandbox.ts        whether the sandbox blocks a write
 */
import { lazy } from "../../common/values.ts";
import { loadSettings, type SettingsLocation } from "../../config/load.ts";
import { locateHelper } from "../../helper/locate.ts";
import type { HelperCommand } from "../../helper/start.ts";
import { loadProfileTable } from "../../profiles/table.ts";
import { findBuilds } from "../active.ts";
import { listExtensions } from "../extensions.ts";
import { ownBuildDir } from "../installer.ts";
import { findPi } from "../pi.ts";

export interface Finding {
	/** Only `fail` means that something is broken. */
	status: "ok" | "warn" | "fail";
	detail: string;
	/** What the user can do about it. */
	fix?: string;
	/** What `--fix` does. It touches only files of ours. */
	repair?: () => unknown;
}

export const ok = (detail: string): Finding => ({ status: "ok", detail });
export const warn = (detail: string, fix: string, repair?: Finding["repair"]): Finding => ({
	status: "warn",
	detail,
	fix,
	repair,
});
export const fail = (detail: string, fix: string, repair?: Finding["repair"]): Finding => ({
	status: "fail",
	detail,
	fix,
	repair,
});

export const RUN_SETUP = "Run `pi-codex setup`.";
export const RUN_FIX = "Run `pi-codex doctor --fix`.";

/** The state of the machine. Each part is looked up once, when a check first asks. */
export function gatherFacts(place: SettingsLocation) {
	const { agentDir } = place;
	const loaded = loadSettings(place);
	const table = loadProfileTable(agentDir, loaded);
	const extensions = lazy(() => listExtensions(place));
	/** The copy of pi-codex that Pi runs, if any. */
	const active = lazy(() => findBuilds(extensions())[0]);
	const helper = (): HelperCommand =>
		locateHelper({
			customDir: loaded.settings.tools.customRustBinariesDir,
			buildDir: active()?.dir ?? ownBuildDir(agentDir),
		});
	return { place, agentDir, loaded, table, extensions, active, helper, pi: lazy(() => findPi(agentDir)) };
}

export type Facts = ReturnType<typeof gatherFacts>;
