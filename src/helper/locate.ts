import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { UserError } from "../common/errors.ts";
import { expandHome } from "../common/paths.ts";
import type { HelperCommand } from "./start.ts";

const EXE = process.platform === "win32" ? ".exe" : "";
export const BINARY_NAME = `pi-codex${EXE}`;

export interface HelperSearch {
	/** `tools.customRustBinariesDir`. */
	customDir: string;
	/** The folder that holds `extension/` and, once compiled, the binary. In a package, its parent holds the source. */
	buildDir: string;
}

/** Finds the helper: the configured folder, the binary of this build, then the source run by a Bun. */
export function locateHelper({ customDir, buildDir }: HelperSearch): HelperCommand {
	const binary = findIn([expandHome(customDir), buildDir], BINARY_NAME);
	if (binary) return [binary];

	const packageDir = dirname(buildDir);
	const source = join(packageDir, "native", "main.ts");
	const bun = existsSync(source) && findIn(process.env.PATH?.split(delimiter) ?? [], `bun${EXE}`);
	if (!bun) throw new UserError("The pi-codex helper was not found.", "Run `pi-codex helpers install`.");
	// Without these flags Bun would run the working directory's preload scripts and read its .env.
	return [bun, "--no-env-file", "--no-install", `--config=${join(packageDir, "native", "bunfig.toml")}`, source];
}

function findIn(dirs: string[], file: string): string | undefined {
	return dirs
		.filter(Boolean)
		.map((dir) => join(dir, file))
		.find(existsSync);
}
