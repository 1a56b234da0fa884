/** Which files a command reads, for guards and for a compaction's file list. It goes by the text, so it can miss some. */
import { posix } from "node:path";
import { fileAccessOf, operands, resolveIn } from "./summary.ts";
import { parseCommands } from "./syntax.ts";

/** What can stand before a program's name: a keyword, a wrapper, the duration of `timeout`, or an assignment. */
const BEFORE_PROGRAM =
	/^(if|then|elif|else|while|until|do|time|command|exec|env|sudo|nice|nohup|timeout|[\d.]+[smh]?|[!{]|\w+=.*)$/s;
/** Programs whose first operand is a script, unless an option gives it. Each has its options that take a value. */
const SCRIPTED = new Map([
	["sed", /^(-[a-zA-Z]*[ef]|--(expression|file))$/],
	["awk", /^-[fFv]$/],
	["jq", /^-f$/],
]);
/** Programs that print the lines of their operands, changed. Each has its options that take a value. */
const FILTERS = new Map([
	["sort", /^-[kotST]$/],
	["cut", /^-[bcdf]$/],
]);
const GIVES_SCRIPT = /^(-[a-zA-Z]*[ef]$|--(expression|file))/;

/** Text up to the next operator, bracket or substitution. Quotes protect these, as they do in a shell. */
const PIECE = /(?:'[^']*'|"(?:[^"`$]|\$(?!\())*"|\\.|[^;&|()`\n])+/g;
const HEREDOC = /<<-?\s*['"]?(\w+)['"]?(.*\n)[\s\S]*?^\s*\1$/gm;
const INPUT_FILE = /(?<!<)<(?!<)\s*("[^"]*"|'[^']*'|[^\s<>]+)/;

/** The paths that a command's reading and searching programs are given, also beside programs that do more. */
export function filesRead(command: string, workdir = ""): string[] {
	let folder = workdir;
	const text = command.replace(/\$(PWD\b|\{PWD\}|\(pwd\))(?=\/)/g, ".");
	const parts = parseCommands(text)?.map(({ words }) => words) ?? splitRoughly(text);
	return parts.flatMap((words) => {
		const start = words.findIndex((word) => !BEFORE_PROGRAM.test(word));
		const [program = "", ...args] = words.slice(start);
		if (program === "cd" && args.length === 1) folder = resolveIn(folder, args[0] ?? "");
		return pathsReadBy(posix.basename(program), args).map((path) => resolveIn(folder, path));
	});
}

function pathsReadBy(program: string, args: string[]): string[] {
	const takesValue = SCRIPTED.get(program);
	if (takesValue) {
		if (program === "sed" && args.some((arg) => /^(-[a-zA-Z]*i|--in-place)/.test(arg))) return [];
		const scriptInOption = args.some((arg) => takesValue.test(arg) && GIVES_SCRIPT.test(arg));
		return operands(args, takesValue).slice(scriptInOption ? 0 : 1);
	}
	const takesOption = FILTERS.get(program);
	if (takesOption) return operands(args, takesOption);
	const access = fileAccessOf(program, args);
	return access && access.verb !== "List" ? access.paths : [];
}

/** The words of each simple command in a line that `parseCommands` gives up on. Input from a file counts as a `cat`. */
function splitRoughly(command: string): string[][] {
	const wordsOf = (text: string) => parseCommands(text)?.map(({ words }) => words) ?? [];
	return (command.replace(HEREDOC, "$2").match(PIECE) ?? []).flatMap((piece) => {
		// A piece that ends at `$(`, `<(` or `>&` keeps the start of that.
		const text = piece.replace(/"?\$$|<$|\d?>$/, "");
		const file = INPUT_FILE.exec(text)?.[1];
		return wordsOf(file && !parseCommands(text) ? `${text.replace(INPUT_FILE, "")}\ncat ${file}` : text);
	});
}
