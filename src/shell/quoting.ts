/**
 * Finds the words and heredoc bodies of a script, and the places in them that a shell would not pass on as written.
 * Unlike `syntax.ts` it reads any script, and keeps positions. Text that it cannot vouch for lies in no passage.
 */

export interface Span {
	start: number;
	end: number;
}

/** A stretch where the shell runs, expands or drops something. */
export interface Alteration extends Span {
	kind: "expansion" | "quoting";
}

/** One word or one heredoc body. */
export interface Passage extends Span {
	kind: "word" | "heredoc";
	/** With quotes removed. Expansions stay as they are written. */
	value: string;
	alterations: Alteration[];
	command: Command;
}

export interface Command {
	words: Passage[];
	pipesTo?: Command;
}

interface OpenHeredoc {
	command: Command;
	delimiter: string;
	quoted: boolean;
	stripsTabs: boolean;
}

const BLANK_OR_COMMENT = /(?:[ \t]|\\\n)+|#[^\n]*/y;
const REDIRECTION = /<<<|<<-?|[<>]&|&>|>\||[<>]/y;
const SEPARATOR = /\|\||\|&?|[;&\n()]/y;
const WORD_END = /[ \t\n;&|<>()]/;
/** In arithmetic, `<<` opens no heredoc. */
const ARITHMETIC = /\(\((?:[^()'"`\n]|\([^()'"`\n]*\))*\)\)/y;
const BACKTICKS = /`(?:[^`\\]|\\.)*`?/sy;
/** The start of a parameter, in bash or zsh. Any other `$` is a plain character. */
const PARAMETER = /\$[\w[@*#?$!=~^+-]/y;
/** Ends single quotes only to put in apostrophes, and opens them again: `'\''` or `'"'"'`. */
const ESCAPED_APOSTROPHES = /'(?:\\'|"'+")+'/y;
const ANSI_C_QUOTES = /\$'(?:[^'\\]|\\.)*'/sy;

export function posixPassages(script: string): Passage[] {
	const scanner = new Scanner(script, 0);
	scanner.readCommands();
	return scanner.passages;
}

class Scanner {
	readonly passages: Passage[] = [];
	readonly #source: string;
	/** Past the end of the source once a quote is found to be unclosed. */
	#at: number;

	constructor(source: string, start: number) {
		this.#source = source;
		this.#at = start;
	}

