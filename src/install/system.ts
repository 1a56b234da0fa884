/** The machine that we install on: its build target, its folders, and small questions about paths. */
import { lstatSync, readdirSync, rmdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, sep } from "node:path";
import { ifPresent } from "../common/files.ts";
import { realPath } from "../common/paths.ts";

/** This machine as a build target, such as `linux-x64-musl`. */
export function hostTarget(): string {
	const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
	const musl = process.platform === "linux" && !header.glibcVersionRuntime;
	return `${process.platform}-${process.arch}${musl ? "-musl" : ""}`;
}

export const binDir = () => join(homedir(), ".local", "bin");

export const thisSystem = () => ({ platform: process.platform, home: homedir() });

/** The result of a read, or undefined if it fails for any reason. Pi too skips an extension that it cannot open. */
export function ifReadable<T>(read: () => T): T | undefined {
	try {
		return read();
	} catch {
		return undefined;
	}
}

export const isFile = (path: string) => ifReadable(() => statSync(path))?.isFile() === true;

export const isInside = (path: string, dir: string) => realPath(path).startsWith(realPath(dir) + sep);

/** A path for a message, with `~` for the home folder. */
export const displayPath = (path: string) =>
	path.startsWith(homedir() + sep) ? `~${path.slice(homedir().length)}` : path;

export function removeIfEmpty(dir: string): void {
	if (ifPresent(() => readdirSync(dir))?.length === 0 && !lstatSync(dir).isSymbolicLink()) rmdirSync(dir);
}
