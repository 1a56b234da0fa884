/** Reaches the engine in the helper, or runs it in this process when the helper cannot start. */
import { parse } from "node:path";
import { explainError } from "../common/errors.ts";
import { createChannel, type Peer } from "../helper/channel.ts";
import { type HelperCommand, startHelper } from "../helper/start.ts";
import type { Place } from "../sandbox/place.ts";
import type { Engine, EngineEvents } from "./engine.ts";

export type ShellHelper = Engine & { ready(): void };

export interface Connection extends Peer<Engine> {
	/** Why there is no helper, and so no terminal. */
	problem?: string;
	/** Resolves once every command has been ended. */
	close(): Promise<void>;
}

export interface ConnectionEvents extends EngineEvents {
	/** The helper died, and its commands with it. */
	lost(cause: Error): void;
}

/**
 * `place` is given while the sandbox is on, and says whether the helper runs inside or outside it. A helper that cannot
 * start is then an error, because an engine in this process would never be confined.
 */
export async function connect(
	command: () => HelperCommand,
	tempDir: string,
	events: ConnectionEvents,
	place?: Place,
): Promise<Connection> {
	// Pi's own folder may have been deleted, and Bun does not start in such a folder.
	const cwd = parse(tempDir).root;
	try {
		const helper = startHelper<ShellHelper, EngineEvents>(place?.wrap(command(), { cwd }) ?? command(), "shell", {
			handlers: { finished: events.finished, applyPatch: events.applyPatch },
			cwd,
			env: { PI_CODEX_SHELL_TEMP: tempDir, ...place?.env },
			untrusted: place?.confined,
		});
		// No command goes out before this answer, so that falling back never runs one twice.
		await helper.call("ready");
		void helper.ended.then(events.lost);
		return {
			call: helper.call,
			notify: helper.notify,
			close: () => helper.call("close").then(helper.stop, () => {}),
		};
	} catch (error) {
		if (place) throw error;
		return { ...(await runInThisProcess(tempDir, events)), problem: explainError(error) };
	}
}

async function runInThisProcess(tempDir: string, events: EngineEvents): Promise<Connection> {
	const [{ createEngine }, { spawnPiped }] = await Promise.all([import("./engine.ts"), import("./spawn.ts")]);
	const engine = createEngine(spawnPiped, tempDir, events);
	const loop = createChannel<Engine>((message) => queueMicrotask(() => loop.receive(message)), engine);
	process.on("exit", engine.close);
	return {
		call: loop.call,
		notify: loop.notify,
		async close() {
			process.off("exit", engine.close);
			engine.close();
		},
	};
}
