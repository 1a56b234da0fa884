/** Remembers what each entry of a session hands on, in case a later one branches from it. */

/** What an entry inherits from its ancestors. */
export interface Lineage {
	provider: string;
	model: string;
	codex: boolean;
	reasoning: string;
	/** The size of the last request, which the next should find in the cache. */
	prompt: number;
}

/** An entry's id. One of Pi's own length is its bytes read as a number, which takes no decoding and little memory. */
export type Key = number | string;
export const ID_BYTES = 8;

export function keyOf(id: string): Key {
	return Buffer.byteLength(id) === ID_BYTES ? Buffer.from(id).readDoubleBE() : id;
}

export function idOf(key: Key): string {
	if (typeof key === "string") return key;
	const bytes = Buffer.alloc(ID_BYTES);
	bytes.writeDoubleBE(key);
	return bytes.toString();
}

const differInPromptAlone = (a: Lineage, b: Lineage) =>
	a.model === b.model && a.provider === b.provider && a.reasoning === b.reasoning && a.codex === b.codex;

/** Columns, for many writes and few reads. An object for each entry takes several times the memory. */
export class Lineages {
	readonly #keys: Key[] = [];
	/** Neighbours share one object, so its `prompt` is not theirs. */
	readonly #shared: Lineage[] = [];
	readonly #prompts: number[] = [];
	#last: Lineage | undefined;
	/** Most sessions never branch, so entries get in here only when one does. */
	readonly #places = new Map<Key, number>();
	#placed = 0;

	set(key: Key, lineage: Lineage): void {
		if (!this.#last || !differInPromptAlone(this.#last, lineage)) this.#last = lineage;
		this.#keys.push(key);
		this.#shared.push(this.#last);
		this.#prompts.push(lineage.prompt);
	}

	get(key: Key): Lineage | undefined {
		for (; this.#placed < this.#keys.length; this.#placed++)
			this.#places.set(this.#keys[this.#placed] as Key, this.#placed);
		const index = this.#places.get(key) ?? -1;
		const shared = this.#shared[index];
		return shared && { ...shared, prompt: this.#prompts[index] ?? 0 };
	}
}
