/** Registers `/codex`, and the question about a project's files. The commands and the screen load on first use. */
import { explainError } from "../../src/common/errors.ts";
import type { HostInternals } from "../host/create.ts";

export function registerSettings(host: HostInternals): void {
	host.pi.on("session_start", async (_event, ctx) => {
		const unanswered = host.store.current().withheld.filter(({ declined }) => !declined);
		if (unanswered.length === 0) return;
		const { askAboutProject } = await import("./consent.ts");
		// Pi starts meanwhile, under the user's own settings.
		askAboutProject(host, unanswered, ctx).catch((error) => host.tell(explainError(error), "error"));
	});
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
