/** Pi's side of the engine: starts it, numbers the commands, and knows which of them run in the background. */
import { randomInt, randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { type Connection, connect } from "../../src/shell/connect.ts";
import type { Chunk, Input, ReadRequest } from "../../src/shell/engine.ts";
import type { PatchHandler } from "../../src/shell/patch-requests.ts";
import { quietly } from "../../src/shell/quietly.ts";
import type { Launch } from "../../src/shell/spawn.ts";
import type { Guards } from "../guards/index.ts";
import type { Host } from "../host/host.ts";

/** Above the ids of Code Mode's cells, which count from 1. */
const FIRST_ID = 1_000;
const MAX_LIVE = 64;
const MAX_REMEMBERED = 64;
const PROGRESS_MS = 100;
const KILLED = 137;

export interface LiveSession {
	id: number;
	command: string;
	folder: string;
	tty: boolean;
	startedAt: number;
}

export interface EndedSession extends LiveSession {
	exitCode: number;
	/** The end of its output. */
	recent: string;
	/** What ended it, if it did not end by itself. */
	cause?: string;
}

export interface WaitOptions {
	/** The tool call that waits. */
	callId: string;
	signal: AbortSignal | undefined;
	/** Ends the wait as if its time had run out. */
	endWait?: AbortSignal;
	/** Gets the latest output while the call waits. */
	progress?: (recent: string) => void;
}

export interface SessionListener {
	/** The set of live sessions changed. */
	changed?(): void;
	/** A command outlasted its first call. */
	yielded?(session: LiveSession): void;
	/** A session ended while no call was waiting for it. */
	ended?(session: EndedSession): void;
	/** A call returned a session's exit. */
	reported?(id: number): void;
}

export class Sessions {
	readonly tempDir = resolve(tmpdir(), `pi-codex-${randomUUID()}`);
	/** Commands that outlasted their first call and still run. */
	readonly live = new Map<number, LiveSession>();
	readonly listeners = new Set<SessionListener>();
	readonly #host: Host;
	readonly #guards: Guards | undefined;
	readonly #applyPatch: PatchHandler;
	#started = new Map<number, LiveSession & { cause?: string }>();
	#ended = new Map<number, EndedSession>();
	#connection: Promise<Connection> | undefined;
	#lastId = randomInt(FIRST_ID, 90_000);
	#closed = false;

	constructor(host: Host, guards: Guards | undefined, applyPatch: PatchHandler) {
		this.#host = host;
		this.#guards = guards;
		this.#applyPatch = applyPatch;
	}

	engine(): Promise<Connection> {
		if (this.#closed) return Promise.reject(new Error("the session has ended"));
		this.#connection ??= connect(this.#host.helperCommand, this.tempDir, {
			finished: (id, exitCode, recent) => void this.#endUnwatched(id, exitCode, recent),
			applyPatch: this.#applyPatch,
			lost: (cause) => this.#lost(cause),
		});
		return this.#connection;
	}

	/** Ids start at a random number, so that one from before a restart is unlikely to name a new command. */
	newId(): number {
		return ++this.#lastId;
	}

	find(id: number): LiveSession | undefined {
		return this.#started.get(id) ?? this.#ended.get(id);
	}

	ended(id: number): EndedSession | undefined {
		return this.#ended.get(id);
	}

	/** An abort stops the command. */
	async exec(id: number, command: string, launch: Launch, read: ReadRequest, options: WaitOptions): Promise<Chunk> {
		const engine = await this.engine();
		this.#admit(engine, launch);
		options.signal?.throwIfAborted();
		const session = { id, command, folder: launch.cwd, tty: launch.tty, startedAt: Date.now() };
		this.#started.set(id, session);
		let chunk: Chunk | undefined;
		try {
			chunk = await this.#watch(engine, id, engine.call("exec", id, launch, read), options, "stop");
		} finally {
			if (!chunk || chunk.exitCode !== undefined) this.#started.delete(id);
			if (this.#started.has(id)) {
				this.live.set(id, session);
				this.#emit((listener) => {
					listener.changed?.();
					listener.yielded?.(session);
				});
			}
		}
		return { ...chunk, text: await this.#review(session, chunk, options.callId) };
	}

	/** An abort ends only the wait. */
	async write(id: number, input: Input, read: ReadRequest, options: WaitOptions): Promise<Chunk> {
		const engine = await this.engine();
		options.signal?.throwIfAborted();
		const session = this.find(id);
		const reply = engine.call("write", id, input, read).catch((error) => {
			throw this.#started.has(id) ? error : new UserError(errorMessage(error), this.#explainId(id));
		});
		const chunk = await this.#watch(engine, id, reply, options, "cancel");
		const text = session ? await this.#review(session, chunk, options.callId) : "";
		if (chunk.exitCode !== undefined) this.#end(id, chunk.exitCode, text, true);
		return { ...chunk, text };
	}

	/** For the user's own keys. The output stays unread for the model. */
	async type(id: number, chars: string): Promise<void> {
		await (await this.engine()).call("type", id, chars);
	}

	async recent(id: number): Promise<string> {
		return this.#ended.get(id)?.recent ?? (await this.engine()).call("recent", id);
	}

	async stop(id: number, cause: string): Promise<void> {
		const session = this.#started.get(id);
		if (!session) return;
		session.cause = cause;
		await (await this.engine()).call("stop", id);
	}

	async close(): Promise<void> {
		this.#closed = true;
		this.listeners.clear();
		this.live.clear();
		await (await this.#connection)?.close();
	}

	/** What is known of an id that names no running session. */
	#explainId(id: number): string | undefined {
		const ended = this.#ended.get(id);
		if (ended) return `It exited with code ${ended.exitCode}. Its last output:\n${ended.recent}`;
		return id < FIRST_ID && this.#host.profile().mode !== "normal" ? "If that is a cell ID, use wait." : undefined;
	}

	#admit({ problem }: Connection, { tty }: Launch): void {
		if (problem) this.#host.warnOnce(`pi-codex: commands run inside Pi, with no terminal (tty) sessions. ${problem}`);
		if (problem && tty) throw new UserError("a terminal needs the pi-codex helper", `rerun with tty=false. ${problem}`);
		if (this.live.size >= MAX_LIVE) {
			const ids = [...this.live.keys()].join(", ");
			throw new UserError(
				`${MAX_LIVE} sessions are running`,
				`end one with write_stdin (terminate=true) first: ${ids}`,
			);
		}
	}

	async #watch(
		engine: Connection,
		id: number,
		reply: Promise<Chunk>,
		options: WaitOptions,
		onAbort: "stop" | "cancel",
	) {
		const { signal, endWait, progress } = options;
		const returnNow = () => engine.notify("endWait", id);
		const abort = () => engine.notify(onAbort, id);
		let shown: string | undefined = "";
		const show = (recent: string) => {
			if (shown === undefined || recent === shown) return;
			shown = recent;
			progress?.(recent);
		};
		const timer =
			progress &&
			setInterval(
				() =>
					engine
						.call("recent", id)
						.then(show)
						.catch(() => {}),
				PROGRESS_MS,
			);
		signal?.addEventListener("abort", abort);
		endWait?.addEventListener("abort", returnNow);
		if (endWait?.aborted) returnNow();
		try {
			return await reply;
		} finally {
			shown = undefined;
			clearInterval(timer);
			signal?.removeEventListener("abort", abort);
			endWait?.removeEventListener("abort", returnNow);
		}
	}

	/** Output as the model may read it. Other extensions' hooks may mask parts of it. */
	async #review(
		{ id, command, folder }: LiveSession,
		{ text, exitCode }: Pick<Chunk, "text" | "exitCode">,
		toolCallId?: string,
	) {
		const output = { toolCallId, session: id, command, folder, output: text, failed: Boolean(exitCode) };
		return (await this.#guards?.reviewOutput(output)) ?? text;
	}

	async #endUnwatched(id: number, exitCode: number, recent: string): Promise<void> {
		const session = this.#started.get(id);
		if (!session) return;
		const reviewed = await this.#review(session, { text: recent, exitCode }).catch(() => "");
		this.#end(id, exitCode, reviewed, false);
	}

	/** `reported` says that a call is returning the exit to the model. */
	#end(id: number, exitCode: number, recent: string, reported: boolean): void {
		const started = this.#started.get(id);
		if (started) {
			const session = { ...started, exitCode, recent: lastLines(recent) };
			this.#started.delete(id);
			this.live.delete(id);
			this.#ended.set(id, session);
			for (const old of [...this.#ended.keys()].slice(0, -MAX_REMEMBERED)) this.#ended.delete(old);
			this.#emit((listener) => {
				listener.changed?.();
				if (!reported) listener.ended?.(session);
			});
		}
		if (reported) this.#emit((listener) => listener.reported?.(id));
	}

	#lost(cause: Error): void {
		this.#connection = undefined;
		for (const id of this.live.keys()) {
			Object.assign(this.#started.get(id) ?? {}, { cause: cause.message });
			this.#end(id, KILLED, "", false);
		}
	}

	#emit(tell: (listener: SessionListener) => void): void {
		for (const listener of this.listeners) quietly(() => tell(listener));
	}
}

/** Enough to say how a command ended: its last 20 lines, within 2,000 characters. */
export function lastLines(text: string): string {
	return text.slice(-2_000).toWellFormed().trimEnd().split("\n").slice(-20).join("\n");
}
