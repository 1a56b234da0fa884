/** The offer to put files back after a move in the session tree or a fork. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { inert } from "../../src/common/text.ts";
import { namerFor } from "../../src/patch/describe.ts";
import { previewUndo } from "../../src/patch/undo.ts";
import { listNames } from "../../src/rewind/entries.ts";
import { caveats, fileList, MAX_NAMED_FILES, reverse, tellModel } from "./report.ts";
import type { Rewind } from "./service.ts";

/** `position` is the index of the first session entry that lies after the chosen point. */
export async function offerRestore(rewind: Rewind, position: number, ctx: ExtensionContext): Promise<void> {
	const changes = (await rewind.history(ctx)).since(position);
	const preview = previewUndo(changes.steps, ctx.cwd);
	const { files, conflicts } = preview;
	const inConflict = conflicts.map(({ path }) => namerFor(ctx.cwd)(path));
	const body = inert([...fileList(files), ...caveats(changes, preview)].join("\n"));
	const accepted =
		files.length > 0 && ctx.hasUI && (await ctx.ui.confirm("Put the files back as they were there?", body));

	let differing = [...files.flatMap(({ from, path }) => (from ? [from, path] : path)), ...inConflict];
	try {
		if (!accepted) return;
		const { report, rescuedTo } = await reverse(rewind, "undo", changes, conflicts, ctx);
		differing = inConflict;
		tellModel(rewind, ctx, {
			title: "Files put back",
			shown: `${report}. /codex redo reverses this.`,
			rescuedTo,
			content: `The user put these files back as they were at this point of the conversation: ${report}.`,
		});
	} finally {
		const names = listNames(differing, MAX_NAMED_FILES);
		if (names) {
			tellModel(rewind, ctx, {
				title: "Files left as they are",
				shown: names,
				content: `The user moved to another point of the conversation. These files have changed since that point: ${names}. Read them again before you rely on them or edit them.`,
			});
		}
	}
}
