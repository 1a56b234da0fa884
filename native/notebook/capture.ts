/** Serializes the bindings for a checkpoint, and no more of them than its depth asks for. */
import type { CheckpointDepth, Unsaved } from "../../src/notebook/protocol.ts";
import type { Bindings } from "./bindings.ts";
import { type CapturedBinding, isObject, lost, type ValueCodec } from "./values.ts";

/** What a quick checkpoint serializes again, in bytes. */
const QUICK_BYTES = 256 << 10;
/** The engine does not count serialized bytes as garbage, so it is told to collect after this many. */
const GARBAGE_BYTES = 32 << 20;

export class Capturer {
	readonly #bindings: Bindings;
	readonly #values: ValueCodec;
	readonly #maxBytes: number;
	/** Each binding as it was last serialized, without the bytes. */
	readonly #latest = new Map<string, { value: unknown; captured: CapturedBinding }>();
	/** The large objects that quick checkpoints have skipped since the last full one. */
	readonly #deferred = new Set<string>();
	#garbage = 0;

	constructor(bindings: Bindings, values: ValueCodec, maxBytes: number) {
		this.#bindings = bindings;
		this.#values = values;
		this.#maxBytes = maxBytes;
	}

	/** `names` is every binding, with those first that matter most, in case not all fit. */
	capture(names: string[], depth: CheckpointDepth): Map<string, CapturedBinding> {
		const { pins } = this.#bindings;
		const [owners, items] = [new Map<unknown, string>(), new Map<string, CapturedBinding>()];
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

	/** Call once the bindings that were captured at this depth are on disk. */
	saved(depth: CheckpointDepth): void {
		if (depth !== "quick") this.#deferred.clear();
		if (this.#garbage < GARBAGE_BYTES) return;
		this.#garbage = 0;
		setImmediate(() => Bun.gc(true));
	}

	/** `possiblyChanged` are the names whose objects the last cell may have changed. */
	unsaved(possiblyChanged: string[]): Unsaved {
		const names = [...this.#deferred].filter((name) => this.#bindings.has(name));
		return { names, urgent: possiblyChanged.some((name) => this.#deferred.has(name)) };
	}

	/** The binding as it was last serialized, if that will do. `allowance` is what may still be serialized again. */
	#reuse(
		name: string,
		value: unknown,
		depth: CheckpointDepth,
		allowance: { bytes: number },
	): CapturedBinding | undefined {
		const before = this.#latest.get(name);
		if (!before || !Object.is(before.value, value)) return undefined;
		const { captured } = before;
		if (!isObject(value) || (captured.size > this.#maxBytes && depth !== "explicit")) return captured;
		if (captured.size > allowance.bytes) {
			this.#deferred.add(name);
			return captured;
		}
		allowance.bytes -= captured.size;
		return undefined;
	}

	#serialize(name: string, value: unknown): CapturedBinding {
		const captured = this.#values.capture(value, this.#maxBytes);
		this.#garbage += captured.size;
		this.#remember(name, value, captured);
		return captured;
	}

	/** A separate method, so that the `bytes` closure does not keep the serialized copy alive. */
	#remember(name: string, value: unknown, { entry, size }: CapturedBinding): void {
		const bytes = () => this.#values.capture(value, this.#maxBytes).bytes?.();
		this.#latest.set(name, { value, captured: { entry, size, bytes } });
	}
}
