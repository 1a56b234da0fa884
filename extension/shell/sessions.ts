/**
 * Pi's side of the engine: numbers the commands, and knows which of them run in the background. There is one engine for
 * each `Place`, that is, one inside the sandbox and one outside it.
 */
import { randomInt, randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import type { Place } from "../../src/sandbox/place.ts";
import { type Connection, type ConnectionEvents, connect } from "../../src/shell/connect.ts";
import type { Chunk, ReadRequest, SessionInput } from "../../src/shell/engine.ts";
import type { PatchHandler } from "../../src/shell/patch-requests.ts";
import { quietly } from "../../src/shell/quietly.ts";
import type { Launch } from "../../src/shell/spawn.ts";
import type { Guards } from "../guards/index.ts";
import type { Host } from "../host/host.ts";
import { FailedAfterStart, followReply, type WaitOptions } from "./reply.ts";

/** Above the ids of Code Mode's cells, which count from 1. */
const FIRST_ID = 1_000;
const MAX_LIVE = 64;
const MAX_REMEMBERED = 64;
const KILLED_EXIT_CODE = 137;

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

export interface CommandStart {
	id: number;
	command: string;
	launch: Launch;
	place: Place | undefined;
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

/** A command that has started and not ended. */
interface RunningCommand {
	session: LiveSession;
	/** Inside the sandbox or outside it. Undefined if the sandbox was off. */
	place: Place | undefined;
	engine: Connection;
	/** Set once the user has asked to stop it. */
	cause?: string;
}

export class Sessions {
	/** Commands that outlasted their first call and still run. */
	readonly live = new Map<number, LiveSession>();
	readonly listeners = new Set<SessionListener>();
	readonly #tempDir = resolve(tmpdir(), `pi-codex-${randomUUID()}`);
	readonly #host: Host;
	readonly #guards: Guards;
	readonly #applyPatch: PatchHandler;
	readonly #engines = new Map<Place | undefined, Promise<Connection>>();
	#running = new Map<number, RunningCommand>();
	/** The sessions that ended last. Their engines may still hold unread output. */
	#ended = new Map<number, RunningCommand & { session: EndedSession }>();
	#lastId = randomInt(FIRST_ID, 90_000);
	#closed = false;

	constructor(host: Host, guards: Guards, applyPatch: PatchHandler) {
		this.#host = host;
		this.#guards = guards;
		this.#applyPatch = applyPatch;
	}

	/** The engine that runs commands in this place. It starts on first use, and again after it has died. */
	engine(place: Place | undefined): Promise<Connection> {
		if (this.#closed) return Promise.reject(new Error("the session has ended"));
		const known = this.#engines.get(place);
		if (known) return known;
		const events: ConnectionEvents = {
			// A helper in the sandbox is not trusted to send the right types, nor to speak only of its own commands.
			finished: (id, exitCode, recent) => {
				if (this.#running.get(id)?.place === place) void this.#endUnwatched(id, Number(exitCode), String(recent));
			},
			applyPatch: (patch, folder, id) => this.#applyPatch(String(patch), String(folder), Number(id)),
			lost: (cause) => this.#lost(place, place?.confined ? "The sandbox that it ran in has ended." : cause.message),
		};
		const starting = connect(this.#host.helperCommand, place?.tempDir ?? this.#tempDir, events, place);
		this.#engines.set(place, starting);
		starting.catch(() => this.#engines.delete(place));
		return starting;
	}

	/** Ids start at a random number, so that one from before a restart is unlikely to name a new command. */
	newId(): number {
		return ++this.#lastId;
	}

	/** A command that runs, or that ended not long ago. */
	find(id: number): Pick<RunningCommand, "session" | "place"> | undefined {
		return this.#running.get(id) ?? this.#ended.get(id);
	}

	ended(id: number): EndedSession | undefined {
		return this.#ended.get(id)?.session;
	}

	/** Starts a command and waits for it. An abort stops the command. */
	async exec({ id, command, launch, place }: CommandStart, read: ReadRequest, options: WaitOptions): Promise<Chunk> {
		const engine = await this.engine(place);
		this.#checkCanStart(engine, launch);
		options.signal?.throwIfAborted();
		const session = { id, command, folder: launch.cwd, tty: launch.tty, startedAt: Date.now() };
		this.#running.set(id, { session, place, engine });
		const reply = engine.call("exec", id, { ...launch, env: { ...launch.env, ...place?.env } }, read);
		const chunk = await followReply(engine, id, reply, options, "stop").catch((error) => {
			this.#running.delete(id);
			throw error;
		});
		if (chunk.exitCode !== undefined) this.#running.delete(id);
		if (this.#running.has(id)) {
			this.live.set(id, session);
			this.#emit((listener) => {
				listener.changed?.();
				listener.yielded?.(session);
			});
		}
		return { ...chunk, text: await this.#review(session, chunk, options.callId) };
	}

	/** Types into a session or ends it, and waits for it. An abort ends only the wait. */
	async write(id: number, input: SessionInput, read: ReadRequest, options: WaitOptions): Promise<Chunk> {
		const { session, engine } = this.#running.get(id) ?? this.#ended.get(id) ?? {};
		if (!session || !engine) throw this.#unknownId(id);
		options.signal?.throwIfAborted();
		const hadEnded = this.#ended.has(id);
		const chunk = await followReply(engine, id, engine.call("write", id, input, read), options, "cancel").catch(
			(error) => {
				throw hadEnded ? this.#unknownId(id) : error;
			},
		);
		const text = await this.#review(session, chunk, options.callId);
		if (chunk.exitCode !== undefined) this.#end(id, Number(chunk.exitCode), text, true);
		return { ...chunk, text };
	}

	/** For the user's own keys. The output stays unread for the model. */
	async type(id: number, chars: string): Promise<void> {
		await this.#running.get(id)?.engine.call("type", id, chars);
	}

	async recent(id: number): Promise<string> {
		return String((await this.#running.get(id)?.engine.call("recent", id)) ?? this.ended(id)?.recent ?? "");
	}

	async stop(id: number, cause: string): Promise<void> {
		const running = this.#running.get(id);
		if (!running) return;
		running.cause = cause;
		await running.engine.call("stop", id);
	}

	async close(): Promise<void> {
		this.#closed = true;
		this.listeners.clear();
		this.live.clear();
		await Promise.allSettled([...this.#engines.values()].map(async (engine) => (await engine).close()));
	}

	/** Codex's error, with what we know of the id. */
	#unknownId(id: number): UserError {
		const ended = this.ended(id);
		const mayBeCell = id < FIRST_ID && this.#host.profile().mode !== "normal";
		const advice = ended
			? `It exited with code ${ended.exitCode}. Its last output:\n${ended.recent}`
			: mayBeCell
				? "If that is a cell ID, use wait."
				: undefined;
		return new UserError(`Unknown process id ${id}`, advice);
	}

	#checkCanStart({ problem }: Connection, { tty }: Launch): void {
		if (problem) this.#host.warnOnce(`Commands run inside Pi, with no terminal (tty) sessions. ${problem}`);
		if (problem && tty) throw new UserError("a terminal needs the pi-codex helper", `rerun with tty=false. ${problem}`);
		if (this.live.size < MAX_LIVE) return;
		const ids = [...this.live.keys()].join(", ");
		throw new UserError(`${MAX_LIVE} sessions are running`, `end one with write_stdin (terminate=true) first: ${ids}`);
	}

	/** Output as the model may read it. Other extensions' hooks may mask parts of it. */
	#review(
		{ id, command, folder }: LiveSession,
		{ text, exitCode }: Pick<Chunk, "text" | "exitCode">,
		toolCallId?: string,
	) {
		return this.#guards
			.reviewOutput({
				toolCallId,
				session: id,
				command,
				folder,
				output: text,
				failed: Boolean(exitCode),
			})
			.catch((error) => {
				throw new FailedAfterStart(errorMessage(error));
			});
	}

	/** For a command that ended while no call was waiting for it. */
	async #endUnwatched(id: number, exitCode: number, recent: string): Promise<void> {
		const session = this.#running.get(id)?.session;
		if (!session) return;
		const reviewed = await this.#review(session, { text: recent, exitCode }).catch(() => "");
		this.#end(id, exitCode, reviewed, false);
	}

	/** `reported` says that a call is returning the exit to the model. */
	#end(id: number, exitCode: number, recent: string, reported: boolean): void {
		const running = this.#running.get(id);
		if (running) {
			const session = { ...running.session, exitCode, recent: lastLines(recent), cause: running.cause };
			this.#running.delete(id);
			this.live.delete(id);
			this.#ended.set(id, { ...running, session });
			for (const old of [...this.#ended.keys()].slice(0, -MAX_REMEMBERED)) this.#ended.delete(old);
			this.#emit((listener) => {
				listener.changed?.();
				if (!reported) listener.ended?.(session);
			});
		}
		if (reported) this.#emit((listener) => listener.reported?.(id));
	}

	/** The helper for this sandbox, or the one outside any, has died, so its commands have ended. */
	#lost(place: Place | undefined, cause: string): void {
		this.#engines.delete(place);
		for (const [id, running] of this.#running) {
			if (running.place !== place || !this.live.has(id)) continue;
			running.cause = cause;
			this.#end(id, KILLED_EXIT_CODE, "", false);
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
