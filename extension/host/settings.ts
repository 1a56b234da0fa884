/** The settings and profiles in force, and when changes to their files take effect. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type LoadedSettings, loadSettings, type SettingsLocation } from "../../src/config/load.ts";
import type { SettingValues } from "../../src/config/schema.ts";
import { loadProfileTable, type ProfileTable } from "../../src/profiles/table.ts";
import { userApprovedProject } from "../pi-compat/project-approval.ts";

export type Configuration = LoadedSettings & { table: ProfileTable };

export interface SettingsStore {
	current(): Configuration;
	place(ctx: ExtensionContext): SettingsLocation;
	/** Reads the files again. During a run this can differ from `current`, since changes wait for the run to settle. */
	read(ctx?: ExtensionContext): Configuration;
	/** Puts the files in force: now when idle, else once the run settles. */
	reload(ctx: ExtensionContext): void;
	save(changes: SettingValues, ctx: ExtensionContext): Promise<void>;
}

export function createSettingsStore(
	pi: ExtensionAPI,
	agentDir: string,
	applied: (ctx: ExtensionContext) => void,
): SettingsStore {
	const place = (ctx?: ExtensionContext): SettingsLocation =>
		ctx?.isProjectTrusted()
			? { agentDir, trustedProject: ctx.cwd, approvedInPi: userApprovedProject(ctx) }
			: { agentDir };
	function read(ctx?: ExtensionContext): Configuration {
		const loaded = loadSettings(place(ctx));
		return { ...loaded, table: loadProfileTable(agentDir, loaded) };
	}

	let current = read();
	let waiting = false;
	function apply(ctx: ExtensionContext): void {
		waiting = false;
		current = read(ctx);
		applied(ctx);
	}
	function reload(ctx: ExtensionContext): void {
		if (ctx.isIdle()) apply(ctx);
		else waiting = true;
	}
	pi.on("session_start", (_event, ctx) => apply(ctx));
	const catchUp = (_event: unknown, ctx: ExtensionContext) => void (waiting && apply(ctx));
	pi.on("agent_settled", catchUp);
	// A change can also wait on a manual compaction, after which Pi sends no `agent_settled`.
	pi.on("before_agent_start", catchUp);

	return {
		current: () => current,
		place,
		read,
		reload,
		async save(changes, ctx) {
			const { saveToScope } = await import("../../src/config/edit.ts");
			await saveToScope(changes, read(ctx).scope, agentDir, ctx.cwd);
			reload(ctx);
		},
	};
}
