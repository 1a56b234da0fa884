/** One background command in place of the editor: its live output, and the keyboard if it has a terminal. */
import type { Theme } from "@earendil-works/pi-coding-agent";
import {
	decodeKittyPrintable,
	type KeyId,
	matchesKey,
	parseKey,
	type TUI,
	wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import { errorMessage } from "../../src/common/errors.ts";
import { inert, oneLine } from "../../src/common/text.ts";
import { clamp } from "../../src/common/values.ts";
import { TERMINAL } from "../../src/shell/page.ts";
import { INTERRUPT } from "../../src/shell/spawn.ts";
import type { Host } from "../host/host.ts";
import { cachedLines } from "../host/render.ts";
import { fitBeside } from "./fit-beside.ts";
import type { LiveSession, Sessions } from "./sessions.ts";

const REFRESH_MS = 100;
const [PASTE_START, PASTE_END] = ["\x1b[200~", "\x1b[201~"];

// biome-ignore format: what a plain terminal sends for each named key
const KEY_BYTES = new Map(Object.entries({
	enter: "\r", tab: "\t", backspace: "\x7f", space: " ", delete: "\x1b[3~", home: "\x1b[H", end: "\x1b[F",
	up: "\x1b[A", down: "\x1b[B", right: "\x1b[C", left: "\x1b[D", pageUp: "\x1b[5~", pageDown: "\x1b[6~",
}));

interface Controls {
	select(step: number): LiveSession | undefined;
	stop(session: LiveSession): void;
}

export function shellViewer(host: Host, sessions: Sessions, first: LiveSession, controls: Controls) {
	return (tui: TUI, theme: Theme, _keybindings: unknown, close: (result: undefined) => void) => {
		// An ended command stays in view, so that the next keys cannot land in another command or in the editor.
		let session = first;
		let output = "";
		const view = cachedLines((width) => draw(width));

		function draw(width: number): string[] {
			const settings = host.settings();
			const { ui } = settings;
			const ended = sessions.ended(session.id);
			const state = ended
				? theme.fg(ended.exitCode ? "error" : "success", ` exited with code ${ended.exitCode}`)
				: theme.fg("dim", " running");
			const title = ` ${theme.bold(`Session ${session.id}`)} ${theme.fg("accent", oneLine(session.command.slice(0, 500)))}`;
			const rows = clamp(tui.terminal.rows - 12, 3, TERMINAL.rows);
			// After a row that is exactly full, the cursor would add a row and push the first one out of view.
			const lastRowIsFull = output.length - output.lastIndexOf("\n") - 1 === width;
			const cursor = session.tty && !ended && !lastRowIsFull ? theme.inverse(" ") : "";
			// A full-screen program fills all 80 columns, so it gets no margin where that would wrap its rows.
			const margin = session.tty && width <= TERMINAL.cols + 1 ? "" : " ";
			const body = (inert(output).replaceAll("\t", "   ") + cursor)
				.split("\n")
				.slice(-rows)
				.flatMap((line) => wrapTextWithAnsi(line, Math.max(10, width - 2 * margin.length)))
				.slice(-rows);
			const others = sessions.live.size > (ended ? 0 : 1);
			const keys = [
				!ended && (session.tty ? "keys go to the shell" : "ctrl+c interrupt"),
				`${ui.backgroundShellToggleShortcut}/esc back`,
				others && `${ui.backgroundShellPrevShortcut}/${ui.backgroundShellNextShortcut} switch`,
				!ended && `${ui.backgroundShellCloseShortcut} stop`,
			];
			const rule = theme.fg("border", (ui.glyphStyle === "ascii" ? "-" : "─").repeat(width));
			const hints = theme.fg("dim", ` ${keys.filter(Boolean).join("  ")}`);
			return [rule, fitBeside(title, state, { width, settings }), ...body.map((line) => margin + line), hints, rule];
		}

		let drawn = "";
		async function refresh(): Promise<void> {
			const { id } = session;
			const recent = await sessions.recent(id).catch(errorMessage);
			const state = `${id} ${sessions.live.size} ${sessions.live.has(id)} ${recent}`;
			if (id !== session.id || state === drawn) return;
			[drawn, output] = [state, recent];
			view.invalidate();
			tui.requestRender();
		}

		function handleInput(data: string): void {
			const { ui } = host.settings();
			const is = (keys: string) => matchesKey(data, keys.toLowerCase() as KeyId);
			if (is("escape") || is(ui.backgroundShellToggleShortcut)) close(undefined);
			else if (is(ui.backgroundShellPrevShortcut)) session = controls.select(-1) ?? session;
			else if (is(ui.backgroundShellNextShortcut)) session = controls.select(1) ?? session;
			else if (is(ui.backgroundShellCloseShortcut)) controls.stop(session);
			else {
				const bytes = plainBytes(data);
				if (session.tty || bytes === INTERRUPT) sessions.type(session.id, bytes).then(refresh, () => {});
			}
		}

		const timer = setInterval(refresh, REFRESH_MS).unref();
		void refresh();
		return { ...view, handleInput, dispose: () => clearInterval(timer) };
	};
}

/** What a plain terminal would send for this key. Pi has switched its own to a richer protocol, which commands do not know. */
function plainBytes(data: string): string {
	if (data.startsWith(PASTE_START)) return data.slice(PASTE_START.length).replace(PASTE_END, "");
	if (!data.startsWith("\x1b")) return data;
	const key = parseKey(data) ?? "";
	const letter = /^ctrl\+([a-z[\\\]])$/.exec(key)?.[1];
	if (letter) return String.fromCharCode(letter.charCodeAt(0) & 0x1f);
	return KEY_BYTES.get(key) ?? decodeKittyPrintable(data) ?? /^shift\+(.)$/.exec(key)?.[1]?.toUpperCase() ?? "";
}
