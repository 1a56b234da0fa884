/** Draws the header, the call's buttons and the message box from the page's state. */
import type { View } from "../../../src/voice/phone.ts";
import { element, setText } from "./dom.ts";
import type { LinkState } from "./link.ts";
import { paletteOf } from "./theme.ts";
import type { PhoneVoice } from "./voice.ts";

export interface PageState {
	view?: View;
	/** Send was tapped, and Pi has not taken the text yet. */
	sending: boolean;
	/** What went wrong last, until the user dismisses it or goes on. */
	problem: string;
	/** Why the latest dictation is incomplete, while it can be retried. */
	dictationError?: string;
	/** Why the server stopped, if it said so. */
	closingReason?: string;
}

const LINK_STATES = { connecting: "Connecting…", offline: "Offline. Trying again…", unpaired: "Not paired" };
const CALL_PHASES = { off: "Connecting…", connecting: "Connecting…", reconnecting: "Reconnecting…", live: "Listening" };
const PLACEHOLDERS = { off: "Message Pi", listening: "Listening…", transcribing: "Transcribing…" };

export const draftArea = element<HTMLTextAreaElement>("draft");

function activityText({ activity, questions, backgroundCommands }: View): string {
	if (questions.length > 0) return "Waiting for your answer";
	const { text } = activity;
	const stillBusy = activity.state === "idle" && backgroundCommands.length > 0;
	return stillBusy ? `${text} · ${backgroundCommands.length} in the background` : text;
}

function drawHeader(link: LinkState, view: View | undefined): void {
	const current = link === "online" ? view : undefined;
	element("activity").dataset.state = current?.questions.length ? "waiting" : (current?.activity.state ?? link);
	setText("activity", current ? activityText(current) : LINK_STATES[link === "online" ? "connecting" : link]);
	setText("project", link === "unpaired" ? "" : (view?.project ?? ""));
	element("abort").hidden = link === "unpaired" || !view || view.activity.state === "idle";
}

function drawCall(link: LinkState, { talking, call }: PhoneVoice): void {
	const inCall = call.phase !== "off";
	const phase = link === "online" ? call.phase : "reconnecting";
	const here = call.muted && phase === "live" ? "Muted" : CALL_PHASES[phase];
	setText("talk-label", talking ? here : inCall ? "Move call here" : "Talk to Pi");
	element("talk").dataset.here = String(talking);
	element("talk").disabled = talking || link !== "online";
	element("hang-up").hidden = element("mute").hidden = !inCall;
	setText("mute", call.muted ? "Unmute" : "Mute");
	element("mute").dataset.muted = String(call.muted);
}

function sendingText(link: LinkState, dictation: PhoneVoice["dictation"]): string {
	if (link !== "online") return "Sending when back online…";
	return dictation === "off" ? "" : "Sending after the dictated words…";
}

function drawComposer(link: LinkState, { dictation }: PhoneVoice, state: PageState): void {
	const problem = state.problem || state.dictationError || "";
	element("problem").hidden = !problem;
	setText("problem-text", problem);
	element("retry").hidden = problem !== state.dictationError || dictation !== "off";
	setText("sending", state.sending ? sendingText(link, dictation) : "");
	element("dictate").ariaPressed = String(dictation === "listening");
	element("dictate").disabled = dictation === "transcribing";
	element("send").disabled = state.sending || (dictation === "off" && !draftArea.value.trim());
	draftArea.placeholder = PLACEHOLDERS[dictation];
	fitDraftArea();
}

/** The row keeps its height while the area is measured. Otherwise the conversation would grow, and lose its position. */
function fitDraftArea(): void {
	const row = element<HTMLElement>("composer");
	row.style.minHeight = `${row.offsetHeight}px`;
	draftArea.style.height = "0";
	draftArea.style.height = `${draftArea.scrollHeight + 2}px`;
	row.style.minHeight = "";
}

export function draw(link: LinkState, voice: PhoneVoice, state: PageState): void {
	element("unpaired").hidden = link !== "unpaired";
	element("paired").hidden = link === "unpaired";
	setText("closing-reason", state.closingReason ?? "");
	setText("pair-command", state.closingReason ? "/codex voice server" : "/codex voice pair");
	element("kept").hidden = !draftArea.value.trim();
	drawHeader(link, state.view);
	drawCall(link, voice);
	drawComposer(link, voice, state);
}

/** Shows the microphone's level, from 0 to 1. */
export function drawLevel(level: number): void {
	document.documentElement.style.setProperty("--level", String(level));
}

export function drawTheme(theme: View["theme"]): void {
	const root = document.documentElement;
	const palette = paletteOf(theme);
	root.dataset.appearance = theme.appearance;
	for (const [name, color] of Object.entries(palette)) root.style.setProperty(`--${name}`, color);
	document.querySelector("meta[name=theme-color]")?.setAttribute("content", palette.page ?? "");
}
