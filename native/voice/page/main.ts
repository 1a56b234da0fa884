/**
 * The phone's page. This file joins its parts, and says what each tap and each message from the server does.
 *
 * link.ts, pairing.ts   The connection, and the secret that it needs
 * draft.ts              The message box, which all phones share
 * voice.ts, audio.ts    The call and dictation, and the microphone and speaker behind them
 * conversation.ts, markdown.ts, panels.ts, draw.ts, theme.ts   Drawing
 */
import type { PhoneRequest, ToPhone, View } from "../../../src/voice/phone.ts";
import { scrollToEnd, updateConversation, updateQueued } from "./conversation.ts";
import { element } from "./dom.ts";
import { DraftBox } from "./draft.ts";
import { draftArea, draw, drawLevel, drawTheme, type PageState } from "./draw.ts";
import { Link } from "./link.ts";
import { createPanels } from "./panels.ts";
import { PhoneVoice } from "./voice.ts";

const state: PageState = { sending: false, problem: "" };
const linkInput = element<HTMLInputElement>("link");

const link: Link = new Link({
	opened() {
		state.closingReason = undefined;
		linkInput.value = "";
		link.post({ type: "draft", update: draft.shared.state() });
	},
	message: receive,
	audio: (frame) => voice.play(frame),
	stateChanged: () => voice.refresh(),
});
const draft = new DraftBox(draftArea, {
	edited: (update) => link.post({ type: "draft", update }),
	changed: update,
	refused: showProblem,
});
const voice = new PhoneVoice(link, draft, { changed: update, problem: showProblem, level: drawLevel });
const showPanels = createPanels(request);

function update(changes: Partial<PageState> = {}): void {
	draw(link.state, voice, Object.assign(state, changes));
}

function showProblem(problem: string): void {
	update({ problem });
}

/** Never rejects: a failure is shown. */
function request(wanted: PhoneRequest): Promise<void> {
	return link.request(wanted).catch((error) => showProblem(error.message));
}

function showView(view: View): void {
	const before = state.view?.notice;
	if (view.notice && view.notice.id !== before?.id) state.problem = view.notice.text;
	else if (!view.notice && state.problem === before?.text) state.problem = "";
	state.view = view;
	drawTheme(view.theme);
	showPanels(view);
	updateQueued(view.queued);
	voice.serverSaysCall(view.call);
}

function receive(message: ToPhone): void {
	if (message.type === "view") showView(message.view);
	else if (message.type === "conversation") updateConversation(message.order, message.changed);
	else if (message.type === "draft") draft.mergeFromServer(message.update);
	else if (message.type === "has-call") voice.serverSaysHasCall(message.hasCall);
	else if (message.type === "flush") voice.flush();
	else if (message.type === "closing") update({ closingReason: message.reason });
	else if (message.type === "dictation") {
		const problem = state.problem === state.dictationError ? "" : state.problem;
		update({ dictationError: message.error, problem });
	}
}

/** The text stays in the draft until the server deletes it, which it does once Pi has taken the text. */
async function send(): Promise<void> {
	if (element("send").disabled) return;
	update({ sending: true, problem: "" });
	scrollToEnd();
	const complete = await voice.finishDictation();
	const { text } = draft.shared;
	if (complete && text.trim()) await request({ type: "send", text, deletion: draft.shared.deletionOfAll() });
	update({ sending: false });
}

/** For a tap that starts something new, after which the last problem is no longer of interest. */
const clearingProblem = (action: () => unknown) => () => {
	update({ problem: "" });
	action();
};

element("talk").onclick = clearingProblem(() => voice.talk());
element("mute").onclick = () => voice.toggleMute();
element("hang-up").onclick = () => voice.hangUp();
element("dictate").onclick = clearingProblem(() =>
	voice.dictation === "listening" ? voice.finishDictation() : voice.startDictation(),
);
element("retry").onclick = clearingProblem(() => voice.retryDictation());
element("dismiss").onclick = () => update({ problem: "", dictationError: undefined });
element("abort").onclick = () => request({ type: "abort", run: state.view?.activity.run ?? 0 });
element("send").onclick = send;
draftArea.onkeydown = ({ key, ctrlKey, metaKey }) => void (key === "Enter" && (ctrlKey || metaKey) && send());
linkInput.oninput = () => link.pair(linkInput.value);
window.onhashchange = () => link.pair(location.hash);
window.ononline = () => link.pair();
// Another tab may have paired meanwhile, and a phone that wakes up should not wait for the next try.
document.onvisibilitychange = () => document.hidden || link.pair();

// The browser's own light or dark mode applies until Pi's theme arrives.
drawTheme({ appearance: matchMedia("(prefers-color-scheme: light)").matches ? "light" : "dark", colors: {} });
update();
link.pair(location.hash);
