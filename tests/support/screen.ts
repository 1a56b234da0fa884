import { Terminal } from "@xterm/headless";
import { until } from "./wait.ts";

export const KEYS = {
	enter: "\r",
	escape: "\x1b",
	tab: "\t",
	up: "\x1b[A",
	down: "\x1b[B",
	right: "\x1b[C",
	left: "\x1b[D",
	ctrlC: "\x03",
	ctrlO: "\x0f",
};

/** A program on a PTY, read through a terminal emulator. */
export class Screen {
	/** Everything that the program wrote, escapes included. */
	raw = "";
	process;
	terminal;

	/** With `kitty`, the terminal says that it reports key releases. */
	constructor(argv, { cols = 100, rows = 40, kitty = false, env, ...options }) {
		this.terminal = new Terminal({ cols, rows, allowProposedApi: true });
		const decoder = new TextDecoder();
		const data = (_pty, bytes) => {
			const text = decoder.decode(bytes, { stream: true });
			this.raw += text;
			if (kitty && text.includes("\x1b[?u")) this.type("\x1b[?7u");
			this.terminal.write(text);
		};
		this.process = Bun.spawn(argv, {
			...options,
			env: { TERM: "xterm-256color", ...env },
			terminal: { cols, rows, data },
		});
		this.terminal.onData((answer) => this.type(answer));
	}

	/** The screen and its scrollback. */
	get text() {
		const { active } = this.terminal.buffer;
		return Array.from({ length: active.length }, (_, row) => active.getLine(row).translateToString(true).trimEnd())
			.join("\n")
			.trimEnd();
	}

	type(keys) {
		if (!this.process.terminal.closed) this.process.terminal.write(keys);
	}

	/** Types a line into Pi's editor and sends it. */
	async submit(line) {
		this.type(line);
		await this.shows(line);
		this.type(KEYS.enter);
	}

	#has(pattern) {
		return typeof pattern === "string" ? this.text.includes(pattern) : pattern.test(this.text);
	}

	async shows(pattern) {
		await until(
			() => this.#has(pattern),
			() => `${pattern} on:\n${this.text}`,
		);
		return this.text;
	}

	async hides(pattern) {
		await until(
			() => !this.#has(pattern),
			() => `${pattern} to leave:\n${this.text}`,
		);
	}

	async close() {
		this.process.kill("SIGHUP");
		await this.process.exited;
		this.process.terminal.close();
	}
}
