/**
 * The shell engine: starts commands, keeps their output, and decides when a call that waits for one returns. It runs in
 * the helper, or inside Pi when there is none, so its arguments and results travel as JSON.
 *
 * `exec` starts a process and `write` types into one. Both then wait until it exits, asks for input, goes idle or the
 * time is up, and return what it wrote since the last read.
 *
 * - Reaching the engine: `connect`.
 * - Starting a command: `command` and `shell-name` (its arguments), `spawn`, `added-programs` and `patch-requests`.
 * - One running command: `session`, and `terminal-mode` for typing.
 * - When a wait ends: `pauses` collects the facts (`foreground`, `activity`), and `prompts` and `idle` judge them.
 *   `growing-wait` lengthens repeated polls.
 * - What the system tells of processes: `processes`, `threads`, `procfs`.
 * - Keeping output: `output`, `tail`, and `spool` for the files with the raw bytes.
 * - Making output readable: `clean`, `redraws`, `page`, `full-screen`, `truncate`, `result`, `failure-lines`.
 * - Ending commands: `reaper`, `watchdog.sh`, and `quietly` for steps that may fail.
 * - Reading a command's text: `syntax`, `summary`, `files-read`, `file-printing`, `full-screen-programs`,
 *   `patch-command`.
 * - Refusing a patch that the shell would damage: `patch-hazard`, with `patch-spans` and `quoting`.
 */
import { errorCode, errorMessage, UserError } from "../common/errors.ts";
import { AddedPrograms } from "./added-programs.ts";
import { type IdleKind, isIdleKind } from "./idle.ts";
import type { Output, OutputFormat } from "./output.ts";
import type { PatchHandler } from "./patch-requests.ts";
import { Reaper, signal } from "./reaper.ts";
import { Session, type WaitLimits } from "./session.ts";
import { checkWorkdir, INTERRUPT, type Launch, type Spawner } from "./spawn.ts";
import { Spool } from "./spool.ts";

const MAX_FINISHED_SESSIONS = 64;

export type ReadRequest = OutputFormat & WaitLimits;

/** What a call does to a running command before it waits. Empty `chars` do nothing. */
export type SessionInput = { chars: string } | "terminate";

/** What a command wrote since the last read. Without an exit code, it is still running. */
export interface Chunk extends Output {
	exitCode?: number;
	tty?: boolean;
	/** Set when the call returned because the command, which runs on, has nothing to do. */
	idle?: IdleKind;
	/** The call returned only because its time was up. */
	timedOut?: boolean;
}

export interface EngineEvents {
	/** A command ended while no call was waiting for it. It can still be read. */
	finished(id: number, exitCode: number, recent: string): void;
	/** A command ran the `apply_patch` program. */
	applyPatch: PatchHandler;
}

export type Engine = ReturnType<typeof createEngine>;

export function createEngine(spawner: Spawner, tempDir: string, events: EngineEvents) {
	const sessions = new Map<number, Session>();
	const spool = new Spool(tempDir);
	const reaper = new Reaper(tempDir);
	const programs = new AddedPrograms(tempDir, events.applyPatch);

	/** Reports an exit that no call waited for, and drops the oldest unread commands past the limit. */
	function finished(id: number, session: Session): void {
		const report = (recent: string) => events.finished(id, session.exitCode ?? 0, recent);
		void session.recent().then(report, () => report(""));
		const unread = [...sessions].filter(([, { exitCode }]) => exitCode !== undefined);
		for (const [oldId, old] of unread.slice(0, -MAX_FINISHED_SESSIONS)) {
			old.output.discard();
			sessions.delete(oldId);
		}
	}

	async function read(id: number, session: Session, request: ReadRequest): Promise<Chunk> {
		const reason = await session.wait(request);
		if (reason === "cancelled") return { text: "", tokens: 0 };
		const { exitCode } = session;
		if (exitCode !== undefined) sessions.delete(id);
		const idle = exitCode === undefined && isIdleKind(reason) ? reason : undefined;
		return {
			...(await session.read(request)),
			exitCode,
			idle,
			timedOut: reason === "time",
			tty: Boolean(session.child?.terminal),
		};
	}

	function type(id: number, chars: string, by: "model" | "user"): void {
		const session = sessions.get(id);
		if (!session?.child || !session.alive || chars === "") return;
		if (session.child.terminal) session.type(chars, by);
		else if (chars !== INTERRUPT) {
			throw new UserError("stdin is closed for this session", "rerun exec_command with tty=true to keep stdin open");
		} else if (process.platform === "win32") stop(id);
		else signal(-session.child.pid, "SIGINT");
	}

	function stop(id: number): void {
		const session = sessions.get(id);
		if (session?.child && session.alive) reaper.stop(session.child.pid);
	}

	return {
		async exec(id: number, launch: Launch, request: ReadRequest): Promise<Chunk> {
			const session: Session = new Session(launch, spool, {
				exited: () => void (session.child && reaper.exited(session.child.pid)),
				finished: (watched) => void (watched || finished(id, session)),
			});
			const env = programs.addTo(id, launch);
			try {
				// A started process is listed without an await in between, or a `stop` that is already on its way could miss it.
				const child = spawner({ ...launch, env }, session);
				session.child = child instanceof Promise ? await child : child;
			} catch (error) {
				checkWorkdir(launch.cwd);
				throw new Error(explainSpawnError(error, launch));
			}
			sessions.set(id, session);
			reaper.started(session.child.pid);
			return read(id, session, request);
		},

		async write(id: number, input: SessionInput, request: ReadRequest): Promise<Chunk> {
			const session = sessions.get(id);
			if (!session) throw new Error(`Unknown process id ${id}`);
			if (input === "terminate") stop(id);
			else type(id, input.chars, "model");
			return read(id, session, request);
		},

		/** Sends the user's own keys and leaves the output unread. */
		type: (id: number, chars: string): void => type(id, chars, "user"),
		/** Ends a command with all that it started. */
		stop,
		/** Ends the calls that wait on a session, leaving it running and its output unread. */
		cancel: (id: number): void => sessions.get(id)?.endWaits("cancelled"),
		/** Makes the calls that wait on a session return what it has written so far. */
		endWait: (id: number): void => sessions.get(id)?.endWaits("asked"),
		recent: async (id: number): Promise<string> => sessions.get(id)?.recent() ?? "",

		close(): void {
			reaper.close();
			programs.close();
			for (const session of sessions.values()) session.output.discard();
			spool.remove();
		},
	};
}

function explainSpawnError(error: unknown, { argv }: Launch): string {
	if (errorCode(error) === "E2BIG")
		return "the command is too long for this system; write it to a file with apply_patch";
	return errorCode(error) === "ENOENT" ? `the shell ${argv[0]} was not found` : errorMessage(error);
}
