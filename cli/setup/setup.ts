/** The guided setup. A pipe takes the same steps, and declines every offer unless `--yes` accepts it. */
import { styleText } from "node:util";
import { LOGIN_REMEDY } from "../../src/common/codex-login.ts";
import { explainError, UserError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { VERSION } from "../../src/common/version.ts";
import { globalSettingsPath, loadSettings, type SettingsLocation } from "../../src/config/load.ts";
import { saveSettings } from "../../src/config/save.ts";
import type { SettingKey, SettingValues } from "../../src/config/schema.ts";
import { findBuilds } from "../../src/install/active.ts";
import { commandPath, installCommand } from "../../src/install/command.ts";
import { ALL_CHECKS, isHealthy } from "../../src/install/doctor.ts";
import { listExtensions, type PiExtension } from "../../src/install/extensions.ts";
import { installHelper, ownBuildDir, removePreviousBuild } from "../../src/install/installer.ts";
import { installPi } from "../../src/install/own-pi.ts";
import { payload } from "../../src/install/payload.ts";
import { findPi, type Pi, startCommand } from "../../src/install/pi.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { isReplaced, withReplacedSwitchedOff } from "../../src/install/replaced.ts";
import { installShim, missingImports, refreshShims } from "../../src/install/shims.ts";
import { displayPath, ifReadable } from "../../src/install/system.ts";
import { installUnlessPiBreaks } from "../../src/install/trial.ts";
import { report } from "../doctor/report.ts";
import { MARKS } from "../doctor/text.ts";
import { confirm, withProgress } from "../ui/ask.ts";
import { isInteractive, printLine, printNote } from "../ui/terminal.ts";
import { askSandbox, type SandboxMode, saveSandboxMode } from "./sandbox.ts";

type Preset = "default" | "recommended";
type Offer = (question: string) => Promise<boolean>;

const RECOMMENDED: SettingValues = {
	executionMode: "notebook",
	"prompt.heavySystemPromptOverwrite": true,
	"compaction.method": "v2",
};

const heading = (text: string) => console.log(styleText("bold", text));
const printDone = (text: string) => console.log(`${styleText(MARKS.ok.color, MARKS.ok.sign)} ${inert(text)}`);
const noteFailure = (error: unknown) => void printNote(inert(explainError(error)));

interface SetupOptions {
	yes?: boolean;
	preset?: Preset;
	sandbox?: SandboxMode;
}

export async function setup({ yes, preset, sandbox }: SetupOptions): Promise<void> {
	const place = currentPlace();
	const { agentDir } = place;
	const offer: Offer = async (question) => {
		if (yes || isInteractive()) return confirm(inert(question), { yes, preferYes: true });
		printNote(`${inert(question)}\nTaken as no, without a terminal to ask on. --yes agrees.`);
		return false;
	};

	heading(`Setting up pi-codex ${VERSION} in ${displayPath(agentDir)}`);
	const extensions = listExtensions({ agentDir });
	const isUpgrade = findBuilds(extensions).length > 0;
	await agreeToReplace(extensions, offer);
	const pi = await providePi(agentDir, offer);
	const changed = await install(place, extensions, pi);
	warnOfProjectClash(place);
	await provideShims(place, offer);
	if ((preset ?? (yes || isUpgrade ? "default" : await askPreset(agentDir))) === "recommended") {
		await saveSettings(globalSettingsPath(agentDir), RECOMMENDED);
		printDone("Chose Notebook, which gives the model full access, the shorter system prompt and Codex V2 compaction");
	}
	const sandboxMode = sandbox ?? (yes || isUpgrade ? undefined : await askSandbox(agentDir));
	if (sandboxMode) {
		await saveSandboxMode(agentDir, sandboxMode);
		printDone(`Set the sandbox to ${sandboxMode}`);
	}

	heading("\nChecking it with your Pi");
	const checks = await report({ place, names: ALL_CHECKS }, {});
	if (isUpgrade) await removePreviousBuild(agentDir);
	if (!pi)
		return printLine(`\npi-codex is installed, but needs a Pi. To get one: ${displayPath(commandPath())} setup --yes`);
	if (!isHealthy(checks)) return printLine("\npi-codex is installed, but will not work until what failed is mended.");
	heading("\nReady");
	printLine(`Start Pi with: ${startCommand(pi)}`);
	const loggedIn = checks.some(({ id, status }) => id === "login" && status === "ok");
	if (!loggedIn) printLine(LOGIN_REMEDY);
	printLine("Pick a GPT model with /model; /codex has the settings.");
	if (loggedIn) printLine("To test your login with a few tiny requests: pi-codex doctor --live");
	if (changed) printLine("A Pi that is already running needs /reload.");
}

/** Throws unless the user agrees to switch off the packages that pi-codex replaces. */
async function agreeToReplace(extensions: PiExtension[], offer: Offer): Promise<void> {
	const names = extensions
		.filter(isReplaced)
		.map(({ name }) => name)
		.join(", ");
	if (names && !(await offer(`Switch off ${names}? The tools clash with ours; the files stay.`))) {
		throw new UserError(
			`Nothing was installed, because Pi cannot load pi-codex beside ${names}.`,
			"Run `pi-codex setup --yes` to switch that off. Uninstall switches it back on.",
		);
	}
}

/** The checks cover a trusted project. One that is not trusted yet would stop Pi as soon as it is. */
function warnOfProjectClash({ agentDir, trustedProject }: SettingsLocation): void {
	if (trustedProject) return;
	const here = ifReadable(() => listExtensions({ agentDir, trustedProject: process.cwd() })) ?? [];
	for (const { name } of here.filter((each) => each.scope === "project" && isReplaced(each))) {
		printNote(
			inert(`This project loads ${name}, and Pi cannot start with both. Run \`pi config --local\` to switch it off.`),
		);
	}
}

/** Resolves to whether the extension or its helper changed. */
async function install(place: SettingsLocation, extensions: PiExtension[], pi: Pi | undefined): Promise<boolean> {
	const { agentDir } = place;
	const replaced = extensions.filter(isReplaced);
	// If Pi already loads this build as a package, it is not installed again: a second copy would hide `pi update`.
	const [loaded] = findBuilds(extensions);
	const packageDir = loaded?.extension.asPackage && loaded.info.id === payload().info.id ? loaded.dir : undefined;
	const installFiles = () => (packageDir ? installHelper(packageDir) : installUnlessPiBreaks(place, pi));
	const changed = await withProgress("Installing", () => withReplacedSwitchedOff(agentDir, replaced, installFiles));
	for (const { name } of replaced) printDone(`Switched off ${name}`);
	printDone(changed ? "Installed the extension and its helper" : "The extension and its helper are up to date");
	refreshShims(agentDir);
	// Pi works without the command, so a bin folder that cannot be written does not end setup.
	const before = await installCommand(agentDir, packageDir ?? ownBuildDir(agentDir)).catch(noteFailure);
	if (before === "missing" || before === "outdated") printDone(`Installed ${displayPath(commandPath())}`);
	return changed;
}

async function providePi(agentDir: string, offer: Offer): Promise<Pi | undefined> {
	const found = await withProgress("Looking for Pi", () => findPi(agentDir));
	if (found && !found.fault) return found;
	if (!(await offer(`${found?.fault ?? "Pi is not installed."} Set up a Pi that runs on Bun, for you alone?`)))
		return undefined;
	try {
		const pi = await withProgress("Installing Pi", () => installPi(agentDir, found));
		printDone(`Set up Pi ${pi.version} on Bun`);
		return pi;
	} catch (error) {
		return noteFailure(error);
	}
}

async function provideShims(place: SettingsLocation, offer: Offer): Promise<void> {
	for (const [dir, missing] of Map.groupBy(missingImports(listExtensions(place)), ({ dir }) => dir)) {
		const importers = missing.map(({ extension }) => extension).join(", ");
		if (!(await offer(`Keep ${importers} working, by putting a copy of our public API at ${displayPath(dir)}?`)))
			continue;
		await installShim(place.agentDir, dir);
		printDone(`Added ${displayPath(dir)} for ${importers}`);
	}
}

/** Asks only a person who has not made any of these choices yet. */
async function askPreset(agentDir: string): Promise<Preset> {
	const { origins, problems } = loadSettings({ agentDir });
	const untouched = Object.keys(RECOMMENDED).every((key) => origins[key as SettingKey] === "default");
	if (!isInteractive() || !untouched || problems.some(({ level }) => level === "error")) return "default";
	const { choose } = await import("../ui/prompts.tsx");
	return choose<Preset>("How should GPT models work? Recommended gives the model full access to this machine.", [
		{ value: "default", label: "Default", hint: "Codex's four tools, and Pi's summaries" },
		{ value: "recommended", label: "Recommended", hint: "Notebook, shorter system prompt, Codex V2 compaction" },
	]);
}
