/** Profiles: named copies of a kernel's bindings, which any session can load. */
import { join } from "node:path";
import { type BindingRecord, BindingStore, type BindingToSave } from "./binding-store.ts";

/** A sandboxed kernel cannot write a profile, so it sends the bindings to Pi's process in this form. */
export type ExportedBinding = { name: string; entry: BindingRecord; base64?: string };

/** What the kernel's serializer calls a value's file: a hash and a length. */
const VALUE_FILE = /^[0-9a-f]+-\d+$/;

export function profileStore(profilesFolder: string, name: string, report: (note: string) => void): BindingStore {
	if (!/^[A-Za-z0-9._-]{1,64}$/.test(name))
		throw new Error("A profile's name has 1 to 64 letters, digits, dots, dashes or underscores.");
	// The suffix keeps `.` and `..` inside the folder.
	return new BindingStore(join(profilesFolder, `${name}.profile`), report);
}

export function exportBinding([name, { entry, bytes }]: [string, BindingToSave]): ExportedBinding {
	const data = bytes?.();
	return { name, entry, base64: data && Buffer.from(data).toString("base64") };
}

/** The model's code runs in the kernel, so a file name that it sends could lead out of the profile's folder. */
export function importBinding({ name, entry, base64 }: ExportedBinding): [string, BindingToSave] {
	if (entry.blob !== undefined && !VALUE_FILE.test(entry.blob)) throw new Error("The kernel sent a damaged binding.");
	return [name, { entry, bytes: () => (typeof base64 === "string" ? Buffer.from(base64, "base64") : undefined) }];
}
