/** Says which profile is active, and applies the one part of a profile that needs no transport. */
import { raiseCopilotHeaders } from "../../src/profiles/copilot.ts";
import { describeProfile } from "../../src/profiles/describe.ts";
import type { HostInternals } from "../host/create.ts";

export function registerProfile(host: HostInternals): void {
	const description = "Show the active profile and why";
	function show(): void {
		const { settings, problems } = host.store.current();
		const tools = `Active tools: ${host.pi.getActiveTools().join(", ") || "none"}`;
		host.tell(
			[...describeProfile(host.profile(), settings), tools, ...problems.map(({ message }) => message)].join("\n"),
		);
	}
	host.addCommand({ name: "status", description, run: show });
	host.pi.registerCommand("codex-minimal-tools", { description, handler: async () => show() });

	host.pi.on("before_provider_headers", ({ headers }, { model }) => {
		if (model?.provider === "github-copilot" && !host.settings().voiceFeaturesOnly)
			raiseCopilotHeaders(headers, model.headers);
	});
}