	/** Reads to the end of the source, or of the `$(…)` that is open. */
	readCommands(inSubstitution = false): void {
		let command: Command = { words: [] };
		let openSubshells = 0;
		const heredocs: OpenHeredoc[] = [];
		while (this.#at < this.#source.length) {
			if (this.#take(BLANK_OR_COMMENT) || this.#take(ARITHMETIC)) continue;
			const redirection = this.#take(REDIRECTION);
			if (redirection) {
				this.#take(BLANK_OR_COMMENT);
				const { start, end, value } = this.#readWord(command);
				if (redirection !== "<<" && redirection !== "<<-") continue;
				const quoted = /['"\\]/.test(this.#source.slice(start, end));
				heredocs.push({ command, delimiter: value, quoted, stripsTabs: redirection === "<<-" });
				continue;
			}
			const separator = this.#take(SEPARATOR);
			if (!separator) {
				command.words.push(this.#readWord(command));
				continue;
			}
			if (separator === "(") openSubshells++;
			if (separator === ")" && openSubshells-- === 0 && inSubstitution) return;
			if (separator === "\n") for (const heredoc of heredocs.splice(0)) this.#readHeredoc(heredoc);
			// A pipeline may go on after a line break.
			if (separator === "\n" && command.words.length === 0) continue;
			const next: Command = { words: [] };
			if (separator === "|" || separator === "|&") command.pipesTo = next;
			command = next;
		}
	}

	#readWord(command: Command): Passage {
		const word: Passage = { kind: "word", start: this.#at, end: this.#at, value: "", alterations: [], command };
		while (!WORD_END.test(this.#source[this.#at] ?? " ")) this.#readWordPart(word);
		word.end = this.#at;
		if (word.end <= this.#source.length) this.passages.push(word);
		return word;
	}

	#readWordPart(word: Passage): void {
		if (this.#readExpansion(word)) return;
		const start = this.#at;
		const ansiC = this.#take(ANSI_C_QUOTES);
		if (ansiC) {
			word.value += ansiC.slice(2, -1).replace(/\\(['"\\n])/g, (_escape, char) => (char === "n" ? "\n" : char));
			for (const { index } of ansiC.matchAll(/\\.|'/gs)) this.#alter(word, "quoting", start + index, 1);
			return;
		}
		const char = this.#source[this.#at++];
		this.#alter(word, "quoting", start, 1);
		if (char === "'") this.#readSingleQuoted(word);
		else if (char === '"') this.#readDoubleQuoted(word);
		else word.value += char === "\\" ? (this.#take(/./sy) ?? "").replace("\n", "") : char;
	}

	#readSingleQuoted(word: Passage): void {
		for (;;) {
			word.value += this.#take(/[^']*/y);
			const escaped = this.#take(ESCAPED_APOSTROPHES);
			if (!escaped) break;
			word.value += escaped.slice(1, -1).replace(/[\\"]/g, "");
		}
		this.#alter(word, "quoting", this.#at++, 1);
	}

	#readDoubleQuoted(word: Passage): void {
		const doubledBackslashes: number[] = [];
		let writerEscapes = false;
		while ((this.#source[this.#at] ?? '"') !== '"') {
			if (this.#readExpansion(word)) continue;
			const start = this.#at;
			const escaped = this.#take(/\\["$`\\\n]/y)?.[1];
			if (escaped === "\n") this.#alter(word, "quoting", start, 2);
			else word.value += escaped ?? this.#take(/.[^"$`\\]*/sy);
			if (escaped === "\\") doubledBackslashes.push(start);
			else if (escaped && escaped !== "\n") writerEscapes = true;
		}
		// `\\` may be meant as two backslashes, unless other escapes show that the text was written for these quotes.
		if (!writerEscapes) for (const start of doubledBackslashes) this.#alter(word, "quoting", start, 2);
		this.#alter(word, "quoting", this.#at++, 1);
	}

	/** Reads a substitution or a parameter, if one begins here. */
	#readExpansion(passage: Passage): boolean {
		const start = this.#at;
		if (this.#take(/\$(?=\()/y)) {
			if (!this.#take(ARITHMETIC) && this.#take(/\(/y)) this.readCommands(true);
		} else if (this.#take(/\$\{/y)) {
			const inner: Passage = { ...passage, alterations: [] };
			while (this.#at < this.#source.length && !this.#take(/\}/y)) this.#readWordPart(inner);
		} else if (!this.#take(BACKTICKS) && !this.#take(PARAMETER)) return false;
		passage.value += this.#source.slice(start, this.#at);
		this.#alter(passage, "expansion", start, this.#at - start);
		return true;
	}

	/** As in a shell, a heredoc may lack its closing line. */
	#readHeredoc({ command, delimiter, quoted, stripsTabs }: OpenHeredoc): void {
		const body: Passage = { kind: "heredoc", start: this.#at, end: this.#at, value: "", alterations: [], command };
		while (this.#at < this.#source.length) {
			const written = this.#take(/[^\n]*\n?/y) ?? "";
			const line = stripsTabs ? written.replace(/^\t+/, "") : written;
			if (line === delimiter || line === `${delimiter}\n`) break;
			body.value += line;
			body.end = this.#at;
		}
		if (!quoted) new Scanner(this.#source.slice(0, body.end), body.start).#findHeredocExpansions(body);
		this.passages.push(body);
	}

	#findHeredocExpansions(body: Passage): void {
		const scanned: Passage = { ...body, value: "" };
		while (this.#at < this.#source.length) {
			if (this.#take(/\\[$`\\\n]/y)) this.#alter(scanned, "expansion", this.#at - 2, 2);
			else if (!this.#readExpansion(scanned)) this.#take(/.[^$`\\]*/sy);
		}
	}

	#alter(passage: Passage, kind: Alteration["kind"], start: number, length: number): void {
		passage.alterations.push({ kind, start, end: start + length });
	}

	/** Moves past a match of the sticky `pattern`, if there is one here. */
	#take(pattern: RegExp): string | undefined {
		pattern.lastIndex = this.#at;
		const text = pattern.exec(this.#source)?.[0];
		this.#at += text?.length ?? 0;
		return text;
	}
}

/** Comments and escapes, which hide quotes, or else a here-string or a string. */
const POWERSHELL_TOKEN =
	/<#.*?#>|(?<!\S)#[^\n]*|`.|(?<string>@(?<quote>['"])[ \t\r]*\n.*?\n\k<quote>@|'(?:[^']|'')*'|"(?:[^"`]|`.|"")*")/gs;

/** The strings of a PowerShell script. */
export function powerShellPassages(script: string): Passage[] {
	return [...script.matchAll(POWERSHELL_TOKEN)].flatMap(({ index: start, groups }): Passage[] => {
		const value = groups?.string;
		if (!value) return [];
		const expansions = /^@?"/.test(value) ? [...value.matchAll(/`[`$"]|(`|\$[\w{(?^$])/g)] : [];
		const alterations = expansions.flatMap(({ index, 1: active }): Alteration[] =>
			active ? [{ kind: "expansion", start: start + index, end: start + index + 1 }] : [],
		);
		return [{ kind: "word", start, end: start + value.length, value, alterations, command: { words: [] } }];
	});
}
