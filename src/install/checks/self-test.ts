/** Runs the self-test with the user's own extensions, and repeats a failed run without them to find the cause. */
import { reportGuards } from "../../selftest/guards.ts";
import { FIRST_STEP, type StepResult, selfTest } from "../../selftest/run.ts";
import type { PiExtension } from "../extensions.ts";
import { piSetting } from "../pi-settings.ts";
import { settingsThatLoad } from "../trial.ts";
import { type Facts, type Finding, fail, ok, warn } from "./check.ts";
import { checkBlocking, listGuards } from "./guards.ts";

export async function checkSelfTest(facts: Facts): Promise<Record<string, Finding | undefined>> {
	const [pi, build] = [await facts.pi(), facts.active()];
	if (!pi || pi.fault || !build) {
		return { "self-test": warn(`Not run without ${build ? "a Pi that works" : "the extension"}.`, "Mend that first.") };
	}
	const { executionMode, tools } = facts.loaded.settings;
	const piWith = (extensions: PiExtension[], replaceToolsOf: string[] = []) => {
		const piSettings = {
			shellPath: piSetting(facts.place, "shellPath"),
			shellCommandPrefix: piSetting(facts.place, "shellCommandPrefix"),
			...settingsThatLoad(extensions),
		};
		const settings = { tools: { customRustBinariesDir: tools.customRustBinariesDir, replaceToolsOf } };
		return { pi: pi.command, piSettings, settings };
	};
	const others = facts.extensions().filter((extension) => extension !== build.extension);
	const blocking = checkBlocking(piWith([build.extension]));
	// If Pi cannot start with the other extensions, the self-test below says why.
	const guards = others.length > 0 ? await reportGuards(piWith(facts.extensions())).catch(() => undefined) : undefined;
	// Our tools are tested even where another extension keeps them off.
	const replacers = guards?.replacements.map(({ extension }) => extension);
	const run = (extensions: PiExtension[]) =>
		selfTest(piWith(extensions, replacers), executionMode === "notebook" ? "notebook" : "code");

	const results = await run(facts.extensions());
	const resultsAlone = others.length > 0 && results.some(({ passed }) => !passed) ? await run([build.extension]) : [];
	const passesAlone = `It passes without your other extensions (${others.map(({ name }) => name).join(", ")}).`;

	const findingOf = ({ id, passed, detail }: StepResult): Finding => {
		if (passed) return ok(detail);
		if (!resultsAlone.some((step) => step.id === id && step.passed))
			return fail(detail, "Mend any other failed check, then run `pi-codex doctor --fix`.");
		if (id === FIRST_STEP) return fail(detail, `${passesAlone} Switch off the one at fault with \`pi config\`.`);
		return warn(detail, `${passesAlone} That is expected of one that asks for permission.`);
	};
	const guardFindings = { "self-test-guard": await blocking, guards: listGuards(guards, facts) };
	return {
		...Object.fromEntries(results.map((step) => [`self-test-${step.id}`, findingOf(step)])),
		...(results[0]?.passed ? guardFindings : { guards: guardFindings.guards }),
	};
}
