/**
 * The only file that Pi's loader transpiles. It lends Pi's modules to the bundled core and loads that natively.
 * It imports Pi's older package names, which every Pi resolves, so that an old Pi gets a message and still starts.
 */
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as ai from "@mariozechner/pi-ai";
import * as agent from "@mariozechner/pi-coding-agent";
import * as tui from "@mariozechner/pi-tui";
import * as typebox from "typebox";

/** Filled in by the build. The core's name holds its hash, because /reload keeps natively loaded modules. */
declare const BUILD: { core: string; oldestPi: string };

export default function piCodex(pi: agent.ExtensionAPI): void {
	try {
		const { core, oldestPi } = BUILD;
		if (agent.VERSION.localeCompare(oldestPi, "en", { numeric: true }) < 0) {
			throw new Error(
				`it needs Pi ${oldestPi} or newer, and this is ${agent.VERSION}. Upgrade: npm install -g @earendil-works/pi-coding-agent`,
			);
		}
		Reflect.set(globalThis, Symbol.for("pi-codex.modules"), {
			"pi-ai": ai,
			"pi-coding-agent": agent,
			"pi-tui": tui,
			typebox,
		});
		const here = dirname(fileURLToPath(import.meta.url));
		createRequire(import.meta.url)(join(here, core)).activate(pi, dirname(here));
	} catch (error) {
		// An error thrown from here would stop Pi from starting.
		const message = `pi-codex is off: ${error instanceof Error ? error.message : error}`;
		pi.on("session_start", (_event, ctx) => (ctx.hasUI ? ctx.ui.notify(message, "error") : console.error(message)));
	}
}
