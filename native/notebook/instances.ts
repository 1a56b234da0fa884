/**
 * Serializing keeps an object's data but not its class: a `Buffer` comes back as a `Uint8Array`, and an instance of a
 * cell's class as a plain object. So a checkpoint also lists the instances inside a value, at any depth.
 */
import { isDeepStrictEqual } from "node:util";

/** An object, the name of its class or null if it has no prototype, and for an error its own properties. */
export type Instance = [object: object, className: string | null, errorProperties?: object];

/** Objects with these prototypes come back from serialization as they were. */
const KEPT_PROTOTYPES = new Set<unknown>(
	[Object, Array, Map, Set, Date, RegExp, ArrayBuffer, Uint8Array].map((type) => type.prototype),
);

/** A row is looked at once for each reference to it, so only a small one may go unremembered. */
const MOST_ROW_FIELDS = 64;

function isCloneable(value: unknown): boolean {
	try {
		structuredClone(value);
		return true;
	} catch {
		return false;
	}
}

/** Serializing drops an error's own properties. A live one, such as a socket, must not cost the whole value. */
function cloneablePropertiesOf(error: Error): object {
	return Object.fromEntries(Object.entries(error).filter(([, value]) => isCloneable(value)));
}

/** Whether it is an array without holes or named properties. `Object.values` is twenty times slower than this check. */
function isPlainList(object: object): object is unknown[] {
	if (!Array.isArray(object) || Object.getPrototypeOf(object) !== Array.prototype) return false;
	return !object.includes(undefined) && isDeepStrictEqual(object, object.slice());
}

function partsOf(object: object): Iterable<unknown> {
	if (ArrayBuffer.isView(object)) return [];
	if (object instanceof Map) return [...object.keys(), ...object.values()];
	return object instanceof Set || isPlainList(object) ? object : Object.values(object);
}

const isReference = (value: unknown): value is object => typeof value === "object" && value !== null;

/**
 * Whether it is a small plain object that holds no other. Large data is mostly such rows, and looking at one costs far
 * less than remembering it.
 */
function isFlatRow(object: object): boolean {
	if (Object.getPrototypeOf(object) !== Object.prototype) return false;
	let fields = 0;
	for (const key in object) {
		if (++fields > MOST_ROW_FIELDS || isReference((object as Record<string, unknown>)[key])) return false;
	}
	return true;
}

export function findInstances(value: unknown): Instance[] {
	const instances: Instance[] = [];
	// A set's loop also visits what is added during it, each object once.
	const objects = new Set(isReference(value) ? [value] : []);
	for (const object of objects) {
		const errorProperties = object instanceof Error ? cloneablePropertiesOf(object) : undefined;
		for (const part of partsOf(errorProperties ?? object))
			if (isReference(part) && !objects.has(part) && !isFlatRow(part)) objects.add(part);
		const prototype = Object.getPrototypeOf(object);
		if (KEPT_PROTOTYPES.has(prototype)) continue;
		const className = prototype && String(prototype.constructor?.name);
		instances.push(errorProperties ? [object, className, errorProperties] : [object, className]);
	}
	return instances;
}

/** Gives each object its class back. Returns the names of the classes that are not among the globals. */
export function restoreInstances(instances: Instance[]): string[] {
	const missing = new Set<string>();
	for (const [object, className, errorProperties] of instances) {
		Object.assign(object, errorProperties);
		const prototype = className === null ? null : Reflect.get(globalThis, className)?.prototype;
		if (prototype === undefined) missing.add(String(className));
		else Object.setPrototypeOf(object, prototype);
	}
	return [...missing];
}
