/**
 * GipPity, the phone remote: starts and stops its server in the helper, and does in Pi what a phone asks for.
 * `publisher.ts` sends the phones what they show, which comes from `activity.ts`, `conversation.ts` and `steps.ts`.
 */
import type { ExtensionUIContext, SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import { renderUnicodeCompact } from "uqr";
import { UserError } from "../../../src/common/errors.ts";
import { inert } from "../../../src/common/text.ts";
import type { PiRequest, View } from "../../../src/voice/phone.ts";
import type { Host } from "../../host/host.ts";
import { liveContext } from "../../host/live.ts";
import type { ShellService } from "../../shell/index.ts";
import type { HelperLease, LeaseHelper } from "../helper.ts";
import type { PromptQueue } from "../prompt-queue.ts";
import { type Publisher, startPublisher } from "./publisher.ts";

/** A word after a slash, such as `/new` or `/skill:review`, but not a path such as `/etc/hosts`. */
const SLASH_COMMAND = /^\s*\/[a-z][\w:-]*(\s|$)/i;
const SHUTDOWN_CAUSES: Record<SessionShutdownEvent["reason"], string> = {
	new: "/new started another session",
	resume: "Pi switched to another session",
	fork: "the session was forked",
	reload: "Pi reloaded its extensions",
	quit: "Pi has quit",
};
/** A camera needs dark on light, whatever the terminal's own colours. */
const blackOnWhite = (line: string) => `\x1b[38;5;16;48;5;231m${line}\x1b[39;49m`;

/** What the phone remote needs to list and stop the commands that run in the background. */
export type BackgroundCommands = Pick<ShellService, "live" | "stop" | "onChange">;

export interface RemoteServices {
	leaseHelper: LeaseHelper;
	prompts: PromptQueue;
	commands: BackgroundCommands | undefined;
	callView(): View["call"];
	/** Runs when the server has started or stopped. */
	onChange(): void;
}

function appendToEditor(ui: ExtensionUIContext, text: string): void {
	ui.setEditorText([ui.getEditorText(), inert(text)].filter(Boolean).join("\n\n"));
}

export function createRemote(host: Host, { leaseHelper, prompts, commands, callView, onChange }: RemoteServices) {
	/** `links` is empty, and there is no publisher, while the server is starting. */
	let server: (HelperLease & { links: string[]; publisher?: Publisher }) | undefined;
	let notice: View["notice"];
	let noticeCount = 0;

	const refresh = () => server?.publisher?.publishSoon();
	const refreshNow = () => server?.publisher?.publish();
	host.questions.onChange(refresh);
	commands?.onChange(refresh);

	/** Shows a problem on the phones until the next prompt or call. */
	function setNotice(text: string | undefined): void {
		notice = text ? { id: ++noticeCount, text } : undefined;
		refresh();
	}

	/** Shows the QR code and the links. They go to the screen only, never into the session. */
	function pair(): void {
		const [link] = server?.links ?? [];
		if (!server || !link) throw new UserError("GipPity is not running.", "Start it with /codex voice server.");
		const { ui, mode } = liveContext(host);
		const code = renderUnicodeCompact(link, { border: 2, invert: mode === "tui" }).split("\n");
		const drawn = mode === "tui" ? code.map(blackOnWhite) : code;
		const advice = "Scan the code or open a link, then accept the certificate. Whoever has the link can drive Pi.";
		ui.notify(["GipPity is running.", "", ...drawn, "", advice, ...server.links].join("\n"));
	}

	/** Stops the server, and tells the phones why. Resolves to the text for the draft that no phone has received. */
	async function stop(reason: string): Promise<string> {
		const stopping = server;
		if (!stopping) return "";
		server = notice = undefined;
		stopping.publisher?.stop();
		onChange();
		// A helper that has died has nothing left to report.
		const unreceived = await stopping.helper.call("stopServing", reason).catch(() => "");
		stopping.release();
		return unreceived;
	}

	async function start(): Promise<void> {
		const lease = leaseHelper((cause) => {
			void stop(cause);
			host.tell(`GipPity has stopped. ${cause}`, "error");
		});
		const starting: typeof server = { ...lease, links: [] };
		const { serverHost, serverPort } = host.settings().voice;
		server = starting;
		try {
			const address = { host: serverHost, port: serverPort, agentDir: host.agentDir };
			starting.links = await lease.helper.call("serve", address);
		} catch (error) {
			if (server !== starting) return;
			await stop("GipPity could not start.");
			throw error;
		}
		if (server !== starting) return;
		starting.publisher = startPublisher(host, lease, () => ({
			call: callView(),
			queued: prompts.texts(),
			backgroundCommands: commands?.live() ?? [],
			notice,
		}));
		starting.publisher.publish();
		onChange();
		pair();
	}

	function addToEditor(text: string): void {
		const ui = host.context()?.ui;
		if (!text || !ui) return;
		appendToEditor(ui, text);
		host.tell("Text from the phone that was never sent is now in the editor.", "warning");
	}

	/** Rejects if Pi cannot run the prompt, and the text then stays in the phone's draft. */
	async function takePrompt(text: string): Promise<void> {
		if (SLASH_COMMAND.test(text))
			throw new UserError("Slash commands are not run from the phone.", "Type it in Pi, or start with another word.");
		const { model, modelRegistry } = liveContext(host);
		if (!model) throw new UserError("Pi has no model selected.", "In Pi, run /login or /model.");
		if (!modelRegistry.hasConfiguredAuth(model) && !(await modelRegistry.getProviderAuth(model.provider)))
			throw new UserError(`Pi is not logged in to ${model.provider}.`, "In Pi, run /login.");
		setNotice(undefined);
		prompts.add({
			text,
			takeBack(reason) {
				if (!server) return addToEditor(text);
				server.helper.notify("putBackInDraft", text);
				setNotice(`${reason} It is back in the draft.`);
			},
			undoTakeBack() {
				server?.helper.notify("takeOutOfDraft", text);
				setNotice("Pi has started on your message after all.");
			},
		});
		// The page shows the text as queued before it leaves the draft.
		refreshNow();
	}

	async function handleRequest(request: Extract<PiRequest, { type: "abort" | "answer" | "stop-command" }>) {
		if (request.type === "stop-command") {
			await commands?.stop(request.id);
		} else if (request.type === "abort") {
			if (request.run === server?.publisher?.currentRun() && !liveContext(host).isIdle()) prompts.stopRun();
		} else if (!host.questions.answer(request.questionId, { choice: request.choice, message: request.message })) {
			throw new UserError("That question is no longer open.");
		}
	}

	return {
		refresh,
		refreshNow,
		setNotice,
		pair,
		takePrompt,
		handleRequest,
		compactionBegan: () => server?.publisher?.compactionBegan(),
		isOn: () => server !== undefined,
		/** Stops the server with the session. Resolves to what the user is told about that, if it was running. */
		async shutDown({ reason }: SessionShutdownEvent, ui: ExtensionUIContext): Promise<string | undefined> {
			if (!server) return undefined;
			prompts.giveUpAll("The session ended before Pi read your message.");
			const stopped = `GipPity has stopped, because ${SHUTDOWN_CAUSES[reason]}.`;
			const unreceived = await stop(stopped);
			if (unreceived && reason === "quit") host.tell(`This text from the phone was never sent:\n${unreceived}`);
			else if (unreceived) appendToEditor(ui, unreceived);
			return `${stopped} Start it again with /codex voice server.`;
		},
		async toggle(): Promise<void> {
			if (!server) return start();
			// A server that is still starting could not be told to stop.
			if (server.links.length === 0) return;
			addToEditor(await stop("GipPity was stopped in Pi."));
			host.tell("GipPity has stopped, and its links no longer work.");
		},
	};
}
