/** What a result says beside its output: a note for the model, and a word or two for the user's screen. */
import type { Chunk } from "../../src/shell/engine.ts";
import { INTERRUPT } from "../../src/shell/spawn.ts";
import { STOPPED_BY_USER } from "./notices.ts";

/** How sudo, ssh, git, docker, vim and the shell say that they wanted a terminal. */
const WANTED_TERMINAL =
	/\/dev\/tty: |not (to |from )?a (tty|terminal)|terminal is required|no tty present|could not read (username|password)/i;

interface Circumstances {
	/** The user aborted the call. */
	interrupted: boolean | undefined;
	/** What ended the command, if it did not end by itself. */
	cause: string | undefined;
	/** What the call typed. Undefined for the call that started the command. */
	chars: string | undefined;
}

interface Explanation {
	note?: string;
	status?: string;
}

export function explainResult(chunk: Chunk, circumstances: Circumstances): Explanation {
	const { note, status } = explainState(chunk, circumstances);
	return { note: [chunk.note, note].filter(Boolean).join(" "), status };
}

function explainState(chunk: Chunk, { interrupted, cause, chars }: Circumstances): Explanation {
	if (interrupted) return { note: "The user interrupted this call.", status: "interrupted" };
	if (cause) return { note: cause, status: cause === STOPPED_BY_USER ? "stopped" : "helper lost" };
	if (chunk.idle === "server") return { note: "It is listening and idle, and keeps running.", status: "listening" };
	if (chunk.idle === "watcher") return { note: "It is idle, and keeps running.", status: "idle" };
	if (chunk.idle === "editor") {
		const note =
			"An editor is open, and gets no keys without a terminal. End it with terminate=true, then avoid the editor or rerun with tty=true.";
		return { note, status: "stuck in an editor" };
	}
	if (chunk.tty) return {};
	if (chunk.exitCode !== 0 && WANTED_TERMINAL.test(chunk.text.slice(-500)))
		return { note: "To give it a terminal, rerun with tty=true." };
	if (chars === INTERRUPT && chunk.exitCode === undefined)
		return { note: "If it keeps running, terminate=true ends it." };
	return {};
}
