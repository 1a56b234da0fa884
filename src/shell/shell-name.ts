import { win32 } from "node:path";

/** The name of the shell at `path`, such as `bash`, `fish` or `pwsh`. */
export function shellName(path: string): string {
	return win32
		.basename(path)
		.replace(/\.exe$/i, "")
		.toLowerCase();
}

export const isPowerShell = (name: string) => name === "pwsh" || name === "powershell";
