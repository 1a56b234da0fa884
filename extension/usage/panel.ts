/** The Usage tab of `/codex`. */
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { explainError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import type { Canvas } from "../../src/usage/format.ts";
import type { CurrentUsage } from "../../src/usage/refresh.ts";
import { overviewLines, paragraphs, problemText, progressText } from "../../src/usage/text.ts";
import type { PanelView } from "../host/host.ts";
import { askAgent, loadUsage, plainCanvas, redeem, type UsageRequest } from "./command.ts";

export function openPanel(request: UsageRequest, redraw: () => void): PanelView {
	const { theme } = request.ctx.ui;
	const paint: Canvas["paint"] = (tone, text) => (tone === "bold" ? theme.bold(text) : theme.fg(tone, text));
	let usage: CurrentUsage | undefined;
	let problem: string | undefined;
	/** Set while loading. */
	let progress: [done: number, total: number] | undefined;

	/** In the background, so that the screen keeps taking keys. */
	async function refresh(): Promise<void> {
		if (progress) return;
		progress = [0, 0];
		try {
			usage = await loadUsage(request, (...bytes) => {
				progress = bytes;
				redraw();
			});
			problem = usage.problem && problemText(usage.problem);
		} catch (error) {
			problem = explainError(error);
		}
		progress = undefined;
		redraw();
	}

	void refresh();
	return {
		lines(width) {
			const canvas = { ...plainCanvas(request.host, width), paint };
			return paragraphs([
				problem ? [paint("warning", inert(problem))] : [],
				usage ? overviewLines(canvas, usage) : [],
				progress ? [progressText(canvas, ...progress)] : [],
			]).flatMap((line) => wrapTextWithAnsi(line, width));
		},
		actions: [
			{ label: "Refresh", help: "Ask the backend again and read new sessions.", run: () => void refresh() },
			{
				label: "Analyse",
				help: "Have the agent look for trends. This starts a turn.",
				leaves: true,
				run: () => askAgent(request),
			},
			{
				label: "Redeem a reset credit",
				help: "Reset the limits now. It asks first.",
				leaves: true,
				run: () => redeem(request),
			},
		],
	};
}
