/** The packages that pi-codex replaces. Their tools have the same names as ours. */
import type { PiExtension } from "./extensions.ts";
import { editPiList } from "./pi-settings.ts";
import { addToRecord } from "./record.ts";

const REPLACED = /(^|\/)(pi-codex-(conversion(-lite)?|minimal-tools|core)|piclaw-addon-codex-conversion)$/;

export const isReplaced = ({ name }: PiExtension) => REPLACED.test(name);

/** Switches a global extension off in Pi's settings. Its files stay. */
export async function disableExtension({ name, baseDir, disable }: PiExtension): Promise<void> {
	await addToRecord(baseDir, { disabled: disable.map((edit) => ({ ...edit, name })) });
	for (const edit of disable) await editPiList(baseDir, edit);
}
