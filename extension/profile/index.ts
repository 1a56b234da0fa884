/** `/codex status`, and the parts of a profile that apply on Pi's own transport too. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { raiseCopilotHeaders } from "../../src/profiles/copilot.ts";
import { NO_EXTRA_TOOL } from "../../src/profiles/resolve.ts";
import type { HostInternals } from "../host/create.ts";
import { watchRequestsThatPiSends } from "./pi-requests.ts";
import type { StatusSources } from "./status.ts";

export function registerProfile(host: HostInternals, services: StatusSources = {}): void {
	const description = "Show the model, its limits, the context in use, and the active profile";
	async function show(_words: unknown, ctx: ExtensionContext): Promise<void> {
		const { describeStatus } = await import("./status.ts");
		host.tell(await describeStatus(host, services, ctx));
	}
	host.addCommand({ name: "status", description, run: show });
	host.pi.registerCommand("codex-minimal-tools", { description, handler: show });

	host.onChange(() => {
		if (host.profile().reason === NO_EXTRA_TOOL) host.warnOnce(NO_EXTRA_TOOL);
	});
	watchRequestsThatPiSends(host, services.transport);
	host.pi.on("before_provider_headers", ({ headers }, { model }) => {
		if (model?.provider === "github-copilot" && !host.settings().voiceFeaturesOnly)
			raiseCopilotHeaders(headers, model.headers);
	});
}
