/** The phone page: its state, and what taps and Pi's messages do to it. */
import { insertWords } from "../../../src/voice/draft.ts";
import { meterLevel } from "../../../src/voice/pcm.ts";
import { MAX_DRAFT_LENGTH, type ToPhone, type Transcript, type View } from "../../../src/voice/phone.ts";
import { openAudio, type PhoneAudio } from "./audio.ts";
import { anchorLines, draft, draw, drawLevel, drawLine, drawTheme, element, type State } from "./draw.ts";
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
	if (!opening) fitAudio();
	draw(state);
}

/** Keeps the speaker and the microphone open only while they are in use. */
function fitAudio(): void {
	if (state.dictation === "listening" || (state.talking && !state.call?.muted)) {
		audio?.listen().catch(microphoneRefused);
		return;
	}
	drawLevel(0);
	if (state.talking) return void audio?.stopListening();
	audio?.close();
	audio = undefined;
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
			element<HTMLInputElement>("link").value = "";
			show(message.view);
			element("lines").replaceChildren();
			message.lines.forEach(drawLine);
			if (message.incomplete) showOutcome(message.incomplete);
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

function takeTranscript(transcript: Transcript): void {
	if (transcript.text) editDraft(insertWords(draft.value, state.partial ?? "", transcript.text, draft.selectionEnd));
	showOutcome(transcript);
}

function showOutcome({ text, error }: Transcript): void {
	const problem = error ? `Dictation is incomplete: ${error}` : text ? "" : "Dictation heard no words.";
	update({ dictation: "off", problem, partial: error ? text : undefined });
}

function hear(frame: Int16Array<ArrayBuffer>): void {
	drawLevel(meterLevel(frame));
	link.sendAudio(frame);
}

function finishDictation(type: "finish" | "retry"): void {
	link.send({ type });
	update({ dictation: "transcribing", problem: "" });
}

function microphoneLost(): void {
	if (state.dictation === "listening") finishDictation("finish");
	update({ talking: false, problem: "The microphone was taken away." });
}

function microphoneRefused({ message }: Error): void {
	const problem = `The microphone cannot be used. Allow it for this site. (${message})`;
	update({ talking: false, dictation: "off", problem });
}

async function withMicrophone(type: "talk" | "dictate", changes: Partial<State>): Promise<void> {
	if (opening) return;
	opening = true;
	audio ??= openAudio(hear, microphoneLost);
	try {
		await audio.listen().finally(() => {
			opening = false;
		});
		link.send({ type });
		update(state.link === "online" ? { ...changes, problem: "" } : {});
	} catch (error) {
		microphoneRefused(error as Error);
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
// Until Pi's theme arrives.
drawTheme({ appearance: matchMedia("(prefers-color-scheme: light)").matches ? "light" : "dark", colors: {} });
anchorLines();
link.pair(location.hash);
