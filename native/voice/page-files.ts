/** The phone page's files. A compiled binary has their result in place of this module (scripts/build/voice-assets.ts). */
import { basename, join } from "node:path";

const PAGE = join(import.meta.dir, "page");
const STATIC = ["index.html", "style.css", "conversation.css", "icon.png", "manifest.webmanifest"];

/** Bundles the page, and gives each of its files as base64, by name. */
export async function pageFiles(): Promise<Record<string, string>> {
	const entrypoints = ["main.ts", "worklet.ts"].map((name) => join(PAGE, name));
	const { outputs } = await Bun.build({ entrypoints, target: "browser", minify: true });
	const files: [string, Blob][] = [
		...outputs.map((output): [string, Blob] => [basename(output.path), output]),
		...STATIC.map((name): [string, Blob] => [name, Bun.file(join(PAGE, name))]),
	];
	const encoded = files.map(async ([name, blob]) => [name, Buffer.from(await blob.arrayBuffer()).toString("base64")]);
	return Object.fromEntries(await Promise.all(encoded));
}
