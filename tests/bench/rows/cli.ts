/** Every command and screen of the binary, on a machine that is set up. Usage reports are in `usage.ts`. */
import { expect } from "bun:test";
import { version } from "../../../package.json";
import { machine, succeed } from "../../install/machine.ts";
import { binary } from "../../support/index.ts";
import { timeCommands, timeScreen } from "../report.ts";

const COMMANDS = [
	["--version", `${version}\n`, { max: 20 }],
	["config get openai.verbosity", "high\n", { max: 20 }],
	["--help", "Examples:"],
	["config show --origin", "# global"],
	["config set openai.verbosity high", "Set openai.verbosity"],
	["config unset openai.fast", "(default)"],
	["config path", "pi-codex-conversion.json"],
	["config schema", "json-schema.org"],
	["config migrate --dry-run", "up to date"],
	["completion bash", "_pi_codex"],
	["__complete -- config get openai.verb", "openai.verbosity"],
	["logs --json", "["],
	["voice devices --json", "inputs"],
	["helpers status", "✓ helper"],
	["helpers install", "up to date"],
];

/** Each with the text that says that it is ready. */
const SCREENS = [
	["Home screen", [], "uninstall"],
	["Home screen with its health", [], "in order"],
	["Settings editor", ["config"], "Execution mode"],
	["Doctor's first result", ["doctor"], "✓"],
];

export default async function* () {
	await using box = await machine({ settings: { openai: { verbosity: "high" } } });
	const program = await binary();
	const command = (line, text) => ({
		argv: [program, ...line.split(" ")],
		cwd: box.cwd,
		env: box.env,
		check: (stdout) => expect(stdout).toContain(text),
	});
	const [setup, uninstall] = ["setup", "uninstall"].map((name) => () => succeed(box, [program, name, "--yes"]));
	const slow = async (work, ours) => ({ work, values: (await timeCommands({ ours }, 3, 0)).values });

	yield slow("pi-codex uninstall", { ...command("uninstall --yes", "Removed"), before: setup });
	yield slow("First pi-codex setup, with its self-test", { ...command("setup", "Ready"), before: uninstall });
	yield slow("pi-codex setup again", command("setup", "up to date"));
	yield slow("pi-codex doctor", command("doctor", "Nothing is broken"));
	for (const [line, text, target] of COMMANDS) {
		const timed = await timeCommands({ ours: command(line, text) }, target ? 41 : 9, 2);
		yield { work: `pi-codex ${line}`, ...timed, target };
	}

	for (const [work, args, text] of SCREENS) yield { work, values: await timeScreen(box, args, text) };
}
