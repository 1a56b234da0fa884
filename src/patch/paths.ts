/** What a path in a patch means. */
import { realpathSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { ifPresent } from "../common/files.ts";
import { nativePath } from "../common/paths.ts";

/**
 * The absolute path of the file that a shell in `cwd` would open. Unlike `resolve`, it follows a link before it applies
 * a `..` behind it: with `link -> pkgs/a`, `link/../config.yml` is `pkgs/config.yml`.
 */
export function resolveLikeShell(cwd: string, spelled: string): string {
	// Windows drops `..` from the text of a path, as `resolve` does.
	if (process.platform === "win32" || !spelled.includes("..")) return resolve(cwd, nativePath(spelled));
	let path = isAbsolute(spelled) ? "/" : cwd;
	for (const part of spelled.split("/"))
		path = part === ".." ? dirname(ifPresent(() => realpathSync.native(path)) ?? path) : join(path, part);
	return path;
}
