import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { UserError } from "../common/errors.ts";
import { expandHome } from "../common/paths.ts";
import { findBun, isolationFlags } from "./bun.js";
import type { HelperCommand } from "./start.ts";

export const EXE = process.platform === "win32" ? ".exe" : "";
export const BINARY_NAME = `pi-codex${EXE}`;

export interface HelperSearch {
	/** `tools.customRustBinariesDir`. */
	customDir: string;
	/** The folder that holds `extension/` and, once compiled, the binary. In a package, its parent holds the source. */
	buildDir: string;
}

/** Where this process keeps its own link to a package's binary. See `builds.ts`. */
export const processHelperDir = (buildDir: string) => join(buildDir, "helpers", String(process.pid));

/** Finds the helper: the configured folder, the binary of this build, then the source run by a Bun. */
export function locateHelper({ customDir, buildDir }: HelperSearch): HelperCommand {
	const folders = [expandHome(customDir), buildDir, processHelperDir(buildDir)].filter(Boolean);
	const binary = folders.map((dir) => join(dir, BINARY_NAME)).find(existsSync);
	if (binary) return [binary];

	const native = join(dirname(buildDir), "native");
	const source = join(native, "main.ts");
	const bun = existsSync(source) && findBun(dirname(buildDir));
	if (!bun) throw new UserError("The pi-codex helper was not found.", "Run `pi-codex helpers install`.");
	return [bun, ...isolationFlags(join(native, "bunfig.toml")), source];
}
