/** Swaps the published Pi packages in `node_modules` for links to a checkout, and back. */
import { existsSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./package.js";

const INSTALLED = join(ROOT, "node_modules", "@earendil-works");
const SET_ASIDE = join(ROOT, "node_modules", ".published-pi");

/** @param {Map<string, string>} folders The checkout's folder for each package's name within the scope. */
export function linkPi(folders) {
	unlinkPi();
	mkdirSync(SET_ASIDE);
	for (const [name, folder] of folders) {
		renameSync(join(INSTALLED, name), join(SET_ASIDE, name));
		symlinkSync(folder, join(INSTALLED, name), "junction");
	}
}

/** `bun install` would keep a link whose version matches the manifest's, so `postinstall` calls this. */
export function unlinkPi() {
	for (const name of existsSync(SET_ASIDE) ? readdirSync(SET_ASIDE) : []) {
		const path = join(INSTALLED, name);
		if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) continue;
		unlinkSync(path);
		renameSync(join(SET_ASIDE, name), path);
	}
	rmSync(SET_ASIDE, { recursive: true, force: true });
}
