/** Turns saved bindings back into globals, and tells the model what did not come back as it was. */
import { errorMessage } from "../../src/common/errors.ts";
import type { LoadedBinding } from "../../src/notebook/binding-store.ts";
import { listNames } from "../../src/notebook/protocol.ts";
import type { Bindings } from "./bindings.ts";
import type { ValueCodec } from "./values.ts";

/** Resolves to the names that it could restore. */
export async function restoreBindings(
	saved: Map<string, LoadedBinding>,
	bindings: Bindings,
	values: ValueCodec,
	report: (note: string) => void,
): Promise<Set<string>> {
	const restored = new Set<string>();
	const failures = new Map<string, string>();
	const withPlainObjects: string[] = [];

	async function restoreOne(name: string, { entry, bytes }: LoadedBinding, acceptPlain: boolean): Promise<void> {
		const { alias = "" } = entry;
		const isSameObject = restored.has(alias) && saved.get(alias)?.entry.blob === entry.blob;
		const { value, madePlain = [] } = isSameObject
			? { value: bindings.get(alias) }
			: await values.restore(entry, bytes, acceptPlain);
		bindings.set(name, value);
		restored.add(name);
		failures.delete(name);
		if (madePlain.length > 0) withPlainObjects.push(`${name} (${madePlain.join(", ")})`);
	}

	const aliasesLast = [...saved].sort(([, a], [, b]) => Number(!!a.entry.alias) - Number(!!b.entry.alias));
	// Classes must precede their instances and subclasses, so it goes round until nothing more succeeds. Only then is a
	// class known to be missing, as when a project's value holds instances of a class that another session declared.
	for (const acceptPlain of [false, true]) {
		for (let count = -1; count < restored.size; ) {
			count = restored.size;
			for (const [name, binding] of aliasesLast.filter(([key]) => !restored.has(key)))
				await restoreOne(name, binding, acceptPlain).catch((error) =>
					failures.set(name, `${name} (${errorMessage(error)})`),
				);
		}
	}

	const closures = [...restored].filter((name) => saved.get(name)?.entry.closure);
	if (failures.size > 0) report(`Lost: ${listNames([...failures.values()])}`);
	if (withPlainObjects.length > 0)
		report(`Restored with plain objects in place of instances: ${listNames(withPlainObjects)}`);
	if (closures.length > 0) report(`Restored without the local variables that they may use: ${listNames(closures)}`);
	return restored;
}
