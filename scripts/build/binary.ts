/** Compiles the CLI, the helpers and a built extension into one executable. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { BunPlugin } from "bun";
import type { Payload } from "../../src/install/payload.ts";
import { hostTarget } from "../../src/install/system.ts";
import { ROOT } from "./extension.ts";
import { signAdHoc, signatureFault } from "./mach-o-signature.ts";
import { voiceAssets } from "./voice-assets.ts";

/** Ink imports React's developer tools only in development, but the bundler still wants the package. */
const noDevtools: BunPlugin = {
	name: "no-devtools",
	setup(build) {
		build.onResolve({ filter: /^react-devtools-core$/ }, ({ path }) => ({ path, namespace: "absent" }));
		build.onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: "export default {};", loader: "js" }));
	},
};

export interface Target {
	/** Such as `linux-arm64-musl` or `win32-x64`. */
	name: string;
	/** The Bun executable of that system. */
	runtime: string;
}

export async function buildBinary(outfile: string, payload: Payload, target?: Target): Promise<void> {
	// Installed builds may be hard links to the old file, which must keep its bytes.
	rmSync(outfile, { force: true });
	const cross = target && {
		target: `bun-${target.name.replace("win32", "windows")}` as Bun.Build.CompileTarget,
		executablePath: target.runtime,
	};
	const system = target?.name ?? hostTarget();
	await Bun.build({
		entrypoints: [join(ROOT, "scripts", "main.ts")],
		// The autoloads would run the working directory's bunfig.toml preload and read its .env.
		compile: { outfile, autoloadBunfig: false, autoloadDotenv: false, autoloadPackageJson: true, ...cross },
		format: "esm",
		bytecode: true,
		splitting: true,
		minify: { syntax: true, whitespace: true },
		define: { "process.env.NODE_ENV": '"production"', EMBEDDED_PAYLOAD: JSON.stringify(JSON.stringify(payload)) },
		plugins: [noDevtools, voiceAssets(system)],
	});
	if (system.startsWith("darwin")) mendSignature(outfile);
}

function mendSignature(path: string): void {
	const file = readFileSync(path);
	if (signatureFault(file)) writeFileSync(path, signAdHoc(file, "pi-codex"));
}
