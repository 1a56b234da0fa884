/**
 * The draft that all paired phones edit together. The server and every page hold a copy, and exchange updates. Yjs
 * gives each character an identity, so copies that were edited apart merge without losing or repeating any of them.
 */
import * as Y from "yjs";
import { decodeBytes, encodeBytes } from "./phone.ts";

/** Where an edit happened: at most this many characters at the start and at the end of the text count as unchanged. */
export interface Untouched {
	start: number;
	end: number;
}

const isLowSurrogate = (text: string, at: number) => /[\udc00-\udfff]/.test(text[at] ?? "");

export class SharedDraft {
	readonly #doc = new Y.Doc();
	readonly #text = this.#doc.getText("draft");

	get text(): string {
		return this.#text.toString();
	}

	/** An update that brings any other copy up to date with this one. */
	state(): string {
		return encodeBytes(Y.encodeStateAsUpdate(this.#doc));
	}

	/** Runs after every change. `source` is what was given to `merge`, and null after `edit`. */
	onUpdate(listener: (update: string, source: unknown) => void): void {
		this.#doc.on("update", (update: Uint8Array, source: unknown) => listener(encodeBytes(update), source));
	}

	/** Throws if the update is malformed. */
	merge(update: string, source?: unknown): void {
		Y.applyUpdate(this.#doc, decodeBytes(update), source);
	}

	/** Changes the text to `next` by replacing only the stretch that differs, so that edits elsewhere still merge. */
	edit(next: string, untouched: Untouched = { start: Infinity, end: Infinity }): void {
		const { text } = this;
		const shorter = Math.min(text.length, next.length);
		let start = 0;
		while (start < Math.min(shorter, untouched.start) && text[start] === next[start]) start++;
		if (isLowSurrogate(text, start)) start--;
		let end = 0;
		while (end < Math.min(shorter - start, untouched.end) && text.at(-1 - end) === next.at(-1 - end)) end++;
		if (isLowSurrogate(text, text.length - end)) end--;
		this.#doc.transact(() => {
			this.#text.delete(start, text.length - start - end);
			this.#text.insert(start, next.slice(start, next.length - end));
		});
	}

	/** A position that keeps its place while others edit, by holding on to the character on one side of it. */
	anchorAt(index: number, side: "before" | "after"): string {
		const position = Y.createRelativePositionFromTypeIndex(this.#text, index, side === "before" ? -1 : 0);
		return encodeBytes(Y.encodeRelativePosition(position));
	}

	/** Where an anchor is now. One that this copy does not know is at the end. */
	indexOf(anchor: string): number {
		const position = Y.decodeRelativePosition(decodeBytes(anchor));
		return Y.createAbsolutePositionFromRelativePosition(position, this.#doc)?.index ?? this.#text.length;
	}

	/** An update that would delete the characters that this copy holds now, and no others. It is not applied. */
	deletionOfAll(): string {
		const copy = this.#copy();
		let deletion = "";
		copy.onUpdate((update) => {
			deletion = update;
		});
		copy.edit("");
		return deletion;
	}

	/** The characters that merging `deletion` would remove: none, if another phone has already sent or deleted them. */
	textRemovedBy(deletion: string): string {
		const copy = this.#copy();
		const { text } = this;
		let removed = "";
		copy.#text.observe(({ delta }) => {
			let at = 0;
			for (const { retain = 0, delete: count = 0 } of delta) {
				removed += text.slice(at + retain, at + retain + count);
				at += retain + count;
			}
		});
		copy.merge(deletion);
		return removed;
	}

	#copy(): SharedDraft {
		const copy = new SharedDraft();
		copy.merge(this.state());
		return copy;
	}
}
