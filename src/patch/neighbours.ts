/**
 * Whether new lines, as they are indented, can stand between the lines of the file above and below them. It knows no
 * language, only the marks that most of them share.
 */
import type { HunkLine } from "./parse.ts";

/** The nearest lines of the file that show a depth, or "" where there is none. */
export interface Neighbours {
	above: string;
	below: string;
}

interface Line {
	indent: string;
	/** In columns. A tab counts as four. */
	depth: number;
	/** Without indentation or comment. */
	code: string;
}

const COMMENT = /(?:^|\s)(?:#+|\/\/+)(?:\s.*)?$|^\/\*.*|^\*\/$/;
const LINE_COMMENT = /^\s*(?:#+(?:\s|$)|\/\/)/;
const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/g;
const DIRECTIVE = /^#(?:if|ifn?def|else|elif|endif|define|undef|include|pragma)\b/;
/** `if x:`, `f() {`, `key: |`, `x =` or `while x; do`. */
const OPENS_BLOCK = /(?:[:{([]| =|[=-]>|: [|>][+-]?|(?:^|[;)] ?)(?:then|do|else))$/;
const HEAD_WITHOUT_BRACE = /^(?:\} )?(?:(?:else )?if|for|while) \(.*\)$/;
/** A key or a sentence before a colon. Unlike a statement, it need not have a body. */
const CAPTION = /^(?!(?:async|def|class|if|elif|else|for|while|with|try|except|finally|case|default)\b|\)).*:$/;
const ENDS_IN_OPERATOR = /(?:[-+*/%&|?<>\\]|\b(?:then|do))$/;
/** Prose, a head such as `def name`, a shell's `pattern)` or the `)` of a wrapped condition. */
const BARE_WORDS = /^(?!(?:return|raise|pass|break|continue|import)\b)[^=:;,()[\]{}"'`]+\)?$|^\)$/;
const CONTINUATION = /^(?:\??\.[A-Za-z_$#]|(?:[?:+|&]|&&|\|\||\?\?) )/;
const LIST_MARKER = /^(?:[-*+]|\d+[.)]) +/;
const KEY = /^\S+:(?: |$)/;
const CLOSER = /^(?:[)\]}]|<\/|(?:end|fi|done|esac)$)/;
const NEXT_CLAUSE = /^(?:(?:else|elif|elsif|except|rescue|catch|finally)(?:[ :{]|$)|(?:public|protected|private):$)/;
const CASE_LABEL = /^(?:case .*:|default:(?: \{)?$)/;
/** The widths by which a block is commonly indented. */
const STEPS = [2, 4];
/** Of a longer line only the ends are read, which bounds the time that a pattern takes. */
const MAX_READ = 400;

export const indentOf = (text: string) => /^[ \t]*/.exec(text)?.[0] ?? "";
/** A comment or a one-line preprocessor command at the margin may interrupt any block. */
export const showsDepth = (text: string) => text.trim() !== "" && !/^(?:#|\/\/)(?!.*\\$)/.test(text);

export function readLine(text: string): Line {
	const trimmed = text.trim();
	// The last line of a block comment is one space deeper than the code around it.
	const indent = trimmed === "*/" ? indentOf(text).replace(/ $/, "") : indentOf(text);
	const ends = trimmed.length > MAX_READ ? trimmed.slice(0, MAX_READ / 2) + trimmed.slice(-MAX_READ / 2) : trimmed;
	return { indent, depth: indent.replaceAll("\t", "    ").length, code: ends.replace(COMMENT, "").trimEnd() };
}

const opensBlock = ({ code }: Line) => OPENS_BLOCK.test(code) || HEAD_WITHOUT_BRACE.test(code);
const endsBlock = ({ code }: Line) => CLOSER.test(code) || NEXT_CLAUSE.test(code) || CASE_LABEL.test(code);
const isListItem = ({ code }: Line) => LIST_MARKER.test(code);

/** The line that shows how deep some added lines are. Undefined for a preprocessor line, which may stand anywhere. */
export function leadingLine(added: HunkLine[]): Line | undefined {
	const texts = added.map(({ text }) => text).filter((text) => text.trim() !== "");
	const leading = texts.find((text) => !LINE_COMMENT.test(text)) ?? texts[0];
	return leading === undefined || DIRECTIVE.test(leading) ? undefined : readLine(leading);
}

/** Whether each run of added lines starts at a depth that its place allows. `outside` surrounds the whole hunk. */
export function fitsBetween(lines: HunkLine[], outside: Neighbours): boolean {
	let above = outside.above;
	let run: HunkLine[] = [];
	const runFits = (below: string) => {
		const line = leadingLine(run);
		return !line || lineFits(line, readLine(above), readLine(below));
	};
	for (const line of lines) {
		if (line.sign === "+") run.push(line);
		if (line.sign !== " " || !showsDepth(line.text)) continue;
		if (!runFits(line.text)) return false;
		[above, run] = [line.text, []];
	}
	return runFits(outside.below);
}

function lineFits(line: Line, above: Line, below: Line): boolean {
	const { depth } = line;
	if (mixesTabsAndSpaces(line, above) && (below.indent === "" || mixesTabsAndSpaces(line, below))) return false;
	const isAligned = (depth - below.depth) % 2 === 0;
	if (CASE_LABEL.test(line.code) && opensBlock(above) && !CASE_LABEL.test(above.code))
		return CASE_LABEL.test(below.code) ? depth === below.depth : depth >= above.depth && isAligned;
	const endsHead = /^(?:then|do)$/.test(line.code) || (line.code === "{" && above.code.endsWith(")"));
	if (endsHead || endsBlock(line)) {
		const followsNoStatement = above.code === "" || opensBlock(above) || endsBlock(above);
		const mayBeLevel = endsHead || followsNoStatement || CASE_LABEL.test(line.code);
		if (endsBlock(below) && depth < below.depth) return false;
		return isAligned && (mayBeLevel ? depth <= above.depth : depth < above.depth);
	}

	// The lines below must stay in the block that they are in.
	const isBodyLevel = below.depth === above.depth && CAPTION.test(above.code) && isListItem(below);
	if (below.depth > above.depth || isBodyLevel) return depth === below.depth;
	const isEmptyBlock = endsBlock(below) && below.depth === above.depth;
	if (isEmptyBlock && depth === above.depth) return opensBlock(line) && !opensBlock(above);
	if (isEmptyBlock) return STEPS.includes(depth - above.depth);
	if (endsBlock(below) ? depth <= below.depth : depth < below.depth) return false;
	if (depth === below.depth && KEY.test(line.code) && isListItem(below)) return false;

	// The last line of a wrapped head may stand at any depth, so it says nothing about that of the body.
	if (opensBlock(above) && openBrackets(above) < 0) return isAligned;
	if (depth > above.depth) return mayNest(line, above);
	return !mustNest(line, above, below) && (depth === above.depth || isAligned);
}

/** Whether the line may be a body or a continuation of the one above, which is less deep. */
function mayNest(line: Line, above: Line): boolean {
	const step = line.depth - above.depth;
	if (opensBlock(above) && STEPS.includes(step)) return true;
	if (isListItem(above) && step === LIST_MARKER.exec(above.code)?.[0].length) return true;
	// A continuation may be aligned with anything.
	const isUnfinished = ENDS_IN_OPERATOR.test(above.code) || openBrackets(above) > (opensBlock(above) ? 1 : 0);
	if (isUnfinished) return true;
	return STEPS.includes(step) && (CONTINUATION.test(line.code) || (BARE_WORDS.test(above.code) && !isListItem(above)));
}

function mustNest(line: Line, above: Line, below: Line): boolean {
	// Some files do not indent the members of a namespace.
	if (above.code.endsWith("{") && below.depth === above.depth && !endsBlock(below)) return false;
	if (opensBlock(above)) return !CAPTION.test(above.code);
	const startsChain = CONTINUATION.test(line.code) && !isListItem(line) && !CONTINUATION.test(above.code);
	return startsChain && above.code !== "" && !endsBlock(above);
}

/** How many more brackets the line opens than it closes. Those that it begins by closing do not count. */
function openBrackets({ code }: Line): number {
	const bare = code.replace(STRING, "").replace(/^[)\]}]+/, "");
	return bare.replace(/[^([{]/g, "").length - bare.replace(/[^)\]}]/g, "").length;
}

function mixesTabsAndSpaces(a: Line, b: Line): boolean {
	return !a.indent.startsWith(b.indent) && !b.indent.startsWith(a.indent);
}
