/**
 * The file that Pi loads, and the only one that its loader has to transpile. It puts Pi's modules on a global for the
 * bundled core, and loads that with the runtime's own `require`. The build fills in `BUILD`.
 *
 * Assumes: Pi's loader is jiti, which defines `jitiImport`, and it still resolves Pi's older `@mariozechner` package
 * names. Using those names lets a Pi that is too old start and show a message.
 *
 * If that fails: without those names, Pi starts with its own tools, and we say why. With another loader, nothing of
 * ours runs, and Pi reports that this file failed to load.
 */
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import type { BuildInfo } from "../../src/helper/builds.ts";

declare const BUILD: BuildInfo;
declare const jitiImport: unknown;

// In a Bun program that embeds Pi, jiti first lets Bun load this file, and Bun would download an old Pi for the names
// below. Throwing makes jiti load the file itself, with the running Pi's modules.
if (typeof jitiImport === "undefined") throw new Error("Only Pi's extension loader can load pi-codex.");

async function importPiModules() {
	return {
		"pi-ai": await import("@mariozechner/pi-ai"),
		"pi-coding-agent": await import("@mariozechner/pi-coding-agent"),
		"pi-tui": await import("@mariozechner/pi-tui"),
		typebox: await import("typebox"),
	};
}
type PiModules = Awaited<ReturnType<typeof importPiModules>>;

const PRESENCE = "pi-codex:presence";

export default async function piCodex(pi: ExtensionAPI): Promise<void> {
	try {
		const modules = await importPiModules();
		const agent = modules["pi-coding-agent"];
		if (agent.VERSION.localeCompare(BUILD.oldestPi, "en", { numeric: true }) < 0) {
			throw new Error(
				`it needs Pi ${BUILD.oldestPi} or newer, and this is ${agent.VERSION}. Upgrade: npm install -g @earendil-works/pi-coding-agent`,
			);
		}
		if (isFirstCopy(pi)) start(pi, modules);
	} catch (error) {
		// An error thrown from here would stop Pi from starting.
		const message = `pi-codex is off: ${error instanceof Error ? error.message : error}`;
		pi.on("session_start", (_event, ctx) => (ctx.hasUI ? ctx.ui.notify(message, "error") : console.error(message)));
	}
}

/**
 * Whether no other copy of pi-codex has started. There may be two, installed by two routes or also named by `-e`, and
 * Pi would refuse to start with both sets of tools.
 */
function isFirstCopy(pi: ExtensionAPI): boolean {
	const question = { taken: false };
	pi.events.emit(PRESENCE, question);
	if (question.taken) return false;
	const stopAnswering = pi.events.on(PRESENCE, (asked) => void Object.assign(asked as object, { taken: true }));
	pi.on("session_shutdown", stopAnswering);
	return true;
}

function start(pi: ExtensionAPI, modules: PiModules): void {
	Reflect.set(globalThis, Symbol.for("pi-codex.modules"), modules);
	let dir = join(fileURLToPath(import.meta.url), "..", BUILD.dir);
	const load = (name: string) => {
		const path = join(dir, "extension", name);
		if (!existsSync(path)) throw new Error(`${path} is missing. Run \`pi-codex doctor --fix\`, or install again.`);
		return createRequire(import.meta.url)(path);
	};
	if (BUILD.route !== "checkout")
		dir = load(BUILD.builds).holdBuild(BUILD, dir, modules["pi-coding-agent"].getAgentDir());
	load(BUILD.core).activate(pi, dir);
}
