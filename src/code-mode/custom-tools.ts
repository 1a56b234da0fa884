/** Tools that users define in TOML files: a command that takes one string. */
import { readFileSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { parse } from "smol-toml";
import { errorMessage } from "../common/errors.ts";
import { expandHome } from "../common/paths.ts";
import { IDENTIFIER } from "./signature.ts";

export interface CustomCommand {
	usage: string;
	command: string;
	description?: string;
	output?: string;
	args: string[];
	input: "arg" | "stdin";
	defer_loading: boolean;
	yield_time_ms?: number;
}

/** A file with a fault stays listed, and calling it throws the fault. */
export type CustomTool = { name: string; path: string } & (
	| { definition: CustomCommand; fault?: undefined }
	| { definition?: undefined; fault: string }
);

const MAX_FILE_BYTES = 256 << 10;
const isText = (value: unknown) => typeof value === "string";
const isFilled = (value: unknown) => isText(value) && value.trim() !== "";
const RULES: Record<keyof CustomCommand, [holds: (value: unknown) => boolean, expected: string]> = {
	usage: [isFilled, "a string that is not empty"],
	command: [isFilled, "a string that is not empty"],
	description: [isText, "a string"],
	output: [isText, "a string"],
	args: [(value) => Array.isArray(value) && value.every(isText), "an array of strings"],
	input: [(value) => value === "arg" || value === "stdin", '"arg" or "stdin"'],
	defer_loading: [(value) => typeof value === "boolean", "true or false"],
	yield_time_ms: [(value) => Number.isSafeInteger(value) && Number(value) >= 0, "a whole number of 0 or more"],
};

function readDefinition(path: string): CustomCommand {
	const stats = statSync(path);
	if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it must be a file of up to 256 KiB");
	const given = parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replaceAll("\r\n", "\n"));
	const unknown = Object.keys(given).find((key) => !Object.hasOwn(RULES, key));
	if (unknown !== undefined) throw new Error(`unknown key ${unknown}; the keys are ${Object.keys(RULES).join(", ")}`);
	for (const [key, [holds, expected]] of Object.entries(RULES)) {
		const needed = key in given || key === "usage" || key === "command";
		if (needed && !holds(given[key])) throw new Error(`${key} must be ${expected}`);
	}
	const definition = { args: [], input: "arg", defer_loading: true, ...given } as unknown as CustomCommand;
	const command = expandHome(definition.command.trim());
	return {
		...definition,
		usage: definition.usage.trim(),
		command: command.startsWith(".") ? resolve(dirname(path), command) : command,
	};
}

/**
 * Reads the files that `findCustomTools` lists. A later file replaces an earlier one of the same name, valid or not.
 */
export function loadCustomTools(paths: string[]): { tools: CustomTool[]; problems: string[] } {
	const tools = new Map<string, CustomTool>();
	const problems: string[] = [];
	for (const path of paths) {
		const name = basename(path).slice(0, -".toml".length);
		if (!IDENTIFIER.test(name)) {
			problems.push(`${path} is ignored: a tool's name has ASCII letters, digits, _ and $, and starts with no digit.`);
			continue;
		}
		try {
			tools.set(name, { name, path, definition: readDefinition(path) });
		} catch (error) {
			tools.set(name, { name, path, fault: `${path} is invalid: ${errorMessage(error).trim()}` });
		}
	}
	return { tools: [...tools.values()], problems };
}
