/** Registers `/codex`. Its commands and screen load on first use. */
import { explainError } from "../../src/common/errors.ts";
import type { HostInternals } from "../host/create.ts";

export function registerSettings(host: HostInternals): void {
	host.pi.registerCommand("codex", {
		description: "Codex settings, usage, undo and voice",
		getArgumentCompletions: async (prefix) => (await import("./command.ts")).complete(host, prefix),
		async handler(line, ctx) {
			try {
				await (await import("./command.ts")).run(host, line, ctx);
			} catch (error) {
				host.tell(explainError(error), "error");
			}
		},
	});
}
