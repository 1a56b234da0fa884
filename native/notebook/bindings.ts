/** The names that cells have added to `globalThis`, and who each belongs to. */
import { IDENTIFIER } from "../../src/code-mode/signature.ts";
import type { Hook } from "../../src/notebook/binding-store.ts";

/** Globals that the kernel can do without, and that cells often want as variable names. */
const REPLACEABLE = ["content", "audio", "prompt", "alert", "confirm", "crypto", "self", "navigator"];
const ESSENTIAL = ["tools", "text", "image", "notify", "store", "load", "exit", "yield_control", "require"];

export class Bindings {
	/** Names made by a declaration. They belong to the session, and all others to the project. */
	readonly declared = new Set<string>();
	readonly pins = new Map<string, Hook | undefined>();
	readonly #builtIn = new Set(Object.getOwnPropertyNames(globalThis));
	/** The globals that cells depend on, as they were made. */
	readonly #essential = new Map(ESSENTIAL.map((name) => [name, Reflect.get(globalThis, name)]));

	isReserved = (name: string): boolean => this.#builtIn.has(name) && !REPLACEABLE.includes(name);

	/** Every binding, sorted. Undeclared names that start with `__` are left out: libraries keep their state there. */
	names(): string[] {
		const added = Object.keys(globalThis).filter((name) => !this.#builtIn.has(name) && IDENTIFIER.test(name));
		return added.filter((name) => this.declared.has(name) || !name.startsWith("__")).sort();
	}

	has(name: string): boolean {
		return !this.#builtIn.has(name) && Object.hasOwn(globalThis, name);
	}

	/** Never runs a getter. */
	get(name: string): unknown {
		return Object.getOwnPropertyDescriptor(globalThis, name)?.value;
	}

	set(name: string, value: unknown): void {
		this.#builtIn.delete(name);
		Object.defineProperty(globalThis, name, { value, writable: true, enumerable: true, configurable: true });
	}

	declare(name: string): void {
		if (!this.has(name)) this.set(name, undefined);
		if (!this.pins.has(name)) this.declared.add(name);
	}

	/** Gives a name to the project, because a cell is about to assign to that property of `globalThis`. */
	publish(name: string): void {
		if (REPLACEABLE.includes(name) && !this.has(name)) this.set(name, undefined);
		this.declared.delete(name);
	}

	/** Puts back the essential globals that a cell has overwritten, and names them. */
	restoreEssentials(): string[] {
		const taken = [...this.#essential].filter(([name, value]) => this.get(name) !== value);
		for (const [name, value] of taken) Reflect.set(globalThis, name, value);
		return taken.map(([name]) => name);
	}

	release(name: string): void {
		Reflect.deleteProperty(globalThis, name);
		this.declared.delete(name);
	}

	/** The names of the pinned hooks of one kind, sorted. */
	hooks(kind: Hook): string[] {
		return [...this.pins].flatMap(([name, hook]) => (hook === kind ? name : [])).sort();
	}
}
