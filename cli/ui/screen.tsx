/** Runs Ink screens. Import it with `await import()`, and only when `isInteractive()`. */
import { type RenderOptions, render } from "ink";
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

/** Shows a screen until it calls `done`. Ctrl+C throws `Cancelled`. */
export async function runScreen<T = void>(
	draw: (control: ScreenControl<T>) => ReactNode,
	{ erase, ...options }: ScreenOptions = {},
): Promise<T> {
	const outcome = Promise.withResolvers<T>();
	// Left to itself, Ink draws only the last frame wherever CI is set, also on a terminal.
	const app = render(draw({ done: outcome.resolve, fail: outcome.reject }), { ...options, interactive: true });
	const exited = app.waitUntilExit().then(() => outcome.reject(new Cancelled()), outcome.reject);
	try {
		return await outcome.promise;
	} finally {
		if (erase) app.clear();
		app.unmount();
		await exited;
	}
}
