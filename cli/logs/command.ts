import type { Command } from "commander";
import { withExamples } from "../ui/terminal.ts";

export function addLogsCommand(program: Command): void {
	const logs = program
		.command("logs")
		.description("Show cache hits, deltas and retries, and why a request went in full")
		.argument("[session]", 'part of a session\'s id, name or log file, or "latest"')
		.option("-f, --follow", "keep showing new records")
		.option("--json", "print JSON; with --follow, one record on each line")
		.action(async (session, options) => (await import("./run.ts")).showLogs(session, options));
	withExamples(
		logs,
		["pi-codex config set openai.cacheDiagnostics status-and-log", "Start logging"],
		["pi-codex logs", "Browse the logged sessions"],
		["pi-codex logs latest --follow", "Watch the latest session"],
	);
}
