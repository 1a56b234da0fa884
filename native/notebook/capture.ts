/** Serializes the bindings for a checkpoint, and no more of them than its depth asks for. */
import type { Depth, Unsaved } from "../../src/notebook/protocol.ts";
import type { Bindings } from "./bindings.ts";
import { type Captured, isObject, lost, type Values } from "./values.ts";

/** What a quick checkpoint serializes again, in bytes. */
const QUICK_BYTES = 256 << 10;
/** The engine does not count serialized bytes as garbage, so it is told to collect after this many. */
const GARBAGE_BYTES = 32 << 20;

export class Capturer {
	readonly #bindings: Bindings;
	readonly #values: Values;
	readonly #maxBytes: number;
	/** Each binding as it was last serialized, without the bytes. */
	readonly #latest = new Map<string, { value: unknown; captured: Captured }>();
	readonly #putOff = new Set<string>();
	#garbage = 0;

	constructor(bindings: Bindings, values: Values, maxBytes: number) {
		this.#bindings = bindings;
		this.#values = values;
		this.#maxBytes = maxBytes;
	}

	/** `names` is every binding, with those first that matter most, in case not all fit. */
	capture(names: string[], depth: Depth): Map<string, Captured> {
		const { pins } = this.#bindings;
		const [owners, items] = [new Map<unknown, string>(), new Map<string, Captured>()];
		const allowance = { bytes: depth === "quick" ? QUICK_BYTES : Infinity };
		let room = this.#maxBytes;
		for (const name of names) {
			const value = this.#bindings.get(name);
			const captured = this.#reuse(name, value, depth, allowance) ?? this.#serialize(name, value);
			const alias = owners.get(value);
			const size = alias ? 0 : captured.size;
			if (size > room) {
				items.set(name, lost(`it does not fit the checkpoint's ${this.#maxBytes / 2 ** 20} MiB`));
				continue;
			}
			room -= size;
			if (isObject(value) && !alias) owners.set(value, name);
			const entry = { ...captured.entry, alias, pinned: pins.has(name) || undefined, hook: pins.get(name) };
			items.set(name, { ...captured, size, entry });
		}
		for (const name of this.#latest.keys()) if (!items.has(name)) this.#latest.delete(name);
		return items;
	}

	/** What was captured at this depth is on disk. */
	saved(depth: Depth): void {
		if (depth !== "quick") this.#putOff.clear();
		if (this.#garbage < GARBAGE_BYTES) return;
		this.#garbage = 0;
		setImmediate(() => Bun.gc(true));
	}

	/** `suspects` are the names whose objects the last cell may have changed. */
	unsaved(suspects: string[]): Unsaved {
		const names = [...this.#putOff].filter((name) => this.#bindings.has(name));
		return { names, urgent: suspects.some((name) => this.#putOff.has(name)) };
	}

	#reuse(name: string, value: unknown, depth: Depth, allowance: { bytes: number }): Captured | undefined {
		const before = this.#latest.get(name);
		if (!before || !Object.is(before.value, value)) return undefined;
		const { captured } = before;
		if (!isObject(value) || (captured.size > this.#maxBytes && depth !== "retry")) return captured;
		if (captured.size > allowance.bytes) {
			this.#putOff.add(name);
			return captured;
		}
		allowance.bytes -= captured.size;
		return undefined;
	}

	#serialize(name: string, value: unknown): Captured {
		const captured = this.#values.capture(value, this.#maxBytes);
		this.#garbage += captured.size;
		this.#remember(name, value, captured);
		return captured;
	}

	/** A method of its own, so that the closure holds no bytes. */
	#remember(name: string, value: unknown, { entry, size }: Captured): void {
		const bytes = () => this.#values.capture(value, this.#maxBytes).bytes?.();
		this.#latest.set(name, { value, captured: { entry, size, bytes } });
	}
}
