/** What `doctor` says about other extensions' protections: who guards, who replaces Pi's tools, and if blocking works. */
import { errorMessage } from "../../common/errors.ts";
import type { GuardReport } from "../../guards/report.ts";
import type { PiSetup } from "../../selftest/conversation.ts";
import { proveBlocking } from "../../selftest/guards.ts";
import { type Facts, type Finding, fail, ok, warn } from "./check.ts";

/** Undefined when there is nothing to list. */
export function listGuards(report: GuardReport | undefined, { loaded }: Facts): Finding | undefined {
	const { watchers = [], replacements = [], failure } = report ?? {};
	const { tools, executionMode } = loaded.settings;
	if (failure)
		return warn(`This Pi cannot show our tools to guards (${failure}), so Pi's own tools stay.`, "Upgrade pi-codex.");
	const described = replacements.map(({ extension, tools }) => `${extension} has its own ${tools.join(", ")}.`);
	const watching = watchers.length > 0 ? [`Hooks of ${watchers.join(", ")} see each call in Pi's terms.`] : [];
	const detail = [...watching, ...described].join(" ");
	const kept = replacements.map(({ extension }) => extension).filter((name) => !tools.replaceToolsOf.includes(name));
	if (kept.length > 0) {
		const remedy = `If that only changes how they look, run \`/codex replace ${kept.join(" ")}\` in Pi.`;
		return warn(`${detail} So Pi's own tools stay in use.`, remedy);
	}
	if (watchers.length > 0 && executionMode === "notebook") {
		const remedy = "If they are guards, choose Code Mode or turn the sandbox on.";
		return warn(`${detail} A Notebook cell can also act without a call.`, remedy);
	}
	return detail ? ok(detail) : undefined;
}

/** `setup` should load no other extension than ours, so that only the self-test's guard can block. */
export function checkBlocking(setup: PiSetup): Promise<Finding> {
	return proveBlocking(setup).then(
		() => ok("A guard that knows only bash and write blocked a command and a patch"),
		(error) => fail(errorMessage(error).replace(/\s+/g, " ").slice(0, 400), "Upgrade pi-codex."),
	);
}
