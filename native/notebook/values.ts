/** Turns a binding's value into bytes and back. Restoring a value never runs what made it. */
import { deserialize, serialize } from "bun:jsc";
import { isBuiltin } from "node:module";
import { isModuleNamespaceObject } from "node:util/types";
import { errorMessage } from "../../src/common/errors.ts";
import type { BindingRecord, BindingToSave } from "../../src/notebook/binding-store.ts";
import { compileScript } from "./evaluate.ts";
import { findInstances, type Instance, restoreInstance } from "./instances.ts";
import type { CellSyntax } from "./syntax.ts";

/** A binding that is ready to be saved. `size` is the length of its bytes. */
export type CapturedBinding = BindingToSave & { size: number };

const DOC_PROPERTIES = ["description", "usage"] as const;
const DOC_LENGTH = 500;

export const lost = (reason: string): CapturedBinding => ({ entry: { kind: "lost", reason }, size: 0 });
export const isObject = (value: unknown): value is object => Object(value) === value;
const sourceOf = (value: unknown) => Function.prototype.toString.call(value);

/** A value's own `description` and `usage`, read without running a getter. */
export function documentationOf(value: unknown): Pick<BindingRecord, (typeof DOC_PROPERTIES)[number]> {
	const own = DOC_PROPERTIES.map((key) => [key, isObject(value) && Object.getOwnPropertyDescriptor(value, key)?.value]);
	return Object.fromEntries(
		own.flatMap(([key, text]) => (typeof text === "string" ? [[key, text.slice(0, DOC_LENGTH)]] : [])),
	);
}

function packed(entry: BindingRecord, encode: () => Uint8Array): CapturedBinding {
	const bytes = encode();
	const blob = `${Bun.hash(bytes).toString(16)}-${bytes.length}`;
	return { entry: { ...entry, blob }, size: bytes.length, bytes: () => bytes };
}

export class ValueCodec {
	/** The source of each function that a cell defined, and whether it is a closure. Any other function is imported. */
	readonly #functions = new Map<string, boolean>();
	/** Built-in modules are imported again on restore, since that has no effects. */
	readonly #builtins = new Map<unknown, BindingRecord["from"]>();

	async learn({ functions, modules }: CellSyntax): Promise<void> {
		for (const [source, closure] of functions) this.#functions.set(source, closure);
		for (const specifier of modules.filter(isBuiltin)) await this.#import(specifier).catch(() => {});
	}

	capture(value: unknown, maxBytes: number): CapturedBinding {
		try {
			const from = this.#builtins.get(value);
			if (from) return { entry: { kind: "builtin", from }, size: 0 };
			const captured = typeof value === "function" ? this.#captureFunction(value) : this.#captureData(value, maxBytes);
			return { ...captured, entry: { ...captured.entry, ...documentationOf(value) } };
		} catch (error) {
			const uncloneable = (error as Error)?.name === "DataCloneError";
			return lost(
				uncloneable ? "it is or holds a function, promise, handle or other live object" : errorMessage(error),
			);
		}
	}

	/** Throws when the value cannot be had, which for a class may be because its parent is not there yet. */
	async restore(entry: BindingRecord, bytes: Uint8Array | undefined): Promise<{ value: unknown }> {
		if (entry.from) {
			const [specifier, member] = entry.from;
			const module = await this.#import(specifier);
			return { value: member ? module[member] : module };
		}
		if (!bytes) throw new Error(entry.reason ?? "its file is missing");
		const decoded =
			entry.kind === "function" ? compileScript(`(${Buffer.from(bytes)}\n)`).runInThisContext() : deserialize(bytes);
		const [value, instances] = entry.withInstances ? decoded : [decoded, []];
		// Checkpoints of format 1 name the class of the value itself, and no others.
		const classed: Instance[] = entry.className ? [[value, entry.className]] : instances;
		for (const instance of classed) restoreInstance(instance);
		if (entry.kind === "function") this.#functions.set(sourceOf(value), entry.closure === true);
		for (const key of DOC_PROPERTIES) if (entry[key] && !Object.hasOwn(value, key)) value[key] = entry[key];
		return { value };
	}

	async #import(specifier: string): Promise<Record<string, unknown>> {
		const module = await import(specifier);
		if (this.#builtins.has(module)) return module;
		this.#builtins.set(module, [specifier]);
		for (const [member, value] of Object.entries(module))
			if (isObject(value)) this.#builtins.set(value, [specifier, member]);
		return module;
	}

	#captureFunction(value: object): CapturedBinding {
		const source = sourceOf(value);
		const closure = this.#functions.get(source);
		if (closure === undefined) return lost("it is an imported, native or bound function");
		if (/^class\b/.test(source) && /\bstatic\s*(?:\{|#?[\w$]+\s*=[^;]*\()/.test(source)) {
			return lost("restoring it would run its static initializers");
		}
		return packed({ kind: "function", closure: closure || undefined }, () => Buffer.from(source));
	}

	#captureData(value: unknown, maxBytes: number): CapturedBinding {
		const leastBytes = typeof value === "string" ? value.length : ArrayBuffer.isView(value) ? value.byteLength : 0;
		if (leastBytes > maxBytes) return { ...lost("it is too large"), size: leastBytes };
		if (isModuleNamespaceObject(value)) return lost("it is an imported module");
		const found = findInstances(value);
		const classNames = [...new Set(found.flatMap(([, className]) => className ?? []))];
		const foreign = classNames.filter((name) => !this.#isRestorableClass(Reflect.get(globalThis, name)));
		const instances = found.filter(([, className]) => className === null || !foreign.includes(className));
		// Serializing keeps identity, so each listed instance comes back as the very object inside the value.
		const captured = packed(
			{ kind: "value", withInstances: true, madePlain: foreign.length > 0 ? foreign : undefined },
			() => serialize([value, instances], { binaryType: "nodebuffer" }),
		);
		const ownClass = found.find(([object]) => object === value)?.[1];
		if (typeof ownClass !== "string" || !foreign.includes(ownClass)) return captured;
		return lost(`it is an instance of ${ownClass}, which has private or imported parts`);
	}

	#isRestorableClass(type: unknown): boolean {
		if (typeof type !== "function") return false;
		const source = sourceOf(type);
		return (
			source.includes("[native code]") ||
			(!/\.#[\w$]/.test(source) && this.#captureFunction(type).entry.kind !== "lost")
		);
	}
}
