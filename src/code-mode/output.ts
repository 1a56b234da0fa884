/** What a cell has printed since it was last read, in bounded memory. */
import { clean } from "../shell/clean.ts";
import { fit, withoutWarning } from "../shell/truncate.ts";
import type { Part } from "./protocol.ts";

/** The most that a result holds, whatever limit the model asks for. */
const MAX_OUTPUT_TOKENS = 12_000;
export const MAX_IMAGES = 8;
/** Further notifications, and longer ones, count as printed text. */
const NOTIFICATIONS = { count: 20, length: 2000 };
/** Characters kept at each end. */
const END_SIZE = 1 << 19;

export class CellOutput {
	readonly images: string[] = [];
	readonly notifications: string[] = [];
	droppedImages = 0;
	#head = "";
	#tail = "";
	#omittedBytes = 0;
	#empty = true;

	add(part: Part): void {
		if ("image" in part) {
			if (this.images.length < MAX_IMAGES) this.images.push(part.image);
			else this.droppedImages++;
			return;
		}
		if (part.notifies && part.text.length <= NOTIFICATIONS.length && this.notifications.length < NOTIFICATIONS.count) {
			this.notifications.push(clean(part.text));
			return;
		}
		const text = this.#empty ? part.text : `\n${part.text}`;
		const room = END_SIZE - this.#head.length;
		this.#empty = false;
		this.#head += text.slice(0, room);
		this.#tail += text.slice(room);
		this.#omittedBytes += part.omitted ?? 0;
		if (this.#tail.length <= 2 * END_SIZE) return;
		this.#omittedBytes += Buffer.byteLength(this.#tail.slice(0, -END_SIZE));
		this.#tail = this.#tail.slice(-END_SIZE);
	}

	text(maxTokens: number): string {
		const omittedBytes = this.#omittedBytes;
		const [head, tail] = omittedBytes > 0 ? [this.#head, this.#tail] : [this.#head + this.#tail, ""];
		const whole = { head: clean(head), omittedBytes, tail: clean(tail) };
		const { text, tokens, cut } = fit(whole, Math.min(maxTokens, MAX_OUTPUT_TOKENS));
		// Like Codex, it adds the truncation warning only when the cell's own limit caused the cut.
		return cut && tokens <= maxTokens ? withoutWarning(text).body : text;
	}
}
