/**
 * Other extensions import our public API by package name, and Pi does not install peer dependencies. A shim is a copy
 * of the API, under that name, in a `node_modules` that the extension's imports reach.
 */
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readText, writeAtomic } from "../common/files.ts";
import { ancestors, realPath } from "../common/paths.ts";
import { lazy } from "../common/values.ts";
import { VERSION } from "../common/version.ts";
import { listExtensions, type PiExtension } from "./extensions.ts";
import { payloadFiles } from "./payload.ts";
import { readRecord, updateRecord } from "./record.ts";
import { isReplaced } from "./replaced.ts";
import { ifReadable, isFile, isInside, removeIfEmpty } from "./system.ts";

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
		const subpaths = [...apiFiles().keys()].map((file) => basename(file, ".js")).join("|");
		// Any quoted subpath counts, because it may be kept in a constant.
		const anyImportOf = (name: string) =>
			new RegExp(`["'\`]${name}/(${subpaths})["'\`]|(from|import|require)[\\s(]*["']${name}["']`);
		const absent = Object.keys(PACKAGES).filter((name) => !resolvePackage(extension, name));
		const home = isInside(extension.root, extension.baseDir) ? extension.baseDir : folderOf(extension);
		return namesInSource(extension, absent, anyImportOf).map((packageName) => ({
			extension: extension.name,
			packageName,
			dir: join(home, "node_modules", packageName),
		}));
	});
}

/**
 * The names of the extensions that cannot load without the shim in `dir`, and would then stop Pi from starting. They
 * have an import statement for it. One that uses `import()` can go on without it.
 */
export function extensionsThatNeed(dir: string, agentDir: string): string[] {
	const name = packageNameOf(dir);
	const project = ancestors(dir).find((folder) => dir === join(folder, ".pi", "node_modules", name));
	const extensions = ifReadable(() => listExtensions({ agentDir, trustedProject: project })) ?? [];
	const statement = new RegExp(`\\b(from|import)\\s*["']${name}(/[\\w-]+)?["']`);
	return extensions
		.filter((extension) => resolvePackage(extension, name) === realPath(dir))
		.filter((extension) => namesInSource(extension, [name], () => statement).length > 0)
		.map((extension) => extension.name);
}

const folderOf = ({ root }: PiExtension) => (isFile(root) ? dirname(realPath(root)) : realPath(root));

/** The folder in which this extension's imports find a package, if they do. */
function resolvePackage(extension: PiExtension, name: string): string | undefined {
	const candidates = ancestors(folderOf(extension)).map((dir) => join(dir, "node_modules", name));
	return candidates.filter(existsSync).map(realPath)[0];
}

/** Those of the package names whose pattern matches somewhere in the extension's source. */
function namesInSource({ root }: PiExtension, names: string[], patternOf: (name: string) => RegExp): string[] {
	const found = new Set<string>();
	let filesRead = 0;
	for (const file of names.length > 0 ? sourceFiles(root) : []) {
		if (++filesRead > MAX_FILES) break;
		const text = ifReadable(() => statSync(file).size <= MAX_FILE_BYTES && readFileSync(file, "latin1")) || "";
		for (const name of names) if (text.includes(name) && patternOf(name).test(text)) found.add(name);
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

export const isShim = (dir: string) => readText(join(dir, "package.json"))?.includes(SHIM_DESCRIPTION) === true;

const packageNameOf = (dir: string) =>
	Object.keys(PACKAGES).find((name) => dir.endsWith(join("node_modules", name))) ?? "";

function writeShim(dir: string): void {
	const name = packageNameOf(dir);
	const version = PACKAGES[name];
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

export function removeShim(dir: string): void {
	rmSync(dir, { recursive: true });
	// The `node_modules` folder, and the scope's folder inside it.
	for (const parent of ancestors(dirname(dir)).slice(0, basename(dirname(dir)).startsWith("@") ? 2 : 1))
		removeIfEmpty(parent);
}
