/** What a path in a patch means. */
import { realpathSync } from "node:fs";
import { posix, win32 } from "node:path";
import { pathErrorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import { nativePath } from "../common/paths.ts";
import { verificationFailure } from "./errors.ts";

/**
 * The absolute path of the file that a shell in `cwd` would open. Unlike `resolve`, it follows a link before it applies
 * a `..` behind it: with `link -> pkgs/a`, `link/../config.yml` is `pkgs/config.yml`.
 */
export function resolveLikeShell(cwd: string, spelled: string, platform = process.platform): string {
	// Windows itself drops `..` from the text of a path, as `resolve` does.
	if (platform === "win32") return win32.resolve(cwd, nativePath(spelled, platform));
	if (!spelled.includes("..")) return posix.resolve(cwd, spelled);
	let path = posix.isAbsolute(spelled) ? "/" : cwd;
	for (const part of spelled.split("/"))
		path = part === ".." ? posix.dirname(followLinks(path)) : posix.join(path, part);
	return path;
}

function followLinks(path: string): string {
	try {
		return ifPresent(() => realpathSync.native(path)) ?? path;
	} catch (error) {
		throw verificationFailure(`Failed to resolve ${path}: ${pathErrorMessage(error)}`);
	}
}
