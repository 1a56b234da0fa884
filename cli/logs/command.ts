import type { Command } from "commander";

export function addLogsCommand(_program: Command): void {}
