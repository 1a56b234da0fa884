/**
 * Finds the files that a repository tracks although an ignore pattern matches them or a folder above them, such as
 * `.vscode/settings.json`. Git does not count those as ignored, so snapshots must not either. A pattern of the outer
 * repository can also match files that a submodule tracks.
 */
import { dirname, join } from "node:path";
import { type Folders, lstatIfAny } from "./folders.ts";
import type { PrivateGit } from "./git.ts";
import { findRepository } from "./repository.ts";

interface Listing {
	/** Changes whenever git writes the repository's index. */
	fingerprint: string;
	files: string[];
}

export class TrackedFiles {
	readonly #git: PrivateGit;
	readonly #findIgnored: (paths: string[]) => Promise<Set<string>>;
	/** By the root of each repository. */
	#listings = new Map<string, Listing>();

	constructor(git: PrivateGit, findIgnored: (paths: string[]) => Promise<Set<string>>) {
		this.#git = git;
		this.#findIgnored = findIgnored;
	}

	/** Absolute paths, as of the last `refresh`. */
	get files(): string[] {
		return [...this.#listings.values()].flatMap(({ files }) => files);
	}

	/** Every folder above one of the files. */
	get folders(): Set<string> {
		const folders = new Set<string>();
		for (const file of this.files)
			for (let dir = dirname(file); !folders.has(dir); dir = dirname(dir)) folders.add(dir);
		return folders;
	}

	/**
	 * Reads each index that has changed, of the work tree's repository and those in `folders`, and says whether any had.
	 * `onlyProject` are git's arguments that limit a listing of the work tree to the project.
	 */
	async refresh(folders: Folders, onlyProject: string[]): Promise<boolean> {
		const nested = [...folders].flatMap(([path, { names }]) => (names.includes("/.git/") ? path : []));
		const listings = new Map<string, Listing>();
		let hasChanged = false;
		for (const root of new Set([this.#git.workTree, ...nested])) {
			const repository = findRepository(root);
			if (repository?.root !== root) continue;
			const index = join(repository.gitDir, "index");
			const stats = lstatIfAny(index);
			if (!stats?.isFile()) continue;
			const fingerprint = `${stats.size} ${stats.ctimeMs}`;
			const known = this.#listings.get(root);
			hasChanged ||= known?.fingerprint !== fingerprint;
			// An index that cannot be read on its own, such as a split one, only means that these files are left out.
			const files =
				known?.fingerprint === fingerprint ? known.files : await this.#list(root, index, onlyProject).catch(() => []);
			listings.set(root, { fingerprint, files });
		}
		this.#listings = listings;
		return hasChanged;
	}

	async #list(root: string, index: string, onlyProject: string[]): Promise<string[]> {
		const list = async (...args: string[]) => {
			const names = await this.#git.fields(["ls-files", "-z", "--cached", ...args], { env: { GIT_INDEX_FILE: index } });
			return names.map((name) => join(root, name));
		};
		if (root === this.#git.workTree) return list("--ignored", "--exclude-standard", ...onlyProject);
		// A nested repository's index names its files from its own root, so git cannot match them to our patterns itself.
		return [...(await this.#findIgnored(await list()))];
	}
}
