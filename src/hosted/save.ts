import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expandHome } from "../common/paths.ts";

/** Saves a generated PNG under a new name and as `latest.png`, and returns the first path. */
export function saveImage(base64: string, cwd: string, outputDir: string): string {
	const bytes = Buffer.from(base64, "base64");
	if (bytes.toString("latin1", 0, 4) !== "\x89PNG")
		throw new Error("The service sent something that is not a PNG image.");
	const dir = resolve(cwd, expandHome(outputDir));
	mkdirSync(dir, { recursive: true });
	const time = new Date().toISOString().replace(/[-:]|\..*/g, "");
	const path = join(dir, `${time}-${crypto.randomUUID().slice(0, 8)}.png`);
	writeFileSync(path, bytes, { flag: "wx" });
	// A rename replaces `latest.png` itself. A write would follow a link that a cloned project put there.
	writeFileSync(`${path}.tmp`, bytes, { flag: "wx" });
	renameSync(`${path}.tmp`, join(dir, "latest.png"));
	return path;
}
