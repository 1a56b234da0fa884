/** GipPity, the phone remote: starts its server, shows the pairing code, and keeps the page told of Pi's state. */

import { basename } from "node:path";
import type { Theme } from "@earendil-works/pi-coding-agent";
import { colorToHex } from "@earendil-works/pi-tui";
import { renderUnicodeCompact } from "uqr";
import { UserError } from "../../src/common/errors.ts";
import { type Line, THEME_COLORS, type View } from "../../src/voice/phone.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import type { HelperLease, LeaseHelper } from "./helper.ts";
import { textOf } from "./summary.ts";

const MOST_LINE_CHARACTERS = 32_000;
/** Pi has no event for a change of theme. */
const THEME_MS = 1500;
/** A camera needs dark on light, whatever the terminal's own colours. */
const blackOnWhite = (line: string) => `\x1b[38;5;16;48;5;231m${line}\x1b[39;49m`;

function themeOf(theme: Theme): View["theme"] {
	const colors = THEME_COLORS.map((name) => [name, colorToHex(theme.colors[name])]);
	return { appearance: theme.appearance, colors: Object.fromEntries(colors) };
}

/** Reports Pi's work until the returned function is called. */
function watchPi(host: Host, show: (view: Partial<View>) => void, addLine: (line: Line) => void): () => void {
	const { pi } = host;
	const act = (state: View["activity"]["state"], detail = "") => show({ activity: { state, detail } });
	const resume = () => act(host.context()?.isIdle() === false ? "working" : "idle");
	let reply: Line | undefined;
	let shownTheme: View["theme"] | undefined;

	function showTheme(): void {
		const theme = host.context()?.ui.theme;
		if (!theme || JSON.stringify(themeOf(theme)) === JSON.stringify(shownTheme)) return;
		shownTheme = themeOf(theme);
		show({ theme: shownTheme });
	}

	const subscriptions = [
		pi.on("turn_start", () => act("working")),
		pi.on("tool_execution_start", ({ toolName }) => act("working", toolName)),
		pi.on("ui_prompt_start", ({ title }, ctx) => void (ctx.isIdle() || act("waiting", title))),
		pi.on("ui_prompt_end", resume),
		pi.on("message_end", ({ message }) => {
			if (message.role === "user") addLine({ from: "user", text: textOf(message) });
			if (message.role !== "assistant") return;
			const failure = message.stopReason === "aborted" ? "Stopped." : message.errorMessage;
			reply = failure ? { from: "error", text: failure } : { from: "assistant", text: textOf(message) };
		}),
		pi.on("agent_settled", () => {
			if (reply) addLine(reply);
			reply = undefined;
			act("idle");
		}),
	];
	const timer = setInterval(showTheme, THEME_MS).unref();
	showTheme();
	resume();
	return () => {
		clearInterval(timer);
		for (const unsubscribe of subscriptions) unsubscribe();
	};
}

export function createRemote(host: Host, leaseHelper: LeaseHelper, onChange: () => void) {
	let server: (HelperLease & { links: string[]; unwatch?: () => void }) | undefined;

	const show = (view: Partial<View>) => server?.helper.notify("show", view);

	function addLine(line: Line): void {
		const cut = line.text.length > MOST_LINE_CHARACTERS ? "\n… The rest is in Pi." : "";
		if (line.text) server?.helper.notify("addLine", { ...line, text: line.text.slice(0, MOST_LINE_CHARACTERS) + cut });
	}

	/** The links go to the screen only, never into the session. */
	function pair(): void {
		const [link] = server?.links ?? [];
		if (!server || !link) throw new UserError("GipPity is not running.", "Start it with /codex voice server.");
		const { ui, mode } = liveContext(host);
		const code = renderUnicodeCompact(link, { border: 2, invert: mode === "tui" }).split("\n");
		const advice = "Scan the code or open a link, then accept the certificate. Whoever has the link can drive Pi.";
		ui.notify(
			[
				"GipPity is running.",
				"",
				...(mode === "tui" ? code.map(blackOnWhite) : code),
				"",
				advice,
				...server.links,
			].join("\n"),
		);
	}

	function stop(): void {
		server?.unwatch?.();
		server?.helper.notify("stopServing");
		server?.release();
		server = undefined;
		onChange();
	}

	async function start(): Promise<void> {
		const lease = leaseHelper((cause) => {
			stop();
			host.tell(`GipPity has stopped. ${cause}`, "error");
		});
		const started: typeof server = { ...lease, links: [] };
		const { serverHost, serverPort } = host.settings().voice;
		server = started;
		try {
			started.links = await lease.helper.call("serve", { host: serverHost, port: serverPort, agentDir: host.agentDir });
		} catch (error) {
			if (server !== started) return;
			stop();
			throw error;
		}
		if (server !== started) return;
		const ctx = liveContext(host);
		const last = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "message");
		if (last?.message.role === "assistant") addLine({ from: "assistant", text: textOf(last.message) });
		show({ project: basename(ctx.cwd) });
		started.unwatch = watchPi(host, show, addLine);
		onChange();
		pair();
	}

	return {
		show,
		addLine,
		pair,
		stop,
		isOn: () => server !== undefined,
		async toggle(): Promise<void> {
			if (!server) return start();
			// A server that is still starting could not be told to stop.
			if (server.links.length === 0) return;
			stop();
			host.tell("GipPity has stopped, and its links no longer work.");
		},
	};
}
