/** The extensions that Pi would load, found the way Pi finds them: packages, listed paths and the extensions folder. */
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, matchesGlob, relative, resolve } from "node:path";
import { ancestors, expandHome } from "../common/paths.ts";
import { isRecord } from "../common/values.ts";
import { entryValue } from "../config/document.ts";
import { readEntries, type Scope, type SettingsLocation } from "../config/load.ts";
import { type ListEdit, piList } from "./pi-settings.ts";
import { ifReadable, isFile } from "./system.ts";

export interface PiExtension {
	/** The package's name, or else its folder's or file's. */
	name: string;
	scope: Scope;
	/** The agent directory, or the project's `.pi`. */
	baseDir: string;
	/** Its folder or only file. A package that Pi has yet to download has none on the disk. */
	root: string;
	/** The files that Pi loads, as far as they are named without a glob. */
	entries: string[];
	/** Set for a package: the item for `packages` that loads it from another agent directory, such as the self-test's. */
	asPackage?: object;
	/** The edits to Pi's settings that switch it off. */
	disable: ListEdit[];
}

/** The extensions that are switched on, in the order in which Pi loads them. Throws when Pi's settings are broken. */
export function listExtensions({ agentDir, trustedProject }: SettingsLocation): PiExtension[] {
	const inScope = (scope: Scope, baseDir: string) => [...looseExtensions(scope, baseDir), ...packages(scope, baseDir)];
	return [...(trustedProject ? inScope("project", join(trustedProject, ".pi")) : []), ...inScope("global", agentDir)];
}

function packages(scope: Scope, baseDir: string): PiExtension[] {
	return piList(baseDir, "packages").flatMap((before) => {
		const filter = isRecord(before) ? before : { source: before };
		if (typeof filter.source !== "string") return [];
		const root = packageRoot(filter.source.trim(), baseDir);
		const patterns = Array.isArray(filter.extensions) ? filter.extensions.map(String) : undefined;
		const all = entriesOf(root);
		// Pi ignores the filter of a package that is a single file.
		const single = isFile(root);
		const entries = all.filter((file) => single || !isFile(file) || isEnabled(file, patterns ?? [], root));
		if (!single && (patterns?.length === 0 || (all.length > 0 && entries.length === 0))) return [];
		const asPackage = existsSync(root) ? { ...filter, source: root } : filter;
		const disable: ListEdit[] = [
			{ list: "packages", before, after: single ? undefined : { ...filter, extensions: [] } },
		];
		return { name: nameOf(root), scope, baseDir, root, entries, asPackage, disable };
	});
}

/** Where Pi keeps a package whose source is an npm name, a git address or a path. */
function packageRoot(source: string, baseDir: string): string {
	const npm = /^npm:\s*(@?[^@]+)/.exec(source)?.[1];
	if (npm) return join(baseDir, "npm", "node_modules", npm);
	const git = /^(?:git:\s*(?:\w+:\/\/)?|(?:https?|ssh):\/\/)\/*(?:[^@/]+@)?([^:/]+)(?::\d+(?=\/))?[:/]([^@#]+)/.exec(
		source,
	);
	if (!git) return resolve(baseDir, expandHome(source));
	const [, host = "", path = ""] = git;
	return join(baseDir, "git", /\.|^localhost$/.test(host) ? "" : "github.com", host, path.replace(/(\.git)?\/*$/, ""));
}

/** The extensions that are not packages: the paths under `extensions` in the settings, and the `extensions` folder. */
function looseExtensions(scope: Scope, baseDir: string): PiExtension[] {
	const listed = piList(baseDir, "extensions").map(String);
	const overrides = listed.filter((item) => /^[!+-]/.test(item));
	const paths = listed.filter((item) => !overrides.includes(item)).map((path) => resolve(baseDir, expandHome(path)));
	const roots = [...paths, join(baseDir, "extensions")].flatMap((path) =>
		entriesOf(path).length > 0 ? path : childrenOf(path),
	);
	return [...new Set(roots)].flatMap((root) => {
		const entries = entriesOf(root).filter((file) => isEnabled(file, overrides, baseDir));
		const disable = entries.map((file): ListEdit => ({ list: "extensions", after: `-${file}` }));
		return entries.length > 0 ? { name: nameOf(root), scope, baseDir, root, entries, disable } : [];
	});
}

function childrenOf(dir: string): string[] {
	const names = ifReadable(() => readdirSync(dir)) ?? [];
	return names.filter((name) => !name.startsWith(".") && name !== "node_modules").map((name) => join(dir, name));
}

function manifestValue(dir: string, key: string): unknown {
	return entryValue(readEntries(join(dir, "package.json"), []) ?? new Map(), key);
}

/** The files that Pi loads from a folder or file: those that its manifest names, or else its index. */
function entriesOf(root: string): string[] {
	if (isFile(root)) return /\.[jt]s$/.test(root) ? [root] : [];
	const named = [manifestValue(root, "pi.extensions") ?? []].flat().map((path) => resolve(root, String(path)));
	const present = named.filter(existsSync).flatMap((path) => (isFile(path) ? path : (indexOf(path) ?? path)));
	return present.length > 0 ? present : [indexOf(root) ?? []].flat();
}

function indexOf(dir: string): string | undefined {
	return ["index.ts", "index.js"].map((name) => join(dir, name)).find(existsSync);
}

/** An extension's name. A single file takes the name of the package whose manifest lists it, if there is one. */
function nameOf(root: string): string {
	const owner = isFile(root) ? ancestors(dirname(root)).find((dir) => entriesOf(dir).includes(root)) : root;
	return String((owner && manifestValue(owner, "name")) ?? basename(owner ?? root).replace(/\.[jt]s$/, ""));
}

/** Pi's filter: plain patterns include, `!` excludes, and `+` and `-` force one exact path in or out. */
function isEnabled(file: string, patterns: string[], baseDir: string): boolean {
	const exact = (sign: string) =>
		patterns.some((item) => item[0] === sign && resolve(baseDir, expandHome(item.slice(1))) === file);
	const spellings = [relative(baseDir, file), basename(file), file];
	const matches = (glob: string) => spellings.some((path) => matchesGlob(path, expandHome(glob)));
	const includes = patterns.filter((item) => !/^[!+-]/.test(item));
	const excluded = patterns.some((item) => item[0] === "!" && matches(item.slice(1)));
	return !exact("-") && (exact("+") || (!excluded && (includes.length === 0 || includes.some(matches))));
}
