import { isOffline } from "../../src/common/environment.ts";

/** With `PI_OFFLINE`, requests that no prompt caused go only to this machine. */
export function mayReach(url: string): boolean {
	return !isOffline() || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}
