/**
 * Other extensions import our public subpaths by package name, and Pi installs no peers. A shim is a copy of the
 * subpaths, under that name, in a `node_modules` that the extension's imports reach.
 */
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readText, writeAtomic } from "../common/files.ts";
import { lazy } from "../common/values.ts";
import { VERSION } from "../common/version.ts";
import type { PiExtension } from "./extensions.ts";
import { payloadFiles } from "./payload.ts";
import { readRecord, updateRecord } from "./record.ts";
import { isReplaced } from "./replaced.ts";
import { ancestors, ifReadable, isFile, isInside, realPath, removeIfEmpty } from "./system.ts";

/** The names that a shim can have, each with the version that it reports. Importers check for 3.0.24 or newer. */
const PACKAGES: Record<string, string> = { "@howaboua/pi-codex-conversion": "3.0.24", "pi-codex": VERSION };
/** The description in a shim's manifest. Installed shims are recognised by it, so it must not change. */
const SHIM_DESCRIPTION = "A stand-in that pi-codex setup wrote";
const MAX_FILES = 2_000;
const MAX_FILE_BYTES = 8_000_000;

export interface MissingImport {
	extension: string;
	packageName: string;
	/** Where its shim belongs. */
	dir: string;
}

export function missingImports(extensions: PiExtension[]): MissingImport[] {
	return extensions.flatMap((extension) => {
		if (extension.name === "pi-codex" || isReplaced(extension) || !existsSync(extension.root)) return [];
		const root = realPath(extension.root);
		const folder = isFile(root) ? dirname(root) : root;
		const reaches = (name: string) => ancestors(folder).some((dir) => existsSync(join(dir, "node_modules", name)));
		const absent = Object.keys(PACKAGES).filter((name) => !reaches(name));
		const home = isInside(root, extension.baseDir) ? extension.baseDir : folder;
		return importedBy(root, absent).map((packageName) => ({
			extension: extension.name,
			packageName,
			dir: join(home, "node_modules", packageName),
		}));
	});
}

/** Which of these packages the extension imports. Any quoted subpath counts, because it may be kept in a constant. */
function importedBy(root: string, names: string[]): string[] {
	const found = new Set<string>();
	const subpaths = [...apiFiles().keys()].map((file) => basename(file, ".js")).join("|");
	const pattern = (name: string) =>
		new RegExp(`["'\`]${name}/(${subpaths})["'\`]|(from|import|require)[\\s(]*["']${name}["']`);
	for (const file of names.length > 0 ? sourceFiles(root).take(MAX_FILES) : []) {
		const text = ifReadable(() => statSync(file).size <= MAX_FILE_BYTES && readFileSync(file, "latin1")) || "";
		for (const name of names) if (text.includes(name) && pattern(name).test(text)) found.add(name);
	}
	return [...found];
}

function* sourceFiles(path: string): Generator<string> {
	if (isFile(path)) return yield path;
	for (const entry of ifReadable(() => readdirSync(path, { withFileTypes: true })) ?? []) {
		if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
		if (entry.isDirectory() || (entry.isFile() && /\.[cm]?[jt]sx?$/.test(entry.name)))
			yield* sourceFiles(join(path, entry.name));
	}
}

const apiFiles = lazy(() => new Map([...payloadFiles()].filter(([path]) => path.startsWith("api/"))));

const isShim = (dir: string) => readText(join(dir, "package.json"))?.includes(SHIM_DESCRIPTION) === true;

function writeShim(dir: string): void {
	const [name, version] = Object.entries(PACKAGES).find(([name]) => dir.endsWith(join("node_modules", name))) ?? [];
	const exports = { ".": "./api/index.js", "./package.json": "./package.json", "./*": "./api/*.js" };
	for (const [path, data] of apiFiles()) writeAtomic(join(dir, path), data);
	writeAtomic(
		join(dir, "package.json"),
		JSON.stringify({ name, version, description: SHIM_DESCRIPTION, type: "module", exports }, null, 2),
	);
}

export async function installShim(agentDir: string, dir: string): Promise<void> {
	await updateRecord(agentDir, ({ shims }) => ({ shims: [...new Set([...shims, dir])] }));
	writeShim(dir);
}

/** Brings the shims of an earlier setup up to this build. */
export function refreshShims(agentDir: string): void {
	readRecord(agentDir).shims.filter(isShim).forEach(writeShim);
}

export function removeShim(dir: string): boolean {
	if (!isShim(dir)) return false;
	rmSync(dir, { recursive: true });
	for (const parent of ancestors(dirname(dir)).slice(0, basename(dirname(dir)).startsWith("@") ? 2 : 1))
		removeIfEmpty(parent);
	return true;
}
