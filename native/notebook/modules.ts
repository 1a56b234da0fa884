/**
 * `require` and `import` for cells. Bun loads a module once for each process, also one that failed to load, so a model
 * that fixed a file would still run the old code. Here each load first looks for edited files, and drops the cache if
 * there are any.
 */
import { readFileSync, statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, isAbsolute, join, relative } from "node:path";
import { listNames } from "../../src/notebook/protocol.ts";

/** File times are coarse, so a file this new can be written again without its time changing. */
const COARSE_TIME_MS = 2000;

const projectDir = process.cwd();
const bunRequire = createRequire(join(projectDir, "notebook.js"));
const kernelModules = new Set(Object.keys(bunRequire.cache));
/** Each file that cells have loaded or tried to load, as it was then. `changedAt` is unset for a very new file. */
const loadedFiles = new Map<string, { hash: unknown; changedAt?: number }>();
/** The edited files that no cell has loaded again, and that the model has not been told of. */
const editedFiles = new Set<string>();

const isDependency = (path: string) => /[\\/]node_modules[\\/]/.test(path);

function orUndefined<T>(read: () => T): T | undefined {
	try {
		return read();
	} catch {
		return undefined;
	}
}

const changeTime = (path: string) => orUndefined(() => statSync(path).ctimeMs);

function fingerprint(path: string) {
	const changedAt = changeTime(path);
	const settled = changedAt !== undefined && Date.now() - changedAt > COARSE_TIME_MS;
	return { hash: orUndefined(() => Bun.hash(readFileSync(path))), changedAt: settled ? changedAt : undefined };
}

function track(path: string | undefined): void {
	// A native addon cannot be loaded twice.
	if (!path || loadedFiles.has(path) || kernelModules.has(path) || !isAbsolute(path) || path.endsWith(".node")) return;
	loadedFiles.set(path, fingerprint(path));
	editedFiles.delete(path);
}

function trackCachedModules(): void {
	for (const path of Object.keys(bunRequire.cache)) track(path);
}

function wasEdited(path: string): boolean {
	const before = loadedFiles.get(path);
	if (before?.changedAt !== undefined && before.changedAt === changeTime(path)) return false;
	const now = fingerprint(path);
	loadedFiles.set(path, now);
	return now.hash !== before?.hash;
}

/**
 * Bun remembers a folder's files until a look-up there fails. Without this, `./a` would still mean `a.js` after that has
 * been renamed to `a.ts`.
 */
function forgetFolderListing(dir: string): void {
	orUndefined(() => Bun.resolveSync(`./${crypto.randomUUID()}`, dir));
}

/**
 * Any project file may import an edited one, so all of them are dropped. Dependencies stay unless one of them was
 * edited. They can be thousands of files, so they are looked at once for each cell, under `all`.
 */
export function forgetEditedModules(among: "project" | "all"): void {
	if (loadedFiles.size === 0) return;
	if (among === "all") trackCachedModules();
	const edited = [...loadedFiles.keys()].filter((path) => (among === "all" || !isDependency(path)) && wasEdited(path));
	if (edited.length === 0) return;
	for (const path of edited) editedFiles.add(path);
	for (const dir of new Set(edited.map((path) => dirname(path)))) forgetFolderListing(dir);
	const dependenciesToo = edited.some(isDependency);
	for (const path of loadedFiles.keys()) {
		if (isDependency(path) && !dependenciesToo) continue;
		delete bunRequire.cache[path];
		loadedFiles.delete(path);
	}
}

/** For a cell's result: names the edited files, once, because bindings that were imported earlier keep the old code. */
export function staleModulesNote(): string[] {
	const names = [...editedFiles].map((path) => relative(projectDir, path));
	editedFiles.clear();
	if (names.length === 0) return [];
	return [`Changed since it was loaded: ${listNames(names)}. Earlier imports keep the old code until imported again.`];
}

let watching = false;
let resolving = false;

/** Bun does not list a module that failed to load, so files are noted as their imports are resolved. */
function watchResolutions(): void {
	if (watching) return;
	watching = true;
	Bun.plugin({
		name: "notebook-modules",
		setup(loader) {
			loader.onResolve({ filter: /./ }, ({ path, importer, resolveDir }) => {
				if (resolving || isDependency(importer)) return undefined;
				resolving = true;
				track(orUndefined(() => Bun.resolveSync(path, resolveDir)));
				resolving = false;
				return undefined;
			});
		},
	});
}

function beforeLoading(resolve: () => string): void {
	watchResolutions();
	forgetEditedModules("project");
	track(orUndefined(resolve));
}

/** Bun's `require` for the working directory, with its `resolve` and `cache`. */
export const requireFresh = new Proxy(bunRequire, {
	get: (_target, key) => {
		const member = Reflect.get(bunRequire, key);
		return key === "resolve" ? member.bind(bunRequire) : member;
	},
	apply(_target, _this, [specifier]) {
		if (isBuiltin(specifier)) return bunRequire(specifier);
		beforeLoading(() => bunRequire.resolve(specifier));
		try {
			return bunRequire(specifier);
		} finally {
			trackCachedModules();
		}
	},
});

/** What `import` does in a cell. */
export async function importFresh(specifier: string, attributes: ImportAttributes) {
	if (isBuiltin(specifier)) return import(specifier);
	const resolve = () => Bun.resolveSync(specifier, projectDir);
	beforeLoading(resolve);
	try {
		return await import(resolve(), { with: attributes });
	} finally {
		trackCachedModules();
	}
}
