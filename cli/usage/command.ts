/** Declares `pi-codex usage` and its subcommands. Each loads its code only when it runs. */
import { type Command, Option } from "commander";
import { APPS, GROUPINGS } from "../../src/usage/names.ts";
import { withExamples } from "../ui/terminal.ts";

export function addUsageCommand(program: Command): void {
	// Commander gives an option that a parent also has to the parent, so subcommands read theirs `WithGlobals`.
	const shared = (command: Command) =>
		command
			.option("--timezone <zone>", "IANA time zone for dates and times (default: local)")
			.option("--json", "print JSON");
	const withLogin = (command: Command) =>
		shared(command).option("--provider <name>", "the Pi provider whose login to use (default: Pi's Codex provider)");

	const usage = withLogin(program.command("usage"))
		.description("Show Codex limits, reset times and what this window has cost")
		.action(async (options) => (await import("./current.ts")).showCurrent(options));
	withExamples(
		usage,
		["pi-codex usage", "Will the allowance last?"],
		["pi-codex usage analyse --by model", "Where did it go?"],
	);

	const analyse = usage
		.command("analyse")
		.alias("analyze")
		.description("Break down recorded usage; needs no network and no login")
		.addOption(new Option("--by <grouping>", "what a row is").choices(GROUPINGS).default("day"))
		.addOption(
			new Option("--app <app>", "whose usage: Pi's, Codex CLI's or both (default: pi; all with --by app)").choices([
				...APPS,
				"all",
			]),
		)
		.option("--since <date>", "first day, as YYYY-MM-DD (default: the last 30 days)")
		.option("--until <date>", "last day, included")
		.addOption(new Option("--all", "everything that is recorded").conflicts(["since", "until"]))
		.option("--account <key>", "one account, as --by account names it")
		.option("--sessions <dir>", "report on this folder of session files instead of the ledger")
		.option("--rescan", "check the ledger for damage and read every session again")
		.option("--csv", "print the rows as CSV")
		.action(async (_, command) => (await import("./analyse.ts")).analyse(command.optsWithGlobals()));
	withExamples(
		shared(analyse),
		["pi-codex usage analyse", "The last 30 days, day by day"],
		["pi-codex usage analyse --by app", "Pi beside Codex CLI, which draws on the same allowance"],
		["pi-codex usage analyse --by reasoning --since 2026-11-01 --json", "Reasoning levels, for a script"],
		["pi-codex usage analyse --all --by project --csv > projects.csv", "Every project, for a spreadsheet"],
	);

	const credits = withLogin(usage.command("credits"))
		.description("List banked reset credits")
		.action(async (_, command) => (await import("./credits.ts")).showCredits(command.optsWithGlobals()));
	withExamples(credits, ["pi-codex usage credits", "See which credits there are and when they expire"]);

	const redeem = withLogin(usage.command("redeem"))
		.description("Spend a reset credit to reset the limits now")
		.argument("[credit]", "the credit's id (default: the one that expires first)")
		.option("-y, --yes", "do not ask")
		.action(async (id, _, command) => (await import("./credits.ts")).redeem(id, command.optsWithGlobals()));
	withExamples(redeem, ["pi-codex usage redeem", "Asks before it spends the credit"]);
}
