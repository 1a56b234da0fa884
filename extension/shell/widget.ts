/** The list of background commands above the editor, and what its four shortcuts do. */
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import { oneLine, plural } from "../../src/common/text.ts";
import type { Host } from "../host/host.ts";
import { cachedLines, glyphs } from "../host/render.ts";
import { duration, fitBeside } from "./render.ts";
import { type LiveSession, type Sessions, STOPPED_BY_USER } from "./sessions.ts";

const WIDGET = "pi-codex-shells";
const MAX_ROWS = 3;

export function createShellWidget(host: Host, sessions: Sessions) {
	let selectedId: number | undefined;
	let viewing = false;
	/** Set while the list is on screen. */
	let redraw: (() => void) | undefined;

	const live = () => [...sessions.live.values()];
	const selected = (): LiveSession | undefined => sessions.live.get(selectedId ?? 0) ?? live().at(-1);

	function lines(width: number, theme: Theme): string[] {
		const settings = host.settings();
		const { ui } = settings;
		const all = live();
		const current = selected();
		const first = Math.max(0, all.indexOf(current as LiveSession) + 1 - MAX_ROWS);
		const keys = [
			`${ui.backgroundShellToggleShortcut} open`,
			all.length > 1 && `${ui.backgroundShellPrevShortcut}/${ui.backgroundShellNextShortcut} select`,
			`${ui.backgroundShellCloseShortcut} stop`,
		];
		const rows = all.slice(first, first + MAX_ROWS).map((session) => {
			const mark = session === current ? theme.fg("accent", glyphs(settings).bullet) : " ";
			const command = theme.fg(session === current ? "accent" : "muted", oneLine(session.command.slice(0, 500)));
			const age = theme.fg("dim", ` ${duration(Math.floor((Date.now() - session.startedAt) / 1000))}`);
			return fitBeside(` ${mark} ${theme.fg("dim", String(session.id))} ${command}`, age, { width, settings });
		});
		return [
			` ${theme.fg("muted", plural(all.length, "background shell"))}  ${theme.fg("dim", keys.filter(Boolean).join("  "))}`,
			...rows,
		];
	}

	function component(tui: TUI, theme: Theme) {
		const list = cachedLines((width) => lines(width, theme));
		const repaint = () => {
			list.invalidate();
			tui.requestRender();
		};
		const clock = setInterval(repaint, 1_000).unref();
		redraw = repaint;
		return {
			...list,
			dispose() {
				clearInterval(clock);
				redraw = undefined;
			},
		};
	}

	function sync(): void {
		const ctx = host.context();
		if (ctx?.mode !== "tui") return;
		const wanted = host.settings().ui.backgroundShellWidget && sessions.live.size > 0 && !viewing;
		if (wanted !== Boolean(redraw)) ctx.ui.setWidget(WIDGET, wanted ? component : undefined);
		redraw?.();
	}

	/** Moves the selection, and returns where it lands. */
	function select(step: number): LiveSession | undefined {
		const all = live();
		selectedId = all.at((all.indexOf(selected() as LiveSession) + step) % all.length)?.id;
		sync();
		return selected();
	}

	function stop({ id }: LiveSession): void {
		sessions.stop(id, STOPPED_BY_USER).catch(() => {});
	}

	async function open(ctx: ExtensionContext): Promise<void> {
		const session = selected();
		if (!session) return host.tell("No background shell is running.");
		if (viewing) return;
		viewing = true;
		try {
			sync();
			const { shellViewer } = await import("./viewer.ts");
			await ctx.ui.custom(shellViewer(host, sessions, session, { select, stop }));
		} finally {
			viewing = false;
			sync();
		}
	}

	sessions.listeners.add({ changed: sync });
	host.onChange(sync);
	return {
		open,
		previous: () => void select(-1),
		next: () => void select(1),
		/** Only what the list shows can be stopped. */
		stop() {
			const session = redraw && selected();
			if (session) stop(session);
		},
	};
}
