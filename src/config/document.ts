/** JSON files as people save them: with a BOM, CRLF, comments, trailing commas or keys in another letter case. */
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser/lib/esm/main.js";
import { errorMessage, UserError } from "../common/errors.ts";
import { readSmallText } from "../common/files.ts";

const MAX_CHARACTERS = 1_000_000;
const REMEDY = "Correct the file. Until then it is neither used nor changed.";

export interface Entry {
	/** The key as the file spells it. */
	path: string[];
	value: unknown;
	/** Where the value stands in the text. */
	node: Node;
}

/** A document's members, two levels deep, by lower-case dotted key. A key has several when it is written twice. */
export type Entries = Map<string, Entry[]>;

export interface Document {
	text: string;
	entries: Entries;
}

/** Reads a JSON object. A missing file gives undefined; a broken one throws with its line and cause. */
export function readDocument(path: string): Document | undefined {
	try {
		const text = readSmallText(path);
		return text === undefined ? undefined : { text, entries: parseEntries(text) };
	} catch (error) {
		throw new UserError(`${path}: ${errorMessage(error)}`, REMEDY);
	}
}

/** Throws with the line and cause when `text` is not a JSON object. */
export function parseEntries(text: string): Entries {
	if (text.length > MAX_CHARACTERS) throw new Error("larger than the limit of 1 MB");
	if (text.includes("\0")) throw new Error("not UTF-8 text");
	const errors: ParseError[] = [];
	const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
	if (errors[0]) {
		const lines = text.slice(0, errors[0].offset).split(/\r\n?|\n/);
		const cause = printParseErrorCode(errors[0].error)
			.replace(/(?<=.)[A-Z]/g, " $&")
			.toLowerCase();
		throw new Error(`line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${cause}`);
	}
	if (root && root.type !== "object") throw new Error("line 1: expected an object in braces");
	const all = members(root, []).flatMap((entry) => [entry, ...members(entry.node, entry.path)]);
	return Map.groupBy(all, ({ path }) => path.map((part) => part.trim().toLowerCase()).join("."));
}

function members(object: Node | undefined, path: string[]): Entry[] {
	return (object?.type === "object" ? (object.children ?? []) : []).map((property) => {
		const [key, node] = property.children as [Node, Node];
		return { path: [...path, key.value], value: getNodeValue(node), node };
	});
}

export function entryValue(entries: Entries, key: string): unknown {
	return entries.get(key.toLowerCase())?.at(-1)?.value ?? undefined;
}

/** How a file is indented, as the options that make an edit match it. */
export function formattingOf(text: string) {
	const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
	return { insertSpaces: indent[0] === " ", tabSize: indent.length };
}
