/** For work whose failure must not reach the caller. Returns whether it went through. */
export function quietly(operation: () => unknown): boolean {
	try {
		operation();
		return true;
	} catch {
		return false;
	}
}
