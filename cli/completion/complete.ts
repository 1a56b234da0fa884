/** Works out completions from the declared commands and the settings schema. */
import type { Command, Option } from "commander";
import { listedValues } from "../../src/config/hints.ts";
import { isSettingKey, SCHEMA, SETTING_KEYS } from "../../src/config/schema.ts";

interface Candidate {
	word: string;
	about?: string;
}

const plain = (words: readonly string[] = []): Candidate[] => words.map((word) => ({ word }));

/** The last of `words` is the one being typed, and may be empty. */
export function complete(program: Command, words: string[]): Candidate[] {
	const typed = words.at(-1) ?? "";
	const help = program.createHelp();
	const operands: string[] = [];
	let command = program;
	let optionAwaitingValue: Option | undefined;
	for (const word of words.slice(0, -1)) {
		const subcommand = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
		if (optionAwaitingValue) optionAwaitingValue = undefined;
		else if (word.startsWith("-"))
			optionAwaitingValue = command.options.find(
				({ long, short, required }) => required && [long, short].includes(word),
			);
		else if (subcommand) command = subcommand;
		else operands.push(word);
	}

	function candidates(): Candidate[] {
		if (optionAwaitingValue) return plain(optionAwaitingValue.argChoices);
		if (typed.startsWith("-")) {
			const inherited = command.parent?.parent ? command.parent.options : [];
			return [...help.visibleOptions(command), ...inherited].map(({ long = "", description }) => ({
				word: long,
				about: description,
			}));
		}
		const subcommands = help
			.visibleCommands(command)
			.map((each) => ({ word: each.name(), about: help.subcommandDescription(each) }));
		const argument = command.registeredArguments[operands.length];
		const [key = ""] = operands;
		if (argument?.name() === "key") return SETTING_KEYS.map((word) => ({ word, about: SCHEMA[word].label }));
		if (argument?.name() === "value" && isSettingKey(key)) return plain(listedValues(key));
		return [...subcommands, ...plain(argument?.argChoices)];
	}
	return candidates().filter(({ word }) => word.startsWith(typed));
}
