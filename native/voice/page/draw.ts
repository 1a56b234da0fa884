/** Draws the page from its state. Whatever Pi or a person wrote goes in as text, never as markup. */
import type { Line, View } from "../../../src/voice/phone.ts";

export interface State extends Partial<View> {
	link: "offline" | "unpaired" | "online";
	/** This device has the call's audio. */
	talking: boolean;
	dictation: "off" | "listening" | "transcribing";
	/** A prompt is on its way to Pi. */
	sending: boolean;
	problem: string;
	/** What a failed dictation put in the draft, for as long as it can be retried. */
	partial?: string;
}

export const element = <T extends HTMLElement = HTMLButtonElement>(id: string) => document.getElementById(id) as T;
export const draft = element<HTMLTextAreaElement>("draft");

const MOST_LINES = 200;
const ACTIVITY = { idle: "Ready", working: "Working", waiting: "Answer in Pi" };
const PHASES = { off: "Connecting…", connecting: "Connecting…", reconnecting: "Reconnecting…", live: "Listening" };
const PLACEHOLDERS = { off: "Message Pi", listening: "Listening…", transcribing: "Transcribing…" };

function drawHeader({ link, project = "", activity }: State): void {
	const shown = link === "online" ? activity : undefined;
	const output = element("activity");
	output.dataset.state = shown?.state ?? link;
	if (shown) output.textContent = [ACTIVITY[shown.state], shown.detail].filter(Boolean).join(": ");
	else if (link === "unpaired") output.textContent = "Not paired";
	else output.textContent = activity ? "Pi cannot be reached. Trying again…" : "Connecting to Pi…";
	element("project").textContent = link === "unpaired" ? "" : project;
	element("abort").hidden = !shown || shown.state === "idle";
}

function drawCall({ link, talking, call = { phase: "off", muted: false } }: State): void {
	const inCall = link === "online" && call.phase !== "off";
	const here = call.muted && call.phase === "live" ? "Muted" : PHASES[call.phase];
	element("talk-label").textContent = talking ? here : inCall ? "Move call here" : "Talk to Pi";
	element("talk").dataset.here = String(talking);
	element("talk").disabled = talking || link !== "online";
	element("hang-up").hidden = element("mute").hidden = !inCall;
	element("mute").textContent = call.muted ? "Unmute" : "Mute";
	element("mute").ariaPressed = String(call.muted);
}

function drawComposer({ link, dictation, sending, problem, partial }: State): void {
	element("problem").hidden = !problem;
	element("problem-text").textContent = problem;
	element("retry").hidden = partial === undefined;
	element("dictate").ariaPressed = String(dictation === "listening");
	element("dictate").disabled = link !== "online" || dictation === "transcribing";
	element("send").disabled = link !== "online" || sending || !draft.value.trim();
	draft.placeholder = PLACEHOLDERS[dictation];
	draft.style.height = "0";
	draft.style.height = `${draft.scrollHeight + 2}px`;
}

export function draw(state: State): void {
	element("unpaired").hidden = state.link !== "unpaired";
	element("paired").hidden = state.link === "unpaired" || !state.activity;
	drawHeader(state);
	drawCall(state);
	drawComposer(state);
}

/** The microphone's, from 0 to 1. */
export function drawLevel(level: number): void {
	document.documentElement.style.setProperty("--level", String(level));
}

export function drawTheme({ appearance, colors }: View["theme"]): void {
	const root = document.documentElement;
	root.dataset.appearance = appearance;
	for (const [name, color] of Object.entries(colors)) root.style.setProperty(`--${name}`, color);
	document
		.querySelector("meta[name=theme-color]")
		?.setAttribute("content", getComputedStyle(root).getPropertyValue("--page"));
}

export function drawLine({ from, text, spoken }: Line): void {
	const lines = element("lines");
	// Someone who has scrolled up is reading.
	const following = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 80;
	const line = Object.assign(document.createElement("p"), { className: spoken ? `${from} spoken` : from, dir: "auto" });
	// Fenced code keeps its columns. Every character is still shown as it was written.
	const asCode = (textContent: string) => Object.assign(document.createElement("code"), { textContent });
	line.append(...text.split(/(^```.*?^```$\n?)/ms).map((part, at) => (at % 2 ? asCode(part) : part)));
	lines.append(line);
	if (lines.childElementCount > MOST_LINES) lines.firstElementChild?.remove();
	if (following || from === "user") line.scrollIntoView();
}

/** Keeps the latest line in view when a keyboard, a long draft or a problem takes room from the conversation. */
export function anchorLines(): void {
	const lines = element("lines");
	let height = 0;
	new ResizeObserver(() => {
		lines.scrollTop += Math.max(0, height - lines.clientHeight);
		height = lines.clientHeight;
	}).observe(lines);
}
