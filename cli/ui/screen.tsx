/** Runs Ink screens. Import it with `await import()`, and only when `isInteractive()`. */
import { type Instance, type RenderOptions, render, useInput } from "ink";
import type { ReactNode } from "react";
import { Cancelled } from "./terminal.ts";

export interface ScreenControl<T> {
	/** Ends the screen with its result. */
	done(result: T): void;
	/** Ends the screen and makes `runScreen` throw. */
	fail(error: unknown): void;
}

export interface ScreenOptions extends Pick<RenderOptions, "alternateScreen" | "stdout"> {
	/** Erase the last frame instead of leaving it in the scrollback. */
	erase?: boolean;
}

const CURSOR_HOME = "\x1b[H";

function OnEachKey({ run, children }: { run(): void; children: ReactNode }) {
	useInput(run);
	return children;
}

/** Shows a screen until it calls `done`. Ctrl+C throws `Cancelled`. */
export async function runScreen<T = void>(
	draw: (control: ScreenControl<T>) => ReactNode,
	{ erase, ...options }: ScreenOptions = {},
): Promise<T> {
	const outcome = Promise.withResolvers<T>();
	// Keys that arrive together are handled before React draws again, so Enter would act on the row before a move.
	const screen = (
		<OnEachKey run={() => app.rerender(screen)}>{draw({ done: outcome.resolve, fail: outcome.reject })}</OnEachKey>
	);
	// Left to itself, Ink draws only the last frame wherever CI is set, also on a terminal.
	const app: Instance = render(null, { ...options, interactive: true });
	if (options.alternateScreen) {
		// The alternate screen opens with the cursor on the row where it was, so move it to the top.
		app.clear();
		process.stdout.write(CURSOR_HOME);
	}
	app.rerender(screen);
	const exited = app.waitUntilExit().then(() => outcome.reject(new Cancelled()), outcome.reject);
	try {
		return await outcome.promise;
	} finally {
		if (erase) {
			// A frame that is still waiting would be drawn after the erasing.
			await app.waitUntilRenderFlush();
			app.clear();
		}
		app.unmount();
		await exited;
	}
}
