/** `/codex sandbox`: shows the policy, or switches the mode or the network. */
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import type { Settings } from "../../src/config/schema.ts";
import { outermost } from "../../src/sandbox/paths.ts";
import { requireSupportedSystem } from "../../src/sandbox/start.ts";
import type { Host } from "../host/host.ts";
import type { SandboxSession } from "./session.ts";

type Change = Partial<Pick<Settings["sandbox"], "mode" | "network">>;

const USAGE = "/codex sandbox [off | workspace-write | read-only | network on | network off]";
const CHANGES = new Map<string, Change>([
	["off", { mode: "off" }],
	["workspace-write", { mode: "workspace-write" }],
	["read-only", { mode: "read-only" }],
	["network on", { network: true }],
	["network off", { network: false }],
]);

export async function runSandboxCommand(
	host: Host,
	session: SandboxSession,
	words: string[],
	ctx: ExtensionCommandContext,
): Promise<void> {
	if (words.length === 0) return host.tell(`${describe(host, session)}\nTo switch: ${USAGE}`);
	const change = CHANGES.get(words.join(" ").toLowerCase());
	if (!change) throw new UserError(`The sandbox has no "${words.join(" ")}".`, `Use ${USAGE}`);
	const { mode, network } = change;
	if (mode && mode !== "off") requireSupportedSystem();
	await host.saveSettings(mode ? { "sandbox.mode": mode } : { "sandbox.network": network }, ctx);
	if (!ctx.isIdle()) return host.tell("Saved. The sandbox switches when this run has ended; Escape ends it now.");
	const now = host.settings().sandbox;
	if (mode ? now.mode !== mode : now.network !== network) {
		throw new UserError(
			"The sandbox is unchanged, because a project's settings can only tighten the global ones.",
			"Change the stricter of the two with `pi-codex config set`.",
		);
	}
	host.tell(describe(host, session));
}

function describe(host: Host, session: SandboxSession): string {
	if (host.settings().sandbox.mode === "off") return "The sandbox is off: the model can do all that you can.";
	const { mode, network, writable } = session.policy();
	const prefixes = session.allowedPrefixes();
	return [
		`Sandbox: ${mode}, network ${network ? "on" : "off"}`,
		`Writable: ${outermost(writable).join(", ") || "nothing"}`,
		...(prefixes.length > 0 ? [`Allowed outside for this session: ${prefixes.join(", ")}`] : []),
	].join("\n");
}
