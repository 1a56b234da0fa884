/**
 * A file that is moved in from where no snapshot reaches, and rewritten in the same call, looks like any new file. The
 * only trace is that a path which the call's text names is gone afterwards.
 */
import { lstat, readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { expandHome, nativePath } from "../common/paths.ts";
import { isRecord, within } from "../common/values.ts";
import type { Folders } from "./folders.ts";

const MAY_TAKE_FILES_AWAY = /\b(mv|rm|move|remove|rename|unlink)|os\.replace/i;
/** A shell word with its quoted parts, then the text within each kind of quotes, then a bare word, as inside a cell's string. */
const WORDS = [
	/((?:\\ |"[^"\n]*"|'[^'\n]*'|[^\s"';&|<>(),])+)/g,
	/"([^"\n]+)"/g,
	/'([^'\n]+)'/g,
	/((?:\\+ |[^\s"'`;&|<>(),])+)/g,
];
const MAX_TEXT_LENGTH = 100_000;
const MAX_PATH_LENGTH = 1_000;
const MAX_PATHS = 500;
/** A drive that does not answer must not hold a call up. */
const MAX_WAIT_MS = 500;

/** The paths that one run's calls name, that existed before the run, and that no snapshot sees. */
export class NamedFiles {
	readonly #cwd: string;
	readonly #runStartedAt: number;
	readonly #present = new Set<string>();

	constructor(cwd: string, runStartedAt: number) {
		this.#cwd = cwd;
		this.#runStartedAt = runStartedAt;
	}

	/** Takes a tool's arguments, before the call runs. The entries of the `listed` folders are known without this. */
	async notice(input: unknown, listed: Folders): Promise<void> {
		const texts = Object.values(isRecord(input) ? input : [input]).filter((value) => typeof value === "string");
		const text = texts.join("\n").slice(0, MAX_TEXT_LENGTH);
		if (!MAY_TAKE_FILES_AWAY.test(text)) return;
		const workdir = isRecord(input) && typeof input.workdir === "string" ? input.workdir : ".";
		const paths = pathsNamedIn(text, resolve(this.#cwd, workdir)).filter((path) => !listed.has(dirname(path)));
		await within(MAX_WAIT_MS, Promise.all(paths.slice(0, MAX_PATHS).map((path) => this.#addIfOlder(path))));
	}

	/** Returns each path once, after it has gone. */
	async takeGone(): Promise<string[]> {
		const gone: string[] = [];
		const check = (path: string) => lstat(path).catch(() => this.#present.delete(path) && gone.push(path));
		if (this.#present.size > 0) await within(MAX_WAIT_MS, Promise.all([...this.#present].map(check)));
		return gone.toSorted();
	}

	async #addIfOlder(pattern: string): Promise<void> {
		const [start, ...rest] = basename(pattern).split(/[*?[{]/);
		const names = rest.length > 0 ? await readdir(dirname(pattern)).catch(() => []) : [];
		const matches = names.filter((name) => name.startsWith(start ?? "")).slice(0, MAX_PATHS);
		for (const path of [pattern, ...matches.map((name) => join(dirname(pattern), name))]) {
			const stats = await lstat(path).catch(() => undefined);
			if (stats && stats.birthtimeMs < this.#runStartedAt) this.#present.add(path);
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
