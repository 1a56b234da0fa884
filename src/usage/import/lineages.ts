/** Remembers what each entry of a Pi session hands down, in case a later entry branches from it. */
import type { EntryKey } from "./pi-scanner.ts";

/** What an entry inherits from its ancestors in the session tree. */
export interface Lineage {
	provider: string;
	model: string;
	/** Whether that model is on the Codex API. */
	codex: boolean;
	reasoning: string;
	/** The tokens of the last request, which the next should find in the cache. */
	prompt: number;
}

const differOnlyInPrompt = (a: Lineage, b: Lineage) =>
	a.model === b.model && a.provider === b.provider && a.reasoning === b.reasoning && a.codex === b.codex;

/** A map from entry to lineage, held as parallel arrays. An object for each entry takes several times the memory. */
export class Lineages {
	readonly #keys: EntryKey[] = [];
	/** Neighbouring entries share one object here, and have their own `prompt` in `#prompts`. */
	readonly #shared: Lineage[] = [];
	readonly #prompts: number[] = [];
	#last: Lineage | undefined;
	/** Filled only on a lookup, since most sessions never branch and so need none. */
	readonly #indexByKey = new Map<EntryKey, number>();
	#indexed = 0;

	set(key: EntryKey, lineage: Lineage): void {
		if (!this.#last || !differOnlyInPrompt(this.#last, lineage)) this.#last = lineage;
		this.#keys.push(key);
		this.#shared.push(this.#last);
		this.#prompts.push(lineage.prompt);
	}

	get(key: EntryKey): Lineage | undefined {
		for (; this.#indexed < this.#keys.length; this.#indexed++)
			this.#indexByKey.set(this.#keys[this.#indexed] as EntryKey, this.#indexed);
		const index = this.#indexByKey.get(key) ?? -1;
		const shared = this.#shared[index];
		return shared && { ...shared, prompt: this.#prompts[index] ?? 0 };
	}
}
