/** Compiles the CLI, the helpers and a built extension into one executable. */
import { join } from "node:path";
import type { BunPlugin } from "bun";
import { ROOT } from "./extension.ts";
import { voiceAssets } from "./voice-assets.ts";

/** Ink imports React's developer tools only in development, but the bundler still wants the package. */
const noDevtools: BunPlugin = {
	name: "no-devtools",
	setup(build) {
		build.onResolve({ filter: /^react-devtools-core$/ }, ({ path }) => ({ path, namespace: "absent" }));
		build.onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: "export default {};", loader: "js" }));
	},
};

export async function buildBinary(outfile: string, target = `${process.platform}-${process.arch}`): Promise<void> {
	await Bun.build({
		entrypoints: [join(ROOT, "scripts", "main.ts")],
		// The autoloads would run the working directory's bunfig.toml preload and read its .env.
		compile: { outfile, autoloadBunfig: false, autoloadDotenv: false, autoloadPackageJson: true },
		format: "esm",
		bytecode: true,
		splitting: true,
		minify: { syntax: true, whitespace: true },
		define: { "process.env.NODE_ENV": '"production"' },
		plugins: [noDevtools, voiceAssets(target)],
	});
}
