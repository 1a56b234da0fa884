import type { Command } from "commander";

export function addVoiceCommand(_program: Command): void {}
