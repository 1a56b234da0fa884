import type { Command } from "commander";

export function addUsageCommand(_program: Command): void {}
