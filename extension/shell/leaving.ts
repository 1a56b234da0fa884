/** Says which background commands end when the user leaves a session, and asks first where Pi allows that. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { firstFew, oneLine, plural } from "../../src/common/text.ts";
import type { Host } from "../host/host.ts";
import { createHandover } from "../pi-compat/session-handover.ts";

const MAX_LISTED = 8;

const endedByReload = createHandover<string[]>();

function listCommands(commands: string[]): string {
	const lines = commands.map((command) => oneLine(command).slice(0, 70).toWellFormed());
	return firstFew(lines, MAX_LISTED)
		.map((line) => `  ${line}`)
		.join("\n");
}

/** `running` gives the commands and cells that run now. Call this before registering the handler that ends them. */
export function warnBeforeLeaving(host: Host, running: () => string[]): void {
	const { pi } = host;

	async function confirm(action: string, ctx: ExtensionContext): Promise<{ cancel: boolean } | undefined> {
		const commands = running();
		if (commands.length === 0) return undefined;
		const title = `${action} ends ${plural(commands.length, "background command")}`;
		// A program that drives Pi over RPC may not answer dialogs, and would wait for ever.
		if (ctx.mode !== "tui") return void host.tell(`${title}:\n${listCommands(commands)}`, "warning");
		const choices = [
			{ id: "leave", label: commands.length === 1 ? "End it and go on" : "End them and go on" },
			{ id: "stay", label: "Stay in this session" },
		];
		const answer = await host.ask({ title, body: listCommands(commands), choices });
		return { cancel: answer?.choice !== "leave" };
	}

	pi.on("session_before_switch", ({ reason }, ctx) =>
		confirm(reason === "new" ? "A new session" : "Switching sessions", ctx),
	);
	pi.on("session_before_fork", (_event, ctx) => confirm("Forking", ctx));
	// A reload cannot be refused, and it clears the screen, so the list is shown afterwards.
	pi.on("session_shutdown", ({ reason }) => {
		if (reason === "reload") endedByReload.leave(running());
	});
	pi.on("session_start", ({ reason }) => {
		const commands = (reason === "reload" && endedByReload.take()) || [];
		if (commands.length === 0) return;
		host.tell(
			`The reload ended ${plural(commands.length, "background command")}:\n${listCommands(commands)}`,
			"warning",
		);
	});
}
