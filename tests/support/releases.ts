/** Other programs and other Pi releases, installed on first use into a cache. They are not dependencies. */
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "pi-codex-dev");

/** Installs `name@version` from npm and resolves to the package's folder. */
export async function release(name, version) {
	const dir = join(CACHE, `${name.replace("/", "+")}@${version}`);
	if (!existsSync(dir)) {
		mkdirSync(CACHE, { recursive: true });
		const draft = mkdtempSync(`${dir}.`);
		await Bun.write(join(draft, "package.json"), "{}");
		await Bun.$`${process.execPath} add --linker hoisted ${`${name}@${version}`}`.cwd(draft).quiet();
		// Another test process may have finished first.
		if (existsSync(dir)) rmSync(draft, { recursive: true });
		else renameSync(draft, dir);
	}
	return join(dir, "node_modules", name);
}

/** The `cli.js` of a Pi release, for the sandbox's `piCli`. */
export async function piRelease(version, name = "@earendil-works/pi-coding-agent") {
	const dir = await release(name, version);
	return join(dir, (await Bun.file(join(dir, "package.json")).json()).bin.pi);
}

/** Codex CLI's native executable. */
export async function codexCli() {
	const scope = join(await release("@openai/codex", "0.177.4"), "..");
	const [path] = new Bun.Glob("codex-*/vendor/**/codex{,.exe}").scanSync({ cwd: scope, absolute: true });
	return path;
}
