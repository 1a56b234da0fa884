/** `bun run pi:link-checkout -- <path>` develops against a built checkout of Pi, until the next `bun install`. */
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { linkPi } from "../bin/pi-links.js";
import { devDependencies } from "../package.json";
import { explainError, UserError } from "../src/common/errors.ts";
import { runProgram } from "../src/install/run-program.ts";

const SCOPE = "@earendil-works/";
const BUILD_IT = "Run `npm install && npm run build` in that checkout.";
/** What the extension takes from pi-ai to read transcripts and stream replies. */
const NEEDED_EXPORTS = ["contentText", "getCurrentSystemPrompt", "normalizeContext", "lazyStream", "calculateCost"];

async function link(checkout: string): Promise<void> {
	const manifests = new Map<string, { dir: string; main?: string; bin?: { pi?: string } }>();
	for (const path of new Bun.Glob("packages/*/package.json").scanSync({ cwd: checkout, absolute: true })) {
		const manifest = await Bun.file(path).json();
		manifests.set(manifest.name, { ...manifest, dir: dirname(path) });
	}
	function built(name: string) {
		const found = manifests.get(name);
		if (!found) throw new UserError(`${checkout} has no ${name} under packages/.`, "Name the root of a Pi checkout.");
		const main = join(found.dir, found.main ?? "dist/index.js");
		if (!existsSync(main)) throw new UserError(`${main} is missing.`, BUILD_IT);
		return { ...found, main };
	}
	const names = Object.keys(devDependencies).filter((name) => name.startsWith(SCOPE));
	const folders = new Map(names.map((name) => [name.slice(SCOPE.length), built(name).dir]));

	const ai = await import(built(`${SCOPE}pi-ai`).main);
	const absent = NEEDED_EXPORTS.filter((name) => !(name in ai));
	if (absent.length > 0) throw new UserError(`That pi-ai does not export ${absent.join(", ")}.`, BUILD_IT);
	const agent = built(`${SCOPE}pi-coding-agent`);
	const cli = join(agent.dir, agent.bin?.pi ?? "dist/cli.js");
	const { output, fault } = await runProgram([process.execPath, cli, "--version"]);
	if (fault) throw new UserError(`${cli} does not start: ${fault}`, BUILD_IT);

	linkPi(folders);
	console.log(`Linked Pi ${output}. \`bun install\` brings back the published packages.`);
	console.log(`Try it: bun run build && node ${cli} --no-extensions -e dist/extension`);
}

const [path] = process.argv.slice(2).filter((word) => word !== "--");
if (!path) {
	console.error("Name a checkout of Pi.\nUsage: bun run pi:link-checkout -- <path>");
	process.exit(2);
}
await link(resolve(path)).catch((error) => {
	console.error(explainError(error));
	process.exitCode = 1;
});
