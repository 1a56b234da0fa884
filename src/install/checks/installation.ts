/** Checks of Pi, and of what setup installs. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorMessage } from "../../common/errors.ts";
import { readText } from "../../common/files.ts";
import { plural } from "../../common/text.ts";
import { isOlder, VERSION } from "../../common/version.ts";
import type { HelperCommand } from "../../helper/start.ts";
import { findBuilds } from "../active.ts";
import { buildInfoOf } from "../build-info.ts";
import { commandPath, commandState, installCommand, pathAdvice } from "../command.ts";
import { damagedFiles, entryPath, entryText } from "../installer.ts";
import { payload } from "../payload.ts";
import { NEWEST_TESTED_PI, nodeVersion, OLDEST_NODE, startCommand } from "../pi.ts";
import { piSettingsPath } from "../pi-settings.ts";
import { isReplaced } from "../replaced.ts";
import { runProgram } from "../run-program.ts";
import { missingImports } from "../shims.ts";
import { binDir, displayPath, isInside } from "../system.ts";
import { type Facts, type Finding, fail, ok, RUN_FIX, RUN_SETUP, warn } from "./check.ts";
import { reinstall, repairHelper } from "./repairs.ts";

/** On older releases, a change of reasoning effort makes the next request miss the prompt cache. */
const RECOMMENDED_PI = "1.9.1";

export async function checkPi(facts: Facts): Promise<Finding> {
	const pi = await facts.pi();
	const install = "Run `pi-codex setup`, which offers a Pi that runs.";
	if (!pi) return fail("Pi is not on PATH.", install);
	if (pi.fault || !pi.version) return fail(pi.fault ?? "", install);
	const start = startCommand(pi);
	if (start !== "pi")
		return warn(
			`Pi ${pi.version} works, but \`pi\` does not start it.`,
			`Start it as ${start}, or put its folder first on PATH.`,
		);
	if (isOlder(pi.version, RECOMMENDED_PI)) {
		return warn(`Pi ${pi.version} works; ${RECOMMENDED_PI} and newer use the prompt cache better.`, "Run `pi update`.");
	}
	if (isOlder(NEWEST_TESTED_PI, pi.version)) {
		return warn(
			`Pi ${pi.version} is newer than ${NEWEST_TESTED_PI}, the newest that this release was tested with.`,
			"If the self-test passes, the tools work. If anything misbehaves, upgrade pi-codex.",
		);
	}
	return ok(`Pi ${pi.version} at ${displayPath(pi.command)}`);
}

