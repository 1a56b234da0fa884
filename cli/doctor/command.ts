import type { Command } from "commander";
import { withExamples } from "../ui/terminal.ts";

export function addDoctorCommand(program: Command): void {
	withExamples(
		program
			.command("doctor")
			.description("Check everything, with a self-test that needs no account")
			.option("--fix", "repair pi-codex's own files and their permissions")
			.option("--json", "print {ok, checks: [{id, status, detail, fix}]}")
			.action(async (options) => (await import("./report.ts")).doctor(options)),
		["pi-codex doctor", "See what works, and how to mend what does not"],
		["pi-codex doctor --fix", "Also repair what is safe to repair"],
		["pi-codex doctor --json", "Exit with 1 only when something is broken"],
	);
}
