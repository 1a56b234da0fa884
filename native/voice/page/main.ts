/** The phone page: its state, and what taps and Pi's messages do to it. */
import { completeWords } from "../../../src/voice/draft.ts";
import { meterLevel } from "../../../src/voice/pcm.ts";
import { MAX_DRAFT_LENGTH, type ToPhone, type Transcript, type View } from "../../../src/voice/phone.ts";
import { openAudio, type PhoneAudio } from "./audio.ts";
import { draft, draw, drawLine, drawTheme, element, type State } from "./draw.ts";
import { createLink } from "./link.ts";

const state: State = { link: "offline", talking: false, dictation: "off", sending: false, problem: "" };
let audio: PhoneAudio | undefined;
let opening = false;
/** The draft was changed while Pi could not be told. */
let editedOffline = false;

const link = createLink({
	message: receive,
	audio: (frame) => audio?.player.play(frame),
	closed: (why) => update({ link: why, talking: false, dictation: "off", sending: false }),
});

function update(changes: Partial<State> = {}): void {
	Object.assign(state, changes);
	if (!state.talking && state.dictation !== "listening") {
		audio?.close();
		audio = undefined;
	}
	draw(state);
}

function show(view: Partial<View>): void {
	if (view.theme) drawTheme(view.theme);
	update(view);
}

function receive(message: ToPhone): void {
	switch (message.type) {
		case "hello":
			if (editedOffline || (draft.value && !message.draft)) link.send({ type: "draft", text: draft.value });
			else draft.value = message.draft;
			editedOffline = false;
			state.link = "online";
			show(message.view);
			element("lines").replaceChildren();
			message.lines.forEach(drawLine);
			break;
		case "view":
			show(message.view);
			break;
		case "line":
			drawLine(message.line);
			break;
		case "draft":
			draft.value = message.text;
			update();
			break;
		case "sent":
			// What was typed since stays.
			editDraft(draft.value.replace(message.text, ""));
			update({ sending: false });
			break;
		case "transcript":
			takeTranscript(message.transcript);
			break;
		case "error":
			update({ problem: message.text, sending: false });
			break;
		case "flush":
			audio?.player.flush();
			break;
		case "released":
			update({ talking: false });
	}
}

function editDraft(text = draft.value): void {
	if (draft.value !== text) draft.value = text;
	editedOffline = state.link !== "online";
	if (text.length <= MAX_DRAFT_LENGTH) link.send({ type: "draft", text });
	update();
}

function takeTranscript({ text, error }: Transcript): void {
	if (text) editDraft(completeWords(draft.value, state.partial ?? "", text, draft.selectionEnd));
	const problem = error ? `Dictation is incomplete: ${error}` : text ? "" : "Dictation heard no words.";
	update({ dictation: "off", problem, partial: error ? text : undefined });
}

function hear(frame: Int16Array<ArrayBuffer>): void {
	const live = state.dictation === "listening" || !state.call?.muted;
	document.documentElement.style.setProperty("--level", String(live ? meterLevel(frame) : 0));
	link.sendAudio(live ? frame : frame.fill(0));
}

function finishDictation(type: "finish" | "retry"): void {
	link.send({ type });
	update({ dictation: "transcribing", problem: "" });
}

function microphoneLost(): void {
	if (state.dictation === "listening") finishDictation("finish");
	update({ talking: false, problem: "The microphone was taken away." });
}

async function withMicrophone(type: "talk" | "dictate", changes: Partial<State>): Promise<void> {
	if (opening) return;
	opening = true;
	try {
		audio ??= await openAudio(hear, microphoneLost);
		link.send({ type });
		update(state.link === "online" ? { ...changes, problem: "" } : {});
	} catch (error) {
		update({ problem: `The microphone cannot be used. Allow it for this site. (${(error as Error).message})` });
	} finally {
		opening = false;
	}
}

function send(): void {
	if (element("send").disabled) return;
	if (draft.value.length > MAX_DRAFT_LENGTH) {
		update({ problem: `A message can have ${MAX_DRAFT_LENGTH.toLocaleString()} characters at most.` });
		return;
	}
	link.send({ type: "prompt", text: draft.value });
	update({ sending: true, problem: "", partial: undefined });
}

element("talk").onclick = () => withMicrophone("talk", { talking: true });
element("mute").onclick = () => link.send({ type: "mute", muted: !state.call?.muted });
element("hang-up").onclick = () => link.send({ type: "hang-up" });
element("abort").onclick = () => link.send({ type: "abort" });
element("retry").onclick = () => finishDictation("retry");
element("send").onclick = send;
element("dictate").onclick = () =>
	state.dictation === "listening"
		? finishDictation("finish")
		: withMicrophone("dictate", { dictation: "listening", partial: undefined });
element("link").oninput = () => link.pair(element<HTMLInputElement>("link").value);
draft.oninput = () => editDraft();
draft.onkeydown = ({ key, ctrlKey, metaKey }) => void (key === "Enter" && (ctrlKey || metaKey) && send());
window.onhashchange = () => link.pair(location.hash);
link.pair(location.hash);
