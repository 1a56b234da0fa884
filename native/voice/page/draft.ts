/** Binds the text area to this page's copy of the shared draft, and keeps that copy in the browser's storage. */
import { DRAFT_TOO_LONG, MAX_DRAFT_LENGTH } from "../../../src/voice/phone.ts";
import { SharedDraft } from "../../../src/voice/shared-draft.ts";

const STORAGE_KEY = "gippity-draft-v1";
/** The stored copy grows, since it records which characters were deleted. An empty draft past this size is dropped. */
const MAX_HISTORY_LENGTH = 200_000;
const FROM_SERVER = Symbol("server");

export interface DraftListener {
	/** This browser has changed the draft, and the server needs the update. */
	edited(update: string): void;
	changed(): void;
	refused(reason: string): void;
}

export class DraftBox {
	readonly #area: HTMLTextAreaElement;
	readonly #listener: DraftListener;
	readonly shared = loadStored();
	/** The selection just before the user's latest input. */
	#replaced = { start: 0, end: 0 };

	constructor(area: HTMLTextAreaElement, listener: DraftListener) {
		this.#area = area;
		this.#listener = listener;
		area.value = this.shared.text;
		this.shared.onUpdate((update, source) => source === FROM_SERVER || listener.edited(update));
		area.onbeforeinput = () => {
			this.#replaced = { start: area.selectionStart, end: area.selectionEnd };
		};
		area.oninput = () => this.#takeInput();
	}

	/** Where dictated words go. The anchor is tied to the text after the caret, so afterwards it marks their end. */
	caretAnchor(): string {
		return this.shared.anchorAt(this.#area.selectionEnd, "after");
	}

	/** Moves the caret behind dictated words, unless the user is typing. */
	moveCaretTo(anchor: string): void {
		const at = this.shared.indexOf(anchor);
		if (document.activeElement !== this.#area) this.#area.setSelectionRange(at, at);
	}

	mergeFromServer(update: string): void {
		this.#merge(update, FROM_SERVER);
		this.#store();
	}

	#takeInput(): void {
		const { value, selectionEnd } = this.#area;
		const before = this.shared.text;
		if (value.length > MAX_DRAFT_LENGTH && value.length > before.length) {
			this.#area.value = before;
			this.#area.setSelectionRange(this.#replaced.start, this.#replaced.end);
			this.#listener.refused(DRAFT_TOO_LONG);
			return;
		}
		// Comparing the texts alone cannot tell which "a" of "aa" is new, or that a selection was typed over.
		const end = Math.min(before.length - this.#replaced.end, value.length - selectionEnd);
		this.shared.edit(value, { start: this.#replaced.start, end: Math.max(0, end) });
		this.#store();
		this.#listener.changed();
	}

	/** Applies another copy's update. The caret stays behind the character that the user typed last. */
	#merge(update: string, source?: unknown): void {
		const area = this.#area;
		const followsEnd = document.activeElement !== area && area.selectionStart === area.value.length;
		const selection = [area.selectionStart, area.selectionEnd].map((at) => this.shared.anchorAt(at, "before"));
		this.shared.merge(update, source);
		const { text } = this.shared;
		if (text === area.value) return;
		area.value = text;
		const [start = 0, end = 0] = selection.map((anchor) => (followsEnd ? text.length : this.shared.indexOf(anchor)));
		area.setSelectionRange(start, end);
		this.#listener.changed();
	}

	/** Another tab may have stored edits of its own, so those are merged first. */
	#store(): void {
		try {
			const stored = localStorage.getItem(STORAGE_KEY);
			if (stored) this.#merge(stored);
			localStorage.setItem(STORAGE_KEY, this.shared.state());
		} catch {
			this.#listener.refused("This browser cannot store the draft. Text typed offline will not survive a reload.");
		}
	}
}

function loadStored(): SharedDraft {
	const draft = new SharedDraft();
	const stored = localStorage.getItem(STORAGE_KEY) ?? "";
	try {
		draft.merge(stored);
		if (draft.text || stored.length <= MAX_HISTORY_LENGTH) return draft;
	} catch {
		// Nothing was stored, or it is damaged. The server's copy takes its place.
	}
	localStorage.removeItem(STORAGE_KEY);
	return new SharedDraft();
}
