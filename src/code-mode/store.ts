/** The values behind `store` and `load`. Each change has a version, so that a helper is sent only what it lacks. */
import type { StoreChange } from "./protocol.ts";

export class Store {
	version = 0;
	readonly #values = new Map<string, { json: string | null; version: number }>();

	put([key, json]: StoreChange): void {
		if (json !== (this.#values.get(key)?.json ?? null)) this.#values.set(key, { json, version: ++this.version });
	}

	since(version: number): StoreChange[] {
		if (version === this.version) return [];
		return [...this.#values].flatMap<StoreChange>(([key, value]) =>
			value.version > version ? [[key, value.json]] : [],
		);
	}

	/** Leaves exactly what replaying `changes` on an empty store would. */
	replace(changes: StoreChange[]): void {
		const next = new Map(changes);
		for (const key of new Set([...this.#values.keys(), ...next.keys()])) this.put([key, next.get(key) ?? null]);
	}
}
