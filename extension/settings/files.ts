/** The two actions on a settings file as a whole: choosing which one is used, and editing it as text. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { readSmallText, withFileLock, writeAtomic } from "../../src/common/files.ts";
import { recordAnswer } from "../../src/config/consent.ts";
import { parseEntries } from "../../src/config/document.ts";
import { endProjectScope, refuseForeignLink, startProjectScope } from "../../src/config/edit.ts";
import { globalSettingsPath, projectSettingsPath, type Scope } from "../../src/config/load.ts";
import type { HostInternals } from "../host/create.ts";

export function pathInUse(host: HostInternals, ctx: ExtensionContext): string {
	return host.store.read(ctx).scope === "project" ? projectSettingsPath(ctx.cwd) : globalSettingsPath(host.agentDir);
}

export async function switchScope(host: HostInternals, scope: Scope, ctx: ExtensionContext): Promise<void> {
	if (host.store.read(ctx).scope === scope) return host.tell(`Settings already come from ${pathInUse(host, ctx)}.`);
	if (scope === "project") {
		if (!ctx.isProjectTrusted())
			throw new UserError("Pi does not trust this folder, so it cannot have settings.", "Run /trust first.");
		await startProjectScope({ agentDir: host.agentDir, trustedProject: ctx.cwd });
		host.tell(`This project's settings are now in ${projectSettingsPath(ctx.cwd)}.`);
	} else {
		const question = "This project's own settings stop applying. Their file is kept as a backup.";
		if (ctx.hasUI && !(await ctx.ui.confirm("Go back to the global settings?", question))) return;
		host.tell(`Using the global settings. The project's were kept in ${await endProjectScope(ctx.cwd)}.`);
	}
	host.store.reload(ctx);
}

/** Opens the file in Pi's editor. Text that cannot be saved comes back in the editor with the reason. */
export async function editFile(host: HostInternals, ctx: ExtensionContext): Promise<void> {
	const path = pathInUse(host, ctx);
	if (path === projectSettingsPath(ctx.cwd)) refuseForeignLink(ctx.cwd);
	if (!ctx.hasUI) return host.tell(`The settings are in ${path}.`);
	let seen = readSmallText(path);
	let draft = await ctx.ui.editor(path, seen ?? "{\n}\n");
	while (draft !== undefined) {
		const text = draft.endsWith("\n") ? draft : `${draft}\n`;
		try {
			parseEntries(text);
			await withFileLock(path, () => {
				const before = seen;
				seen = readSmallText(path);
				if (seen !== before) throw new Error("the file changed meanwhile. Submit again to replace it");
				writeAtomic(path, text);
			});
			// The user has had the whole text in front of them.
			const settingRequests = host.store.read(ctx).withheld.filter(({ isFile }) => !isFile);
			await recordAnswer(
				host.agentDir,
				ctx.cwd,
				settingRequests.map(({ id }) => id),
				true,
			);
			return host.store.reload(ctx);
		} catch (error) {
			draft = await ctx.ui.editor(`Not saved: ${errorMessage(error)}`, draft);
		}
	}
}
