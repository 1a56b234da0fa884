/** The server's copy of the shared draft. Text leaves it only when Pi has taken that text, and only once. */
import { inert } from "../../../src/common/text.ts";
import { DRAFT_TOO_LONG, MAX_DRAFT_LENGTH, type ToPhone } from "../../../src/voice/phone.ts";
import { SharedDraft } from "../../../src/voice/shared-draft.ts";
import { insertWords, withoutParagraph } from "../../../src/voice/text-edits.ts";
import type { SentLog } from "./sent-log.ts";

export class ServerDraft {
	readonly #draft = new SharedDraft();
	readonly #sentLog: SentLog;
	/** Counts the changes, so that a page can say how many of them it has. */
	#version = 0;
	/** Text that the server put into the draft and that no page has confirmed, so it exists nowhere else. */
	#unconfirmed: { version: number; text: string }[] = [];
	#lastSend: Promise<unknown> = Promise.resolve();

	/** `broadcast` sends every change to all pages, also to the one that made it, which thereby learns the version. */
	constructor(broadcast: (message: ToPhone) => void, sentLog: SentLog) {
		this.#sentLog = sentLog;
		try {
			// Yjs keeps a deletion of characters that it does not have yet, and applies it when they arrive.
			for (const deletion of sentLog.deletions()) this.#draft.merge(deletion);
		} catch {
			// The rest of a damaged log is left out.
		}
		this.#draft.onUpdate((update) => broadcast({ type: "draft", update, version: ++this.#version }));
	}

	/** The whole draft, for a page that has just connected. */
	snapshot(): ToPhone {
		return { type: "draft", update: this.#draft.state(), version: this.#version };
	}

	merge(update: string): void {
		this.#draft.merge(update);
	}

	/** Gives `text` to `deliver`, then deletes it. Sends take turns, so that two phones cannot both send the same text. */
	send(text: string, deletion: string, deliver: (text: string) => Promise<void>): Promise<void> {
		const sent = this.#lastSend.then(async () => {
			const stillThere = this.#draft.textRemovedBy(deletion);
			if (!stillThere) throw new Error("That text was already sent or deleted on another device.");
			if (stillThere !== text) throw new Error("The draft changed before it was sent. Check it, and send it again.");
			if (text.length > MAX_DRAFT_LENGTH) throw new Error(DRAFT_TOO_LONG);
			await deliver(text);
			this.#draft.merge(deletion);
			this.#sentLog.add(deletion);
		});
		this.#lastSend = sent.catch(() => {});
		return sent;
	}

	/** Adds dictated words at `anchor` or the end, or in place of the `partial` text of a failed attempt. */
	addWords(words: string, partial: string, anchor?: string): void {
		const at = anchor ? this.#draft.indexOf(anchor) : undefined;
		// Control characters go, because a text area would change a carriage return and then differ from the draft.
		const text = inert(words);
		this.#draft.edit(insertWords(this.#draft.text, inert(partial), text, at));
		this.#unconfirmed.push({ version: this.#version, text });
	}

	/** Puts back a message that Pi did not read, before whatever has been typed since. */
	putBack(message: string): void {
		const { text } = this.#draft;
		this.#draft.edit(text ? `${message}\n\n${text}` : message, { start: 0, end: Infinity });
		this.#unconfirmed.push({ version: this.#version, text: message });
	}

	/** Undoes `putBack` for a message that Pi has read after all, unless the user has edited it since. */
	takeOut(message: string): void {
		const { text } = this.#draft;
		const rest = withoutParagraph(text, message);
		if (rest !== undefined) this.#draft.edit(rest, { start: text.indexOf(message), end: Infinity });
		this.#unconfirmed = this.#unconfirmed.filter((added) => added.text !== message);
	}

	/** A page has every change up to this version, and has stored it. */
	confirm(version: number): void {
		this.#unconfirmed = this.#unconfirmed.filter((added) => added.version > version);
	}

	/** The text that would be lost if the server stopped now. */
	unconfirmedText(): string {
		return this.#unconfirmed.map(({ text }) => text).join("\n\n");
	}
}