export async function checkRuntime(facts: Facts): Promise<Finding> {
	const [pi, node] = await Promise.all([facts.pi(), nodeVersion()]);
	// The first lines of the `pi` command show which runtime it starts.
	const head = pi ? await Bun.file(pi.command).slice(0, 400).text() : "";
	if (pi?.version && !/^#!.*\bnode\b/.test(head)) {
		return ok(/^#![\s\S]*\bbun\b/.test(head) ? "Pi runs on Bun" : "Pi brings or chooses its own runtime");
	}
	if (node && !isOlder(node, OLDEST_NODE)) return ok(`Node ${node}`);
	const have = node ? `this is ${node}` : "there is none";
	return fail(
		`Pi needs Node ${OLDEST_NODE} or newer, and ${have}.`,
		"Upgrade Node, or run `pi-codex setup` for a Pi on Bun.",
	);
}

export function checkExtension(facts: Facts): Finding {
	const { agentDir, active } = facts;
	const install = () => reinstall(facts);
	const entry = readText(entryPath(agentDir));
	const damagedEntry = fail(`${displayPath(entryPath(agentDir))} is not as setup wrote it.`, RUN_FIX, install);
	const build = active();
	if (!build) {
		if (entry !== undefined && !buildInfoOf(entry)) return damagedEntry;
		if (entry === undefined) return fail("The extension is not installed.", RUN_SETUP, install);
		return fail("The extension is switched off in Pi's settings.", "Switch it on with `pi config`.");
	}
	const { info, dir, extension } = build;
	const isThisBuild = info.id === payload().info.id;
	if (info.route !== "setup") {
		if (existsSync(join(dir, "extension", info.core))) return ok(`${info.id} from ${displayPath(extension.root)}`);
		return fail(`The build in ${displayPath(dir)} is incomplete.`, "Install that package again.");
	}
	// Only this binary's own build can be compared file by file.
	const damaged = isThisBuild ? damagedFiles(dir).length : Number(!existsSync(join(dir, "extension", info.core)));
	if (damaged > 0)
		return fail(`${displayPath(dir)} has ${plural(damaged, "missing or changed file")}.`, RUN_FIX, install);
	if (isThisBuild && extension.root === dirname(entryPath(agentDir)) && entry !== entryText(agentDir))
		return damagedEntry;
	if (isThisBuild) return ok(`${info.id} in ${displayPath(dirname(entryPath(agentDir)))}`);
	const mismatch = `Pi loads ${info.id}, and this command is ${payload().info.id}.`;
	const newer = isOlder(VERSION, info.id.replace(/-\w+$/, ""));
	return newer ? warn(mismatch, "Run the newer release's setup.") : warn(mismatch, RUN_SETUP, install);
}

export async function checkHelper(facts: Facts): Promise<Finding> {
	const [install, repair] = ["Run `pi-codex helpers install`.", () => repairHelper(facts)];
	const build = facts.active();
	let command: HelperCommand;
	try {
		command = facts.helper();
	} catch (error) {
		return fail(errorMessage(error), install, repair);
	}
	const [program, ...args] = command;
	// Only a Bun that runs the source is given arguments.
	if (args.length > 0) return ok(`Runs from source on ${displayPath(program)}`);

	const { output: id, fault } = await runProgram([program, "--build-id"]);
	if (id === (build?.info ?? payload().info).id) return ok(`${id} at ${displayPath(program)}`);
	const cause = fault ? `does not run: ${fault}` : `is ${id?.slice(0, 40)}, and the extension is ${build?.info.id}`;
	if (build && isInside(program, build.dir)) return fail(`${displayPath(program)} ${cause}.`, install, repair);
	return (fault ? fail : warn)(
		`${displayPath(program)} ${cause}.`,
		"Replace it, or run `pi-codex config unset tools.customRustBinariesDir`.",
	);
}

export async function checkCommand({ agentDir, active }: Facts): Promise<Finding | undefined> {
	const build = active();
	if (build?.info.route !== "setup" || build.info.id !== payload().info.id) return undefined;
	const [state, path] = [await commandState(agentDir, build.dir), displayPath(commandPath())];
	if (state === "foreign") return warn(`${path} was not put there by setup.`, "Remove it and run `pi-codex setup`.");
	if (state === "missing" || state === "outdated") {
		return warn(`${path} is ${state}.`, RUN_FIX, () => installCommand(agentDir, build.dir));
	}
	const advice = pathAdvice();
	return advice ? warn(`${displayPath(binDir())} is not on PATH.`, advice) : ok(path);
}

export function checkCopies({ extensions }: Facts): Finding | undefined {
	const [used, ...unused] = findBuilds(extensions()).map(({ extension }) => displayPath(extension.root));
	if (unused.length === 0) return undefined;
	return warn(`Only ${used} runs, and not ${unused.join(" or ")}.`, "Keep one: `pi remove` or `pi-codex uninstall`.");
}

export function checkClashes({ extensions }: Facts): Finding {
	const clashing = extensions().filter(isReplaced);
	if (clashing.length === 0) return ok("No replaced package is switched on");
	const local = clashing.find(({ scope }) => scope === "project");
	const fix = local
		? `Switch it off with \`pi config --local\`, which edits ${displayPath(piSettingsPath(local.baseDir))}.`
		: "Run `pi-codex setup`, which offers to switch it off.";
	return fail(`Tool names clash with ${clashing.map(({ name }) => name).join(", ")}.`, fix);
}

export function checkImports({ extensions }: Facts): Finding | undefined {
	const missing = missingImports(extensions());
	const detail = missing.map(({ extension, packageName }) => `${extension} cannot import ${packageName}.`).join("\n");
	return missing.length > 0 ? warn(detail, "Run `pi-codex setup`, which offers a shim for it.") : undefined;
}
