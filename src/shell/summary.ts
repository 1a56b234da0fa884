/** Says what a command does in a person's words, if all that it does is read, search or list files. */
import { posix } from "node:path";
import { parseCommands, type SimpleCommand } from "./syntax.ts";

/** One step of a command that reads, searches or lists files. */
export interface FileAccess {
	verb: "Read" | "Search" | "List";
	/** What a search looks for. */
	query?: string;
	paths: string[];
}

/** A longer command is not summarised, because that work is repeated for each piece of it that the model streams. */
const MAX_LENGTH = 2_000;

/** The options of rg, ag and fd whose value is the next word. */
const SEARCH_VALUES =
	/^(-[efgtTABCmMjdE]|--(regexp|file|i?glob|type|type-not|(after-|before-)?context|max-(count|depth|columns)|include|exclude(-dir)?|sort|color))$/;
/** For each program, the options whose value is the next word. */
const READERS = new Map([
	["cat", /^$/],
	["bat", /^-[lr]$/],
	["nl", /^-[bvwsn]$/],
	["head", /^-[nc]$/],
	["tail", /^-[nc]$/],
	["less", /^$/],
	["Get-Content", /^-(TotalCount|Tail|Encoding)$/i],
]);
const LISTERS = new Map([
	["ls", /^-I$/],
	["tree", /^-[LIP]$/],
	["Get-ChildItem", /^-(Depth|Filter)$/i],
]);
/** Options with which a reading program would write a file or run another. */
const ACTING_OPTIONS = new Map([
	["find", /^-(delete|exec|ok|fprint|fls)/],
	["fd", /^(-[a-zA-Z]*[xX]|--exec)/],
	["rg", /^--(pre|hostname-bin)/],
	["git", /^(-O|--open)/],
	["tree", /^-[a-zA-Z]*o/],
	["sort", /^(-[a-zA-Z]*o|--(o|compress))/],
	["less", /^(-[a-zA-Z]*[oO]|--log|\+)/i],
	["bat", /^--pager/],
]);
const LINE_RANGES = /^(?:[\d$]+(?:,\+?[\d$]+)?p;? ?)+$/;

/** Undefined if any part of the command might do anything else, so that a summary never hides an action. */
export function summarize(command: string, workdir = ""): FileAccess[] | undefined {
	const accesses: FileAccess[] = [];
	let folder = workdir;
	for (const part of (command.length <= MAX_LENGTH && parseCommands(command)) || []) {
		const [program = "", ...args] = part.words;
		if (part.redirected || part.heredoc !== undefined || args.some((arg) => ACTING_OPTIONS.get(program)?.test(arg)))
			return undefined;
		if (program === "cd" && args.length === 1) folder = resolveIn(folder, args[0] ?? "");
		else if (!onlyFormats(part)) {
			const access = fileAccessOf(program, args);
			if (!access) return undefined;
			// After a pipe, a program with no file filters what came before.
			if (part.after === "|" && access.paths.length === 0) continue;
			if (access.verb === "Read" && access.paths.length === 0) return undefined;
			addAccess(accesses, {
				...access,
				paths: access.paths.length > 0 ? access.paths.map((path) => resolveIn(folder, path)) : folder ? [folder] : [],
			});
		}
	}
	return accesses.length > 0 ? accesses : undefined;
}

/** `path` as seen from where the command started, when its current folder is `folder`. */
export function resolveIn(folder: string, path: string): string {
	return folder === "" || /^[/~$]/.test(path) ? path : posix.join(folder, path);
}

/** Consecutive reads are merged into one. */
function addAccess(accesses: FileAccess[], access: FileAccess): void {
	const last = accesses.at(-1);
	if (last?.verb === "Read" && access.verb === "Read") last.paths = [...new Set([...last.paths, ...access.paths])];
	else accesses.push(access);
}

/** Whether it only prints given text, or reshapes what a pipe gives it. */
export function onlyFormats({ words: [program = "", ...args], after }: SimpleCommand): boolean {
	if (["echo", "printf", "pwd", "true"].includes(program)) return true;
	if (after !== "|") return false;
	return ["wc", "sort", "cut", "tr", "column"].includes(program) || (program === "uniq" && operands(args).length === 0);
}

/** What a program reads, searches or lists. Undefined for a program that is not known to do only that. */
export function fileAccessOf(program: string, args: string[]): FileAccess | undefined {
	const [reads, lists] = [READERS.get(program), LISTERS.get(program)];
	if (reads) return { verb: "Read", paths: operands(args, reads) };
	if (lists) return { verb: "List", paths: operands(args, lists) };
	if (program === "sed") {
		const [flag, script = "", ...paths] = args;
		const prints = flag === "-n" && LINE_RANGES.test(script) && operands(paths).length === paths.length;
		return prints ? { verb: "Read", paths } : undefined;
	}
	if (program === "find") {
		const firstTest = args.findIndex((arg) => /^[-!(]/.test(arg));
		const paths = firstTest < 0 ? args : args.slice(0, firstTest);
		const query = optionValue(args, /^-i?(name|path|regex)$/);
		return query === undefined ? { verb: "List", paths } : { verb: "Search", query, paths };
	}
	if (program === "git" && args[0] === "ls-files") return { verb: "List", paths: operands(args.slice(1)) };
	if (program === "git" && args[0] === "grep") return search(args.slice(1), /^-[efABCm]$/);
	if (/^[ef]?grep$/.test(program)) return search(args, /^(-[efABCmd]|--(regexp|include|exclude(-dir)?))$/);
	return ["rg", "ag", "fd"].includes(program) ? search(args, SEARCH_VALUES) : undefined;
}

function search(args: string[], takesValue: RegExp): FileAccess {
	const paths = operands(args, takesValue);
	const query = args.includes("--files") ? undefined : (optionValue(args, /^(-e|--regexp)$/) ?? paths.shift());
	return query === undefined ? { verb: "List", paths } : { verb: "Search", query, paths };
}

function optionValue(args: string[], option: RegExp): string | undefined {
	return args.find((_, index) => option.test(args[index - 1] ?? ""));
}

/** The arguments that are neither options nor their values. */
export function operands(args: string[], takesValue?: RegExp): string[] {
	const found: string[] = [];
	for (let at = 0; at < args.length; at++) {
		const arg = args[at] ?? "";
		if (arg === "--") return [...found, ...args.slice(at + 1)];
		if (!arg.startsWith("-")) found.push(arg);
		else if (takesValue?.test(arg)) at++;
	}
	return found;
}
