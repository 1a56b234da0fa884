import { version } from "../../package.json";

export const VERSION: string = version;
export const OLDEST_PI = "0.99.1";

export function isOlder(version: string, than: string): boolean {
	return version.localeCompare(than, "en", { numeric: true }) < 0;
}
