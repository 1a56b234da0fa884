/** What `doctor --fix` and `helpers install` do about a missing or damaged build. */
import { dirname, join } from "node:path";
import { UserError } from "../../common/errors.ts";
import { commandState, installCommand } from "../command.ts";
import { installHelper, ownBuildDir, removePreviousBuild } from "../installer.ts";
import { payload } from "../payload.ts";
import { isReplaced } from "../replaced.ts";
import { refreshShims } from "../shims.ts";
import { displayPath } from "../system.ts";
import { installUnlessPiBreaks } from "../trial.ts";
import { type Facts, RUN_SETUP } from "./check.ts";

/** Installs this binary's build in place of whatever is there. Resolves to whether anything changed. */
export async function reinstall({ place, agentDir, active, extensions, pi }: Facts): Promise<boolean> {
	const clash = !active() && extensions().find(isReplaced);
	if (clash) throw new UserError(`Not installed, because Pi cannot load pi-codex beside ${clash.name}.`, RUN_SETUP);
	const changed = await installUnlessPiBreaks(place, await pi());
	refreshShims(agentDir);
	// The command may start the build that is about to be removed.
	const dir = ownBuildDir(agentDir);
	if ((await commandState(agentDir, dir)) === "outdated") await installCommand(agentDir, dir);
	await removePreviousBuild(agentDir);
	return changed;
}

/** Gives the extension that Pi loads its helper. Resolves to whether anything changed. */
export async function repairHelper(facts: Facts): Promise<boolean> {
	const build = facts.active();
	if (!build || build.info.route === "setup") return reinstall(facts);
	if (build.info.id === payload().info.id) return installHelper(build.dir);
	throw new UserError(
		`Pi loads ${build.info.id} from ${displayPath(build.extension.root)}, and this helper is ${payload().info.id}.`,
		`Run: node ${join(dirname(build.dir), "bin", "pi-codex.js")} helpers install`,
	);
}
