import { mkdirSync, realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expandHome } from "../common/paths.ts";
import { create, lstat, move } from "../patch/disk.ts";

/**
 * Saves a generated PNG under a new name and as `latest.png`, and returns the first path. With `confined`, `outputDir`
 * is a real path that the sandbox has allowed, and the save fails if a command has since put a link in its way.
 */
export function saveImage(base64: string, cwd: string, outputDir: string, confined: boolean): string {
	const bytes = Buffer.from(base64, "base64");
	if (bytes.toString("latin1", 0, 4) !== "\x89PNG")
		throw new Error("The service sent something that is not a PNG image.");
	const dir = resolve(cwd, expandHome(outputDir));
	if (confined) createFolders(dir);
	else mkdirSync(dir, { recursive: true });
	const realDir = confined ? dir : realpathSync.native(dir);
	const time = new Date().toISOString().replace(/[-:]|\..*/g, "");
	const name = `${time}-${crypto.randomUUID().slice(0, 8)}.png`;
	for (const each of [name, `${name}.tmp`]) create(join(realDir, each), { kind: "file", bytes });
	// A rename replaces `latest.png` itself. A write would follow a link that a cloned project put there.
	move(join(realDir, `${name}.tmp`), join(realDir, "latest.png"));
	return join(dir, name);
}

function createFolders(dir: string): void {
	if (lstat(dir)) return;
	createFolders(dirname(dir));
	create(dir, { kind: "directory" });
}
