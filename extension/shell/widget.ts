/** The list of background commands and yielded cells above the editor, and what its four shortcuts do. */
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import { oneLine, plural } from "../../src/common/text.ts";
import type { Host } from "../host/host.ts";
import { cachedLines, glyphs } from "../host/render.ts";
import { duration } from "../host/rows.ts";
import type { BackgroundCells } from "./cells.ts";
import { fitBeside } from "./fit-beside.ts";
import { STOPPED_BY_USER } from "./notices.ts";
import type { LiveSession, Sessions } from "./sessions.ts";

const WIDGET = "pi-codex-shells";
const MAX_ROWS = 3;

/** A line of the list. */
interface Job {
	/** `4711` for a session, `cell 3` for a cell. */
	label: string;
	command: string;
	startedAt: number;
	stop(): void;
	session?: LiveSession;
}

export function createShellWidget(host: Host, sessions: Sessions, cells: BackgroundCells) {
	let selectedLabel: string | undefined;
	let viewing = false;
	/** Set while the list is on screen. */
	let redraw: (() => void) | undefined;

	const sessionJobs = (): Job[] =>
		[...sessions.live.values()].map((session) => ({
			...session,
			label: String(session.id),
			stop: () => stopSession(session),
			session,
		}));
	const cellJobs = (): Job[] =>
		[...cells.running.values()].map((cell) => ({ ...cell, label: `cell ${cell.id}`, command: cell.source }));
	const jobs = () => [...sessionJobs(), ...cellJobs()].sort((a, b) => a.startedAt - b.startedAt);
	const selectedAmong = (all: Job[]) => all.find(({ label }) => label === selectedLabel) ?? all.at(-1);

	function lines(width: number, theme: Theme): string[] {
		const settings = host.settings();
		const { ui } = settings;
		const all = jobs();
		const current = selectedAmong(all);
		const first = Math.max(0, all.indexOf(current as Job) + 1 - MAX_ROWS);
		const keys = [
			current?.session && `${ui.backgroundShellToggleShortcut} open`,
			all.length > 1 && `${ui.backgroundShellPrevShortcut}/${ui.backgroundShellNextShortcut} select`,
			`${ui.backgroundShellCloseShortcut} stop`,
		];
		const rows = all.slice(first, first + MAX_ROWS).map((job) => {
			const mark = job === current ? theme.fg("accent", glyphs(settings).bullet) : " ";
			const command = theme.fg(job === current ? "accent" : "muted", oneLine(job.command.slice(0, 500)));
			const age = theme.fg("dim", ` ${duration(Math.floor((Date.now() - job.startedAt) / 1000))}`);
			return fitBeside(` ${mark} ${theme.fg("dim", job.label)} ${command}`, age, { width, settings });
		});
		const counts = [
			sessions.live.size > 0 && plural(sessions.live.size, "background shell"),
			cells.running.size > 0 && plural(cells.running.size, "running cell"),
		];
		const title = theme.fg("muted", counts.filter(Boolean).join(", "));
		return [` ${title}  ${theme.fg("dim", keys.filter(Boolean).join("  "))}`, ...rows];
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
		const wanted = host.settings().ui.backgroundShellWidget && jobs().length > 0 && !viewing;
		if (wanted !== Boolean(redraw)) ctx.ui.setWidget(WIDGET, wanted ? component : undefined);
		redraw?.();
	}

	/** Moves the selection among these jobs, and returns where it lands. */
	function select(step: number, all: Job[]): Job | undefined {
		const job = all.at((all.indexOf(selectedAmong(all) as Job) + step) % all.length);
		selectedLabel = job?.label;
		sync();
		return job;
	}

	function stopSession({ id }: LiveSession): void {
		sessions.stop(id, STOPPED_BY_USER).catch(() => {});
	}

	async function open(ctx: ExtensionContext): Promise<void> {
		const session = selectedAmong(sessionJobs())?.session;
		if (!session) return host.tell("No background shell is running.");
		if (viewing) return;
		viewing = true;
		try {
			sync();
			const { shellViewer } = await import("./viewer.ts");
			const controls = { select: (step: number) => select(step, sessionJobs())?.session, stop: stopSession };
			await ctx.ui.custom(shellViewer(host, sessions, session, controls));
		} finally {
			viewing = false;
			sync();
		}
	}

	sessions.listeners.add({ changed: sync });
	cells.listeners.add({ changed: sync });
	host.onChange(sync);
	return {
		open,
		previous: () => void select(-1, jobs()),
		next: () => void select(1, jobs()),
		/** Only what the list shows can be stopped. */
		stop() {
			if (redraw) selectedAmong(jobs())?.stop();
		},
	};
}
