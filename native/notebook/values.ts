/** Turns a binding's value into bytes and back. Restoring a value never runs what made it. */
import { deserialize, serialize } from "bun:jsc";
import { isBuiltin } from "node:module";
import { isModuleNamespaceObject } from "node:util/types";
import { errorMessage } from "../../src/common/errors.ts";
import type { BindingRecord, BindingToSave } from "../../src/notebook/binding-store.ts";
import { compileScript } from "./evaluate.ts";
import { findInstances, type Instance, restoreInstances } from "./instances.ts";
import type { CellSyntax } from "./syntax.ts";

/** A binding that is ready to be saved. `size` is the length of its bytes. */
export type CapturedBinding = BindingToSave & { size: number };

const DOC_PROPERTIES = ["description", "usage"] as const;
const DOC_LENGTH = 500;

export const lost = (reason: string): CapturedBinding => ({ entry: { kind: "lost", reason }, size: 0 });
export const isObject = (value: unknown): value is object => Object(value) === value;
const sourceOf = (value: unknown) => Function.prototype.toString.call(value);
const isNative = (type: unknown) => sourceOf(type).includes("[native code]");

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

	/** Notes what a cell defines and imports, before it runs. */
	async noteCell({ functions, modules }: CellSyntax): Promise<void> {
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

	/**
	 * Throws when the value cannot be had, which may be because a class that it needs is not among the globals yet.
	 * With `acceptPlain`, objects inside the value go without a missing class, and `madePlain` names those classes.
	 */
	async restore(
		entry: BindingRecord,
		bytes: Uint8Array | undefined,
		acceptPlain: boolean,
	): Promise<{ value: unknown; madePlain?: string[] }> {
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
		const missing = restoreInstances(classed);
		const ownClass = classed.find(([object]) => object === value)?.[1];
		const needed = missing.find((name) => !acceptPlain || name === ownClass);
		if (needed !== undefined) throw new Error(`its class ${needed} was lost`);
		if (entry.kind === "function") this.#functions.set(sourceOf(value), entry.closure === true);
		for (const key of DOC_PROPERTIES) if (entry[key] && !Object.hasOwn(value, key)) value[key] = entry[key];
		return { value, madePlain: [...(entry.madePlain ?? []), ...missing] };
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
		const byPrototype = Map.groupBy(findInstances(value), ([object]): object | null => Object.getPrototypeOf(object));
		const restorable = new Set([...byPrototype.keys()].filter((prototype) => this.#canRestorePrototype(prototype)));
		const instances = [...byPrototype].flatMap(([prototype, group]) => (restorable.has(prototype) ? group : []));
		const foreign = [...byPrototype].flatMap(([prototype, group]) =>
			restorable.has(prototype) ? [] : group.slice(0, 1),
		);
		const madePlain = [...new Set(foreign.map(([, className]) => className || "a class without a name"))];
		// Serializing keeps identity, so each listed instance comes back as the very object inside the value.
		const captured = packed(
			{ kind: "value", withInstances: true, madePlain: madePlain.length > 0 ? madePlain : undefined },
			() => serialize([value, instances], { binaryType: "nodebuffer" }),
		);
		if (foreign.length === 0 || foreign[0]?.[0] !== value) return captured;
		return lost(`it is an instance of ${madePlain[0]}, which has private or imported parts`);
	}

	/**
	 * A restore looks a class up by its name among the globals. That must find the same class, or one that a cell has
	 * declared again, and not a built-in that happens to share the name, such as `Event`.
	 */
	#canRestorePrototype(prototype: object | null): boolean {
		if (prototype === null) return true;
		const own = prototype.constructor;
		const named = Reflect.get(globalThis, String(own?.name));
		return this.#isRestorableClass(own) && this.#isRestorableClass(named) && isNative(own) === isNative(named);
	}

	#isRestorableClass(type: unknown): boolean {
		if (typeof type !== "function") return false;
		const usesPrivateFields = /\.#[\w$]/.test(sourceOf(type));
		return isNative(type) || (!usesPrivateFields && this.#captureFunction(type).entry.kind !== "lost");
	}
}
