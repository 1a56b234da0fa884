/**
 * Content that is moved in from where no snapshot reaches, and rewritten in the same call, looks like any new file. The
 * only trace is that a path which the call's text names is gone afterwards, or has been written.
 */
import { lstat, readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { expandHome, nativePath } from "../common/paths.ts";
import { within } from "../common/values.ts";
import type { Folders } from "./folders.ts";

/** A shell word with its quoted parts, then the text within each kind of quotes, then a bare word, as inside a cell's string. */
const WORDS = [
	/((?:\\ |"[^"\n]*"|'[^'\n]*'|[^\s"';&|<>(),])+)/g,
	/"([^"\n]+)"/g,
	/'([^'\n]+)'/g,
	/((?:\\+ |[^\s"'`;&|<>(),])+)/g,
];
const MAX_PATH_LENGTH = 1_000;
const MAX_PATHS = 500;
/** A drive that does not answer must not hold a call up. */
const MAX_WAIT_MS = 500;

/** The paths that one run's calls name, and what becomes of the older ones that no snapshot sees. */
export class NamedFiles {
	/** The words that may name an entry of a folder that the snapshots list. */
	readonly inListedFolders = new Set<string>();
	readonly #cwd: string;
	readonly #runStartedAt: number;
	/** Each path, with its time of writing if it is a file. */
	readonly #present = new Map<string, number | undefined>();

	constructor(cwd: string, runStartedAt: number) {
		this.#cwd = cwd;
		this.#runStartedAt = runStartedAt;
	}

	/** Takes a call's text, before it runs. The entries of the `listed` folders are left to the snapshots. */
	async notice(text: string, workdir: string, listed: Folders): Promise<void> {
		const named = pathsNamedIn(text, resolve(this.#cwd, workdir));
		for (const path of named) if (listed.has(dirname(path))) this.inListedFolders.add(path);
		const paths = named.filter((path) => !listed.has(dirname(path)));
		if (paths.length === 0) return;
		await within(MAX_WAIT_MS, Promise.all(paths.slice(0, MAX_PATHS).map((path) => this.#addIfOlder(path))));
	}

	/** Returns each path once, after it has gone or been written. */
	async takeChanged(): Promise<{ gone: string[]; written: string[] }> {
		const [gone, written]: [string[], string[]] = [[], []];
		const check = async ([path, writtenAt]: [string, number | undefined]) => {
			const stats = await lstat(path).catch(() => undefined);
			if (stats && (writtenAt ?? stats.mtimeMs) === stats.mtimeMs) return;
			if (this.#present.delete(path)) (stats ? written : gone).push(path);
		};
		if (this.#present.size > 0) await within(MAX_WAIT_MS, Promise.all([...this.#present].map(check)));
		return { gone: gone.toSorted(), written };
	}

	async #addIfOlder(pattern: string): Promise<void> {
		const [start, ...rest] = basename(pattern).split(/[*?[{]/);
		const names = rest.length > 0 ? await readdir(dirname(pattern)).catch(() => []) : [];
		const matches = names.filter((name) => name.startsWith(start ?? "")).slice(0, MAX_PATHS);
		for (const path of [pattern, ...matches.map((name) => join(dirname(pattern), name))]) {
			const stats = await lstat(path).catch(() => undefined);
			if (stats && stats.birthtimeMs < this.#runStartedAt && !this.#present.has(path))
				this.#present.set(path, stats.isFile() ? stats.mtimeMs : undefined);
		}
	}
}

function pathsNamedIn(text: string, cwd: string): string[] {
	const asPath = (word: string) =>
		nativePath(expandHome(word.replace(/\\*["']|\\+(?= )/g, "").replace(/^\$(HOME|\{HOME\})/, "~")));
	// Windows would take two leading slashes for the name of a server, and contact it.
	const isLocal = (path: string) => path.length < MAX_PATH_LENGTH && !/^[\\/]{2}/.test(path);
	const wordsAt = (pattern: RegExp) => [...text.matchAll(pattern)].map(([, word = ""]) => asPath(word)).filter(isLocal);
	const entered = wordsAt(/\b(?:cd|pushd) +((?:"[^"\n]*"|'[^'\n]*'|[^\s"';&|)])+)/g).slice(0, 3);
	const words = [...new Set(WORDS.flatMap(wordsAt))];
	const bases = [cwd, ...entered.map((folder) => resolve(cwd, folder))];
	return [...new Set(bases.flatMap((base) => words.map((word) => resolve(base, word))))];
}
