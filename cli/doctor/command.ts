import type { Command } from "commander";
import { withExamples } from "../ui/terminal.ts";

export function addDoctorCommand(program: Command): void {
	withExamples(
		program
			.command("doctor")
			.description("Check everything, with a self-test that needs no account")
			.option("--fix", "repair pi-codex's own files and their permissions")
			.addOption(
				program.createOption("--live", "instead, try a few tiny requests with your own login").conflicts("fix"),
			)
			.option("-y, --yes", "with --live: send them without asking")
			.option("--json", "print {ok, checks: [{id, status, detail, fix}]}")
			.action(async (options) =>
				options.live ? (await import("./live.ts")).doctorLive(options) : (await import("./report.ts")).doctor(options),
			),
		["pi-codex doctor", "See what works, and how to mend what does not"],
		["pi-codex doctor --fix", "Also repair what is safe to repair"],
		["pi-codex doctor --live", "See what OpenAI's service accepts from pi-codex"],
		["pi-codex doctor --json", "Exit with 1 only when something is broken"],
	);
}
