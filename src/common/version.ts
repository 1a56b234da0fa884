import { version } from "../../package.json";

export const VERSION: string = version;
/** The oldest Pi on which every feature works. */
export const OLDEST_PI = "0.99.1";
/** The oldest Pi that loads pi-codex at all, for its tools, prompt, search and images. Piclaw 2.15 embeds it. */
export const OLDEST_PI_FOR_CORE_TOOLS = "0.84.4";

export function isOlder(version: string, than: string): boolean {
	return version.localeCompare(than, "en", { numeric: true }) < 0;
}
