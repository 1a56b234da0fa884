/** Says which profile is active, and applies the one part of a profile that needs no transport. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { raiseCopilotHeaders } from "../../src/profiles/copilot.ts";
import type { HostInternals } from "../host/create.ts";
import type { Transport } from "../transport/index.ts";
import { editRequestsThatPiSends } from "./pi-requests.ts";

export function registerProfile(
	host: HostInternals,
	{ transport }: { transport?: Pick<Transport, "carries"> } = {},
): void {
	const description = "Show the active profile and why";
	async function show(_words: unknown, ctx: ExtensionContext): Promise<void> {
		const { describeProfile } = await import("../../src/profiles/describe.ts");
		const { settingsProblems } = await import("../../src/config/hints.ts");
		const problems = settingsProblems(host.store.place(ctx), host.store.read(ctx)).map(({ message }) => message);
		const tools = `Active tools: ${host.pi.getActiveTools().join(", ") || "none"}`;
		host.tell([...describeProfile(host.profile(), host.settings()), tools, ...problems].join("\n"));
	}
	host.addCommand({ name: "status", description, run: show });
	host.pi.registerCommand("codex-minimal-tools", { description, handler: show });

	editRequestsThatPiSends(host, transport);
	host.pi.on("before_provider_headers", ({ headers }, { model }) => {
		if (model?.provider === "github-copilot" && !host.settings().voiceFeaturesOnly)
			raiseCopilotHeaders(headers, model.headers);
	});
}
