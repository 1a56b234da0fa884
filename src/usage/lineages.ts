/** Remembers what each entry of a session hands on, in case a later one branches from it. */
import { fingerprint } from "./rows.ts";

/** What an entry inherits from its ancestors. */
export interface Lineage {
	provider: string;
	model: string;
	codex: boolean;
	reasoning: string;
	/** The size of the last request, which the next should find in the cache. */
	prompt: number;
}

const BUCKETS = 1024;
const NONE = -1;

/** Pi's ids as numbers: as text, each would keep the line that it was cut from in memory. */
const keyOf = (id: string) => (/^[\da-f]{8}$/.test(id) ? Number.parseInt(id, 16) | 0 : id);
const bucketOf = (key: string | number) => (typeof key === "string" ? fingerprint(key) : key) & (BUCKETS - 1);

const differInPromptAlone = (a: Lineage, b: Lineage) =>
	a.model === b.model && a.provider === b.provider && a.reasoning === b.reasoning && a.codex === b.codex;

/** A hash table in columns, for many writes and few reads. A `Map` of objects takes several times the memory. */
export class Lineages {
	/** The newest entry of each bucket. */
	readonly #newest = new Int32Array(BUCKETS).fill(NONE);
	/** For each entry, the one before it in its bucket. */
	readonly #older: number[] = [];
	readonly #keys: (string | number)[] = [];
	/** Neighbours share one object, so its `prompt` is not theirs. */
	readonly #shared: Lineage[] = [];
	readonly #prompts: number[] = [];
	#last: Lineage | undefined;

	set(id: string, lineage: Lineage): void {
		const key = keyOf(id);
		const bucket = bucketOf(key);
		if (!this.#last || !differInPromptAlone(this.#last, lineage)) this.#last = lineage;
		this.#older.push(this.#newest[bucket] ?? NONE);
		this.#newest[bucket] = this.#keys.push(key) - 1;
		this.#shared.push(this.#last);
		this.#prompts.push(lineage.prompt);
	}

	get(id: string): Lineage | undefined {
		const key = keyOf(id);
		let index = this.#newest[bucketOf(key)] ?? NONE;
		while (index !== NONE && this.#keys[index] !== key) index = this.#older[index] ?? NONE;
		const shared = this.#shared[index];
		return shared && { ...shared, prompt: this.#prompts[index] ?? 0 };
	}
}
