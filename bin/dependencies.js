/** Deletes the package's dependencies once the binary is built. They only serve to build it, and are larger than it. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { MANIFEST, ROOT } from "./package.js";

/** @typedef {{ location: string, path: string, to: string[] }} InstalledPackage `to` has its dependencies' locations. */

const OWN_FOLDER = join(ROOT, "node_modules");
const OWN_LOCATION = `node_modules/${MANIFEST.name}`;
/** The folder of Pi's npm packages, if we are one of them. */
const PI_FOLDER = join(ROOT, "..", "..");
const REMOVAL = { recursive: true, force: true, maxRetries: 5 };

export const isDevelopmentCheckout = existsSync(join(OWN_FOLDER, "@biomejs", "biome"));
/** A clone that is no development checkout is one that `pi install <git url>` made. */
const isClone = existsSync(join(ROOT, ".git"));
const isRunByNpm = process.env.npm_config_user_agent?.startsWith("npm/") ?? false;

/** Acts only on what npm installed for us. Other package managers link to a store, and a user's project is theirs. */
export function dropDependencies() {
	if (isDevelopmentCheckout) return;
	if (isClone) dropFromClone();
	else if (isPiPackage()) dropUnsharedFromPiFolder();
	// A global install keeps all its dependencies inside the package.
	else if (basename(dirname(ROOT)) === "node_modules" && hasEveryDependencyIn([OWN_FOLDER]))
		rmSync(OWN_FOLDER, REMOVAL);
}

/** @param {string[]} folders */
export function hasEveryDependencyIn(folders) {
	/** @param {string} name */
	const isInstalled = (name) => folders.some((folder) => existsSync(join(folder, name, "package.json")));
	return Object.keys(MANIFEST.dependencies).every(isInstalled);
}

function dropFromClone() {
	if (!isRunByNpm) return;
	rmSync(OWN_FOLDER, REMOVAL);
	// Each `pi update` would install a clone's dependencies again if their folders were missing.
	for (const name of Object.keys(MANIFEST.dependencies)) mkdirSync(join(OWN_FOLDER, name), { recursive: true });
}

function isPiPackage() {
	const manifest = join(PI_FOLDER, "package.json");
	// npm writes its lock file after the first install's scripts have run.
	const usesNpm = isRunByNpm || existsSync(join(PI_FOLDER, "node_modules", ".package-lock.json"));
	return usesNpm && existsSync(manifest) && readFileSync(manifest, "utf8").includes('"pi-extensions"');
}

/**
 * All of Pi's packages share one `node_modules`, so whatever another one needs stays. Whole folders go, which npm
 * notices: its next install brings them back, for a new package that needs one or for our own upgrade.
 */
function dropUnsharedFromPiFolder() {
	const query = spawnSync('npm query "*"', { shell: true, cwd: PI_FOLDER, encoding: "utf8", maxBuffer: 2 ** 28 });
	if (query.status !== 0) return;
	/** @type {InstalledPackage[]} */
	const installed = JSON.parse(query.stdout);
	const byLocation = new Map(installed.map((each) => [each.location, each]));
	if (realpathSync(byLocation.get(OWN_LOCATION)?.path ?? PI_FOLDER) !== realpathSync(ROOT)) return;

	const ours = reachableFrom(byLocation.get(OWN_LOCATION)?.to ?? [], byLocation);
	const others = [...byLocation.keys()].filter((location) => !ours.has(location));
	// From here on our own package leads nowhere, also for an extension that depends on it for the API.
	byLocation.delete(OWN_LOCATION);
	const needed = [...reachableFrom(others, byLocation)];
	for (const location of ours) {
		const holdsNeeded = needed.some((other) => `${other}/`.startsWith(`${location}/`));
		if (location.startsWith("node_modules/") && !holdsNeeded) rmSync(join(PI_FOLDER, location), REMOVAL);
	}
}

/**
 * These locations, and those of all that they depend on.
 * @param {string[]} locations
 * @param {Map<string, InstalledPackage>} byLocation
 */
function reachableFrom(locations, byLocation) {
	const found = new Set(locations);
	// A loop over a set also visits what is added meanwhile.
	for (const location of found) for (const next of byLocation.get(location)?.to ?? []) found.add(next);
	return found;
}
