/** Turns a binding's value into bytes and back. Restoring a value never runs what made it. */
import { deserialize, serialize } from "bun:jsc";
import { isBuiltin } from "node:module";
import { isModuleNamespaceObject } from "node:util/types";
import { errorMessage } from "../../src/common/errors.ts";
import type { Entry, Item } from "../../src/notebook/shelf.ts";
import { compileScript } from "./evaluate.ts";
import type { Facts } from "./syntax.ts";

/** `size` is of its bytes. */
export type Captured = Item & { size: number };

const NOTES = ["description", "usage"] as const;
const NOTE_LENGTH = 500;

export const lost = (reason: string): Captured => ({ entry: { kind: "lost", reason }, size: 0 });
export const isObject = (value: unknown): value is object => Object(value) === value;
const sourceOf = (value: unknown) => Function.prototype.toString.call(value);

/** A value's own `description` and `usage`, read without running a getter. */
export function notesOf(value: unknown): Pick<Entry, (typeof NOTES)[number]> {
	const own = NOTES.map((key) => [key, isObject(value) && Object.getOwnPropertyDescriptor(value, key)?.value]);
	return Object.fromEntries(
		own.flatMap(([key, text]) => (typeof text === "string" ? [[key, text.slice(0, NOTE_LENGTH)]] : [])),
	);
}

function packed(entry: Entry, encode: () => Uint8Array): Captured {
	const bytes = encode();
	const blob = `${Bun.hash(bytes).toString(16)}-${bytes.length}`;
	return { entry: { ...entry, blob }, size: bytes.length, bytes: () => bytes };
}

export class Values {
	/** The source of each function that a cell defined, and whether it is a closure. Any other function is imported. */
	readonly #functions = new Map<string, boolean>();
	/** Built-in modules are imported again on restore, since that has no effects. */
	readonly #builtins = new Map<unknown, Entry["from"]>();

	async learn({ functions, modules }: Facts): Promise<void> {
		for (const [source, closure] of functions) this.#functions.set(source, closure);
		for (const specifier of modules.filter(isBuiltin)) await this.#import(specifier).catch(() => {});
	}

	capture(value: unknown, maxBytes: number): Captured {
		try {
			const from = this.#builtins.get(value);
			if (from) return { entry: { kind: "builtin", from }, size: 0 };
			const captured = typeof value === "function" ? this.#captureFunction(value) : this.#captureData(value, maxBytes);
			return { ...captured, entry: { ...captured.entry, ...notesOf(value) } };
		} catch (error) {
			const uncloneable = (error as Error)?.name === "DataCloneError";
			return lost(
				uncloneable ? "it is or holds a function, promise, handle or other live object" : errorMessage(error),
			);
		}
	}

	/** Throws when the value cannot be had, which for a class may be because its parent is not there yet. */
	async restore(entry: Entry, bytes: Uint8Array | undefined): Promise<{ value: unknown }> {
		if (entry.from) {
			const [specifier, member] = entry.from;
			const module = await this.#import(specifier);
			return { value: member ? module[member] : module };
		}
		if (!bytes) throw new Error(entry.reason ?? "its file is missing");
		const value =
			entry.kind === "function" ? compileScript(`(${Buffer.from(bytes)}\n)`).runInThisContext() : deserialize(bytes);
		if (entry.kind === "function") this.#functions.set(sourceOf(value), entry.closure === true);
		if (entry.className) {
			const { prototype } = Reflect.get(globalThis, entry.className) ?? {};
			if (!prototype) throw new Error(`its class ${entry.className} was lost`);
			Object.setPrototypeOf(value, prototype);
		}
		for (const key of NOTES) if (entry[key] && !Object.hasOwn(value, key)) value[key] = entry[key];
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

	#captureFunction(value: object): Captured {
		const source = sourceOf(value);
		const closure = this.#functions.get(source);
		if (closure === undefined) return lost("it is an imported, native or bound function");
		if (/^class\b/.test(source) && /\bstatic\s*(?:\{|#?[\w$]+\s*=[^;]*\()/.test(source)) {
			return lost("restoring it would run its static initializers");
		}
		return packed({ kind: "function", closure: closure || undefined }, () => Buffer.from(source));
	}

	#captureData(value: unknown, maxBytes: number): Captured {
		const evident = typeof value === "string" ? value.length : ArrayBuffer.isView(value) ? value.byteLength : 0;
		if (evident > maxBytes) return { ...lost(""), size: evident };
		if (isModuleNamespaceObject(value)) return lost("it is an imported module");
		const type = isObject(value) ? Object.getPrototypeOf(value)?.constructor : undefined;
		const className = type && type !== Object && type !== Array ? type.name : undefined;
		const captured = packed({ kind: "value", className }, () => serialize(value, { binaryType: "nodebuffer" }));
		if (className === undefined || this.#isRestorableClass(Reflect.get(globalThis, className))) return captured;
		return lost(`it is an instance of ${className}, which has private or imported parts`);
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
