/** The packages that pi-codex replaces. Their tools have the same names as ours. */
import type { PiExtension } from "./extensions.ts";
import { editPiList, type ListEdit } from "./pi-settings.ts";
import { updateRecord } from "./record.ts";

/** Under any npm scope, because forks keep the name. */
const REPLACED = [
	"pi-codex-conversion",
	"pi-codex-conversion-lite",
	"pi-codex-minimal-tools",
	"pi-codex-core",
	// Since pi-codex-core 3, this package has its `apply_patch`.
	"pi-codex-tools",
	"piclaw-addon-codex-conversion",
];

export const isReplaced = ({ name }: PiExtension) => REPLACED.includes(name.replace(/^.*\//, ""));

export function undoEdit(agentDir: string, { list, before, after }: ListEdit): Promise<boolean> {
	return editPiList(agentDir, { list, before: after, after: before });
}

/**
 * Switches global extensions off in Pi's settings and runs `install`. Their files stay. Pi does not start with
 * both them and pi-codex, so they are switched off first, and back on if `install` throws.
 */
export async function withReplacedSwitchedOff<T>(
	agentDir: string,
	replaced: PiExtension[],
	install: () => Promise<T>,
): Promise<T> {
	const edits = replaced.flatMap(({ name, disable }) => disable.map((edit) => ({ ...edit, name })));
	if (edits.length === 0) return install();
	// The record is written first, so that uninstall can undo the edits even if setup is killed midway.
	await updateRecord(agentDir, ({ disabled }) => ({ disabled: [...disabled, ...edits] }));
	const made: ListEdit[] = [];
	try {
		for (const edit of edits) if (await editPiList(agentDir, edit)) made.unshift(edit);
		return await install();
	} catch (error) {
		for (const edit of made) await undoEdit(agentDir, edit);
		await updateRecord(agentDir, ({ disabled }) => ({ disabled: disabled.slice(0, -edits.length) }));
		throw error;
	}
}
