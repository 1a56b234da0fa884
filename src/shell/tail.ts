const NOTHING = Buffer.alloc(0);

/** The last bytes of a stream, in memory of a fixed size. */
export class Tail {
	/** How many bytes have passed through. */
	total = 0;
	readonly #capacity: number;
	#ring: Buffer | undefined;

	constructor(capacity: number) {
		this.#capacity = capacity;
	}

	push(bytes: Uint8Array): void {
		if (bytes.length === 0) return;
		this.#ring ??= Buffer.allocUnsafe(this.#capacity);
		const kept = bytes.subarray(-this.#capacity);
		this.total += bytes.length;
		const at = (this.total - kept.length) % this.#capacity;
		this.#ring.set(kept.subarray(0, this.#capacity - at), at);
		this.#ring.set(kept.subarray(this.#capacity - at), 0);
	}

	bytes(): Buffer {
		const ring = this.#ring ?? NOTHING;
		const end = this.total % this.#capacity;
		if (this.total <= this.#capacity) return ring.subarray(0, this.total);
		return Buffer.concat([ring.subarray(end), ring.subarray(0, end)]);
	}
}
