export function isRecord(value: unknown): value is Record<string, unknown> {
	return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function clamp(value: number, min: number, max: number): number {
	return Math.min(max, Math.max(min, value));
}

/** Runs `create` on first use and remembers its result. */
export function lazy<T>(create: () => T): (() => T) & { peek(): T | undefined } {
	let box: { value: T } | undefined;
	const get = () => {
		box ??= { value: create() };
		return box.value;
	};
	return Object.assign(get, { peek: () => box?.value });
}
