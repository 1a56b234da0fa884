/** Comparing paths by where they really lead. */
import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { dirname, join, parse, sep } from "node:path";

/** How many links Linux follows in one path. */
const MAX_LINKS = 40;
const SEPARATOR = process.platform === "win32" ? /[\\/]/ : "/";

/** One name that the system looks up on the way to a path. Without `stats`, nothing is there. */
export interface PathSegment {
	path: string;
	stats: Stats | undefined;
}

export function isWithin(folder: string, path: string): boolean {
	return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Ignores letter case and Unicode form, as some file systems do. It errs towards yes, so use it only to forbid. */
export function mayBeWithin(folder: string, path: string): boolean {
	const fold = (text: string) => text.normalize("NFC").toLowerCase();
	return isWithin(fold(folder), fold(path));
}

/** Leaves out each folder that lies in another. */
export function outermost(folders: readonly string[]): string[] {
	const unique = [...new Set(folders)];
	return unique.filter((folder) => !unique.some((other) => other !== folder && isWithin(other, folder)));
}

/** What is at a path, without following a link there. Undefined also when it cannot be looked at. */
export function inspect(path: string): Stats | undefined {
	try {
		return lstatSync(path, { throwIfNoEntry: false });
	} catch {
		return undefined;
	}
}

/**
 * Follows an absolute path as the system would. `steps` are the folders and links on the way, then the path's end or
 * the first name that is missing. Whoever can replace any of them decides what the path means.
 */
export function tracePath(path: string): { steps: PathSegment[]; real: string } {
	const steps: PathSegment[] = [];
	const namesIn = (text: string) => text.slice(parse(text).root.length).split(SEPARATOR);
	const names = namesIn(path);
	let real = parse(path).root;
	let links = 0;
	for (let name = names.shift(); name !== undefined; name = names.shift()) {
		if (name === "" || name === ".") continue;
		const next = join(real, name);
		const stats = inspect(next);
		if (name !== "..") steps.push({ path: next, stats });
		const target = stats?.isSymbolicLink() && ++links <= MAX_LINKS ? linkTarget(next) : undefined;
		if (target !== undefined) {
			names.unshift(...namesIn(target));
			real = parse(target).root || dirname(next);
		} else if (stats?.isDirectory()) real = next;
		else return { steps, real: join(next, ...names) };
	}
	return { steps, real };
}

/** Where a path leads, also if its end does not exist yet. */
export const realPath = (path: string) => tracePath(path).real;

export function linkTarget(path: string): string | undefined {
	try {
		return readlinkSync(path);
	} catch {
		return undefined;
	}
}

/** The links in a folder and in its subfolders, as deep as `.pi/extensions/name/index.ts`. Dependencies are left out. */
export function linksIn(folder: string, depth = 3): string[] {
	if (depth === 0 || !inspect(realPath(folder))?.isDirectory()) return [];
	try {
		return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
			const path = join(folder, entry.name);
			if (entry.isSymbolicLink()) return path;
			return entry.isDirectory() && entry.name !== "node_modules" ? linksIn(path, depth - 1) : [];
		});
	} catch {
		// Git and Pi, which run as the same user, cannot read such a folder either.
		return [];
	}
}
