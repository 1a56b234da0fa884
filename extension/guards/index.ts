/**
 * Keeps other extensions' protections working. Their hooks see our calls in Pi's terms. Where that cannot be promised,
 * because an extension replaces one of Pi's tools or this Pi hides its hooks from us, Pi's own tools stay.
 */
import type { ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { lazy } from "../../src/common/values.ts";
import { extensionName, findReplacements, isHost } from "../../src/guards/replaced.ts";
import { GUARD_REPORT_CHANNEL, type GuardReport } from "../../src/guards/report.ts";
import { GUARDED_TOOLS } from "../../src/guards/tools.ts";
import type { HostInternals } from "../host/create.ts";
import { liveContext } from "../host/live.ts";
import { interceptToolHooks, type ToolHooks } from "../pi-compat/tool-hooks.ts";
import { isOurs } from "./ours.ts";
import type { CommandOutput } from "./review.ts";

export interface Guards {
	/** A command's output as the model may read it, after the hooks on `bash` and `read` results. */
	reviewOutput(output: CommandOutput): Promise<string>;
	/** Shows the guards a patch that is applied without a tool call. Resolves to it as rewritten; rejects on a block. */
	reviewPatch(patch: string): Promise<string>;
}

export function registerGuards(host: HostInternals): Guards {
	const { pi } = host;
	let hooks: ToolHooks | undefined;
	/** Why guards cannot be shown our calls on this Pi. */
	let failure: string | undefined;
	const review = lazy(async () => {
		const { createReview } = await import("./review.ts");
		return createReview(
			() => hooks?.extensions() ?? [],
			() => liveContext(host).cwd,
		);
	});

	const others = () => hooks?.extensions().filter((extension) => !isOurs(extension)) ?? [];

	/** A cell or a background command can still call a tool after, say, a plan mode has brought Pi's own tools back. */
	function blockIfWithdrawn(toolName: string): ToolCallEventResult | undefined {
		host.followActiveTools(liveContext(host));
		const { adapter, reason } = host.profile();
		const withdrawn = adapter === "extras" && !host.offeredTools().some(({ name }) => name === toolName);
		return withdrawn ? { block: true, reason: `${toolName} is no longer available. ${reason}` } : undefined;
	}

	function intercept(ctx: ExtensionContext): void {
		try {
			hooks = interceptToolHooks(ctx, {
				handles: (toolName) => GUARDED_TOOLS.has(toolName),
				call: async (event) =>
					blockIfWithdrawn(event.toolName) ?? host.callDialogs.during(async () => (await review()).call(event)),
				result: async (event) => (await review()).result(event),
			});
		} catch (error) {
			failure = errorMessage(error);
		}
	}

	const cannotGuard = () => `This Pi cannot show our tools to other extensions' guards (${failure})`;
	host.addObjection((ctx) => {
		if (!hooks && !failure) intercept(ctx);
		return failure ? { cause: cannotGuard(), remedy: "Upgrade pi-codex." } : undefined;
	});
	pi.on("tool_call", (event) => {
		if (!GUARDED_TOOLS.has(event.toolName) || hooks?.sawEvent(event)) return undefined;
		failure ??= "it delivered a call without us";
		return { block: true, reason: `${cannotGuard()}. Use Pi's own tools.` };
	});
	// A call that is cancelled after the guards passed it has no result event.
	pi.on("tool_execution_end", async ({ toolCallId }) => (await review.peek())?.forgetCall(toolCallId));

	const unapproved = () =>
		findReplacements(pi.getAllTools()).filter(
			({ extension }) => !host.settings().tools.replaceToolsOf.includes(extension),
		);
	host.addObjection(() => {
		const found = unapproved();
		if (found.length === 0) return undefined;
		return {
			cause: found
				.map(({ extension, tools }) => `The extension ${extension} has its own ${tools.join(", ")}`)
				.join(". "),
			remedy: `If it only changes how they look, run "/codex replace ${found.map(({ extension }) => extension).join(" ")}".`,
		};
	});
	host.addCommand({
		name: "replace",
		description: "Use the Codex tools although this extension has its own bash, read, edit or write",
		async run(words, ctx) {
			const found = findReplacements(pi.getAllTools()).map(({ extension }) => extension);
			const chosen = words.map((word) => word.toLowerCase());
			if (found.length === 0) throw new UserError("No extension replaces Pi's bash, read, edit or write.");
			if (chosen.length === 0 || chosen.some((name) => !found.includes(name)))
				throw new UserError("Name the extension whose tools may be left out.", `Choose from: ${found.join(", ")}.`);
			const approved = [...new Set([...host.settings().tools.replaceToolsOf, ...chosen])];
			await host.saveSettings({ "tools.replaceToolsOf": approved }, ctx);
			host.tell(`The Codex tools now take the place of the tools of ${chosen.join(", ")}.`);
		},
	});

	pi.events.on(GUARD_REPORT_CHANNEL, (receive) => {
		const watchers = others()
			.filter(
				(extension) =>
					!isHost(extension.source) && (extension.hasHook("tool_call") || extension.hasHook("tool_result")),
			)
			.map(({ source }) => extensionName(source));
		(receive as (report: GuardReport) => void)({ watchers, replacements: findReplacements(pi.getAllTools()), failure });
	});

	return {
		reviewOutput: async (output) => (await review()).output(output),
		async reviewPatch(patch) {
			const input = { input: patch };
			const event: ToolCallEvent = {
				type: "tool_call",
				toolName: "apply_patch",
				toolCallId: crypto.randomUUID(),
				input,
			};
			const { reviewCall } = await import("./calls.ts");
			const { result } = await reviewCall(event, others(), { cwd: liveContext(host).cwd, sessions: new Map() });
			if (result?.block) throw new Error(result.reason ?? "An extension blocked the patch.");
			return input.input;
		},
	};
}
