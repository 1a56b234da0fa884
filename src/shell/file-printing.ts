/** Tells from a command's text whether its output comes from files, in which control characters are content. */
import { fileAccessOf, onlyFormats } from "./summary.ts";
import { parseCommands, type SimpleCommand } from "./syntax.ts";

/** Programs that print parts of files, beside those that `fileAccessOf` knows. */
const PRINTERS = /^(sed|g?awk|tac|cut|diff|jq|zcat|git (--no-pager |-C \S+ )*(diff|show|log|blame|cat-file))( |$)/;
/** A program that prints files, anywhere but right after a pipe, where it only filters another program's output. */
const PRINTER_IN_COMMAND =
	/(?<![\w.-]|[^|]\| ?)(z?cat|tac|nl|head|tail|sed|g?awk|rg|[ef]?grep|diff|git show|Get-Content)(?=\s|$)/;
const ASKS_FOR_COLOURS = /--colou?r(?!=never)/;

/** Whether all that a command prints is text from files. */
export function printsFiles(command: string): boolean {
	const parts = parseCommands(command) ?? [];
	const prints = ({ words: [program = "", ...args] }: SimpleCommand) =>
		PRINTERS.test([program, ...args].join(" ")) || fileAccessOf(program, args) !== undefined;
	const neverRedraws = (part: SimpleCommand) => prints(part) || onlyFormats(part) || part.words[0] === "cd";
	const readsFile = (part: SimpleCommand) => part.after !== "|" && prints(part);
	return !ASKS_FOR_COLOURS.test(command) && parts.every(neverRedraws) && parts.some(readsFile);
}

/** Whether some of what a command prints may be text from files, as in `cat notes; make` or in a loop. */
export function mayPrintFiles(command: string): boolean {
	return PRINTER_IN_COMMAND.test(command);
}
