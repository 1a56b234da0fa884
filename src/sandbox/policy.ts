/**
 * The sandbox: what the model's processes may write, read and reach, and the system mechanism that enforces it.
 *
 * The settings and the project give a `Policy`. `start.ts` turns it into a `Place`, whose `wrap` prefixes a command line
 * with bubblewrap or Seatbelt. The shell helper, the TOML tool helper and the Notebook kernel each start inside once, so
 * a command costs no more than outside. What Pi's own process does for the model, such as applying a patch, is checked
 * against the same policy with `mayWrite` and `refuseSecret`.
 *
 * - policy.ts: builds the policy and answers whether a path may be written
 * - git.ts, secrets.ts: the paths in a repository that need protection, and the login files
 * - protocol.ts, place.ts: the types shared with the keeper (native/sandbox) and with other features
 * - start.ts: starts the sandbox of this system, which is bubblewrap.ts on Linux and seatbelt.ts on macOS
 * - namespaces.ts: the idle process that holds a session's Linux namespaces
 * - prefix.ts: which commands an approved prefix covers
 * - model-texts.ts: what the model is told about the policy and about failures
 * - paths.ts, programs.ts, processes.ts: following links, finding system programs, and ending sandboxed processes
 */
import { join, relative, resolve, sep } from "node:path";
import { expandHome, statePath } from "../common/paths.ts";
import { findRepository, protectedGitPaths, type Repository } from "./git.ts";
import { inspect, isWithin, linksIn, mayBeWithin, realPath, tracePath } from "./paths.ts";
import { findSystemProgram } from "./programs.ts";
import type { Policy, Protected } from "./protocol.ts";
import { codexHomes, secretFiles } from "./secrets.ts";

/** The temporary folder of a Pi session. It holds programs that the session's commands run, perhaps unsandboxed. */
export const SESSION_FOLDER = /^pi-codex-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Pi loads compiled extensions and modules from these caches in the temporary folder. */
const CODE_CACHES = ["jiti", "node-compile-cache"];

export interface PolicySource {
	mode: Policy["mode"];
	network: boolean;
	writableRoots: readonly string[];
	cwd: string;
	temp: string;
	agentDir: string;
	/** Files and folders of pi-codex itself, which run outside the sandbox. */
	ownCode: readonly string[];
}

export function buildPolicy(source: PolicySource): Policy {
	const { mode, network, writableRoots, agentDir, ownCode } = source;
	const [project, temp] = [realPath(source.cwd), realPath(resolve(source.temp))];
	const checkpoints = realPath(statePath(agentDir, "notebook"));
	const base = { mode, network, project, temp, agentDir, checkpoints, secret: secretFiles(agentDir) };
	if (mode === "read-only") return { ...base, writable: [], protected: [], repositoryId: "" };

	const repository = findRepository(project);
	const configuredRoots = writableRoots.map((root) => resolve(project, expandHome(root)));
	const extraRoots = configuredRoots
		.filter((root) => !passesWritableLink(root, [project, temp, ...configuredRoots.map(realPath)]))
		.map(realPath);
	const roots = [project, temp, ...extraRoots, ...(repository ? [repository.commonDir] : [])];
	const git = findSystemProgram("git", roots);
	const repositories = [repository, ...extraRoots.map(findRepository)].filter((each) => each !== undefined);
	const inProject: Protected[] = [
		{ path: join(project, ".pi"), placeholder: repository ? "ignored-folder" : "folder" },
		...protectedNewRepository(project, repository),
		...repositories.flatMap((each) => protectedGitPaths(each, git)),
	];
	// A hook or an extension is often a link to a script in the work tree. A link to the whole project is left out.
	const links = inProject.flatMap(({ path }) => linksIn(path)).filter((link) => !isWithin(realPath(link), project));
	const protectedPaths: Protected[] = [
		{ path: agentDir, placeholder: "folder" },
		...inProject,
		...links.map((path) => ({ path })),
		...[...ownCode, ...extraRoots.map((root) => join(root, ".pi"))].map((path) => ({ path })),
		// Codex keeps its worktrees in its own folder, so that can be where the project is.
		...codexHomes().flatMap((path) => (isWithin(realPath(path), project) ? [] : { path })),
		...CODE_CACHES.map((name) => ({ path: join(temp, name), placeholder: "folder" as const })),
	];
	// Of two entries for one path, the first counts.
	const unique = [...Map.groupBy(protectedPaths, ({ path }) => path).values()].flatMap((same) => same.slice(0, 1));
	const isUsableRoot = (root: string) =>
		inspect(root)?.isDirectory() && !unique.some(({ path }) => isWithin(realPath(path), root));
	return {
		...base,
		writable: [...new Set(roots)].filter(isUsableRoot),
		protected: unique,
		repositoryId: repository ? `${repository.commonDir} ${inspect(repository.commonDir)?.ino}` : "",
	};
}

/**
 * Keeps a command from making the project a repository of its own, with hooks. The user's `git init` can fill an empty
 * folder. In a subfolder of a repository, though, a folder would make rg and editors stop looking for the real one.
 */
function protectedNewRepository(project: string, repository: Repository | undefined): Protected[] {
	if (repository?.workTree === project) return [];
	return [{ path: join(project, ".git"), placeholder: repository ? "broken-link" : "folder" }];
}

/** Whether a link in a writable folder leads to `path`. A command could plant one to choose what later ones may write. */
function passesWritableLink(path: string, writable: readonly string[]): boolean {
	return tracePath(path).steps.some(
		(step) => step.stats?.isSymbolicLink() && writable.some((root) => isWithin(root, step.path)),
	);
}

/** Whether the file, link or folder at `path` may be written, created or removed. Its parents must hold no links. */
export function mayWrite(policy: Policy, path: string): boolean {
	if (!policy.writable.some((root) => isWithin(root, path))) return false;
	const [nameInTemp = ""] = relative(policy.temp, path).split(sep);
	if (SESSION_FOLDER.test(nameInTemp.toLowerCase())) return false;
	return ![...policy.protected.map((each) => each.path), ...policy.secret].some((guarded) => {
		const { steps, real } = tracePath(guarded);
		const leadsToGuarded = steps.some((step) => step.stats && mayBeWithin(path, step.path));
		return mayBeWithin(real, path) || leadsToGuarded;
	});
}

/**
 * The real path of the folder for generated images, or undefined if the policy forbids the one that the settings name.
 * The default lies in `.pi`. That is safe for files that Pi's process names and has checked to be PNGs.
 */
export function allowedImageFolder(policy: Policy, wanted: string): string | undefined {
	const real = realPath(resolve(policy.project, expandHome(wanted)));
	const isInPiFolder = policy.writable.includes(policy.project) && isWithin(join(policy.project, ".pi"), real);
	const passesNoLink = real === resolve(policy.project, wanted);
	return (isInPiFolder && passesNoLink) || mayWrite(policy, join(real, "latest.png")) ? real : undefined;
}
