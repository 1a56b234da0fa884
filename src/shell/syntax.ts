/** Splits a POSIX command line into simple commands, far enough to say what it does. It never evaluates anything. */

export interface SimpleCommand {
	/** With quotes removed. */
	words: string[];
	/** The operator before it: `&&`, `||`, `|`, or `;`, which also stands for a new line and for the start. */
	after: string;
	/** The shell would expand one of its words. */
	expands: boolean;
	/** Its output goes to a file. */
	redirected: boolean;
	heredoc?: string;
}

const QUOTED = String.raw`'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"|\\.`;
const PIECES = new RegExp(String.raw`${QUOTED}|[^'"\\]+`, "gs");
const WORD = String.raw`(?:${QUOTED}|[^\s'"\\;&|<>()])+`;
const TOKEN = new RegExp(
	String.raw`(?:[ \t\r]|\\\n)+|#[^\n]*|2>&1|2> ?/dev/null|(?<operator>&&|\|\||[|;\n])|(?<redirect><<-?|\d?>>?)[ \t]*(?<target>${WORD})|(?<word>${WORD})`,
	"ys",
);
const WRAPPER = /^(\/usr)?(\/bin\/)?(ba|z)?sh -l?c$/;

/** Undefined for a line that needs a real shell to understand: subshells, substitutions, background jobs. */
export function parseCommands(source: string): SimpleCommand[] | undefined {
	const begin = (after: string): SimpleCommand => ({ words: [], after, expands: false, redirected: false });
	let current = begin(";");
	const commands = [current];
	let heredoc: { owner: SimpleCommand; end: string; stripsTabs: boolean } | undefined;

	for (let at = 0; at < source.length; ) {
		TOKEN.lastIndex = at;
		const { operator, redirect, target = "", word } = TOKEN.exec(source)?.groups ?? {};
		if (TOKEN.lastIndex === 0) return undefined;
		at = TOKEN.lastIndex;
		if (word) {
			const active = word.replace(PIECES, (piece) => (/^['\\]/.test(piece) ? "" : piece.replace(/\\./gs, "")));
			if (/`|\$\(/.test(active)) return undefined;
			current.words.push(unquote(word));
			current.expands ||= /\$|^[^"]*[*?[{~]/.test(active);
		} else if (redirect?.startsWith("<")) {
			if (heredoc) return undefined;
			heredoc = { owner: current, end: unquote(target), stripsTabs: redirect === "<<-" };
		} else if (redirect) current.redirected = true;
		else if (operator && (current.words.length > 0 || current.redirected)) {
			current = begin(operator === "\n" ? ";" : operator);
			commands.push(current);
		}
		if (operator === "\n" && heredoc) {
			[heredoc.owner.heredoc, at] = readHeredoc(source, at, heredoc.end, heredoc.stripsTabs);
			heredoc = undefined;
		}
	}
	return unwrap(commands.filter(({ words, redirected }) => words.length > 0 || redirected));
}

/** Looks inside `bash -lc '<command>'`, which models still write because Codex's older tool needed it. */
function unwrap(commands: SimpleCommand[]): SimpleCommand[] | undefined {
	const [only, ...others] = commands;
	if (!only || others.length > 0 || only.expands || only.redirected || only.heredoc !== undefined) return commands;
	const [shell, flag, script, ...rest] = only.words;
	return script && rest.length === 0 && WRAPPER.test(`${shell} ${flag}`) ? parseCommands(script) : commands;
}

function unquote(word: string): string {
	return word.replace(PIECES, (piece) => {
		if (piece[0] === "'") return piece.slice(1, -1);
		if (piece[0] === '"') return piece.slice(1, -1).replace(/\\(?:(["$`\\])|\n)/g, "$1");
		return piece[0] === "\\" ? piece.slice(1).replace("\n", "") : piece;
	});
}

/** A heredoc's text, and where the command goes on after it. As in a shell, it may lack its closing line. */
function readHeredoc(source: string, from: number, end: string, stripsTabs: boolean): [body: string, next: number] {
	let body = "";
	for (let at = from; at < source.length; ) {
		const next = source.indexOf("\n", at) + 1 || source.length;
		const line = stripsTabs ? source.slice(at, next).replace(/^\t+/, "") : source.slice(at, next);
		if (line.trimEnd() === end) return [body, next];
		body += line;
		at = next;
	}
	return [body, source.length];
}
