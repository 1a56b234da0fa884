/** Which parts of a git repository a commit has to write, and which parts make git run programs. */
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ifPresent } from "../common/files.ts";
import { expandHome } from "../common/paths.ts";
import { inspect, isWithin, realPath } from "./paths.ts";
import type { Protected } from "./protocol.ts";

const MAX_POINTER_BYTES = 4096;
const GIT_TIMEOUT_MS = 5000;
/** A submodule's name may hold slashes, and it may have submodules of its own. */
const MAX_MODULE_DEPTH = 8;
/** How git's config spells true. A key without a value is true too. */
const TRUE = /^(true|yes|on|1|)$/i;

export interface Repository {
	/** The folder that holds `.git`. */
	workTree: string;
	/** Where objects, refs, config and hooks are. A linked worktree shares the main one's. */
	commonDir: string;
}

/** The repository that a folder belongs to. */
export function findRepository(folder: string): Repository | undefined {
	const dotGit = join(folder, ".git");
	const stats = inspect(dotGit);
	if (stats?.isFile()) return { workTree: folder, commonDir: followGitFile(dotGit) ?? dotGit };
	// A `.git` that is a link is not followed: whoever made it would choose what becomes writable.
	if (stats && isGitDir(dotGit)) return { workTree: folder, commonDir: dotGit };
	return dirname(folder) === folder ? undefined : findRepository(dirname(folder));
}

/** Git recognises its folder by HEAD, but a command can delete that. The config is protected, so we go by it. */
const isGitDir = (folder: string) => inspect(join(folder, "config"))?.isDirectory() === false;

/**
 * A linked worktree or a submodule has a `.git` file that names its real folder. Anyone can write such a file, so it
 * counts only if that folder names this work tree in return, or lies inside it.
 */
function followGitFile(dotGit: string): string | undefined {
	const named = /^gitdir: (.+)/.exec(readSmallFile(dotGit))?.[1];
	if (!named) return undefined;
	const gitDir = realPath(resolve(dirname(dotGit), named));
	if (isWithin(dirname(dotGit), gitDir) && gitDir !== dirname(dotGit) && isGitDir(gitDir)) return gitDir;
	const pointsAt = (path: string | undefined) => path && realPath(resolve(gitDir, path.trim()));
	if (basename(dirname(gitDir)) === "worktrees" && pointsAt(readSmallFile(join(gitDir, "gitdir"))) === dotGit) {
		return dirname(dirname(gitDir));
	}
	const workTree = /^\s*worktree = "?([^"\n]+)/m.exec(readSmallFile(join(gitDir, "config")))?.[1];
	return pointsAt(workTree) === dirname(dotGit) ? gitDir : undefined;
}

function readSmallFile(path: string): string {
	const stats = inspect(path);
	return stats?.isFile() && stats.size <= MAX_POINTER_BYTES ? readFileSync(path, "utf8") : "";
}

/** Everything in a repository that decides which programs git runs. `git` is the program, if there is one. */
export function protectedGitPaths({ workTree, commonDir }: Repository, git: string | undefined): Protected[] {
	const dotGit = join(workTree, ".git");
	const { paths, values } = readConfig({ workTree, commonDir }, git);
	const worktreeConfig = (gitDir: string): Protected => ({
		path: join(gitDir, "config.worktree"),
		placeholder: values.has("extensions.worktreeconfig") ? { text: "" } : undefined,
	});
	// Git takes config and hooks from the folder that `commondir` names, so the placeholder names the folder it lies in.
	// But any `commondir` makes git ignore `core.bare` and `core.worktree`, and take the wrong folder for its work tree.
	const isBare =
		TRUE.test(values.get("core.bare") ?? "false") ||
		/^\s*bare = true/m.test(readSmallFile(join(commonDir, "config.worktree")));
	const mustStayMissing = isBare || (commonDir === dotGit && values.has("core.worktree"));
	const commonDirPointer = (gitDir: string): Protected => ({
		path: join(gitDir, "commondir"),
		...(gitDir === commonDir && mustStayMissing ? { deleteIfCreated: true } : { placeholder: { text: "./\n" } }),
	});
	const realCommonDir = realPath(commonDir);
	if (!inspect(realCommonDir)?.isDirectory()) return [{ path: dotGit }, ...paths];
	return [
		...(dotGit === commonDir ? [] : [{ path: dotGit }]),
		...[commonDir, ...submoduleGitDirs(join(commonDir, "modules"))].flatMap((gitDir): Protected[] => [
			{ path: join(gitDir, "hooks"), placeholder: "folder" },
			{ path: join(gitDir, "config"), placeholder: { text: "" } },
			commonDirPointer(gitDir),
			worktreeConfig(gitDir),
		]),
		...subfolders(join(commonDir, "worktrees")).flatMap((gitDir) => [
			{ path: join(gitDir, "commondir") },
			{ path: join(gitDir, "gitdir") },
			worktreeConfig(gitDir),
		]),
		...paths,
	];
}

function submoduleGitDirs(folder: string, depth = 0): string[] {
	if (depth > MAX_MODULE_DEPTH) return [];
	return subfolders(folder).flatMap((child) =>
		isGitDir(child)
			? [child, ...submoduleGitDirs(join(child, "modules"), depth + 1)]
			: submoduleGitDirs(child, depth + 1),
	);
}

function subfolders(folder: string): string[] {
	const entries = ifPresent(() => readdirSync(folder, { withFileTypes: true })) ?? [];
	return entries.filter((entry) => entry.isDirectory()).map((entry) => join(folder, entry.name));
}

/**
 * Git's settings, and the paths that they come from or take hooks from. Those paths can lie in the work tree,
 * as husky's hooks do.
 */
function readConfig({ workTree, commonDir }: Repository, git: string | undefined) {
	const options = { cwd: workTree, encoding: "utf8", timeout: GIT_TIMEOUT_MS } as const;
	// The repository's config is included by name, because git skips the config of a repository that is damaged or belongs to another user.
	const args = ["-c", `include.path=${join(commonDir, "config")}`, "config", "--list", "--show-origin", "--null"];
	const listing = (git && spawnSync(git, args, options).stdout) || "";
	const paths: Protected[] = [];
	const values = new Map<string, string>();
	for (const [, origin = "", key = "", value = ""] of listing.matchAll(/([^\0]*)\0([^\0\n]*)\n?([^\0]*)\0/g)) {
		const file = resolve(workTree, origin.replace(/^file:/, ""));
		if (origin.startsWith("file:")) paths.push({ path: file });
		values.set(key, value);
		if (!value) continue;
		if (key === "core.hookspath") {
			const hooks = resolve(workTree, expandHome(value));
			paths.push({ path: hooks, placeholder: "ignored-folder" });
			// Husky's hooks in `.husky/_` only start the scripts of the same names in the folder above.
			if (basename(hooks) === "_" && dirname(hooks) !== workTree) paths.push({ path: dirname(hooks) });
		}
		if (/^include(if\..*)?\.path$/.test(key)) {
			paths.push({ path: resolve(dirname(file), expandHome(value)), placeholder: { text: "" } });
		}
	}
	return { paths, values };
}
