/** The panels under the conversation: Pi's open questions, and the commands that run in the background. */
import type { PhoneQuestion, PiRequest, View } from "../../../src/voice/phone.ts";
import { create, element, keyedList } from "./dom.ts";
import { codeBlock } from "./markdown.ts";

/** Resolves once the request has been carried out or has failed. */
type Request = (request: PiRequest) => Promise<unknown>;

/** A tap this soon after a question appeared was aimed at whatever was there before. */
const STRAY_TAP_MS = 600;

function drawQuestion({ id, title, body, choices }: PhoneQuestion, request: Request): HTMLElement {
	const controls = create("fieldset", { disabled: true });
	const enable = () => controls.removeAttribute("disabled");
	setTimeout(enable, STRAY_TAP_MS);
	for (const { id: choice, label, messagePrompt } of choices) {
		const input = messagePrompt ? create("input", { placeholder: messagePrompt, ariaLabel: messagePrompt }) : undefined;
		const onclick = () => {
			controls.disabled = true;
			void request({ type: "answer", questionId: id, choice, message: input?.value.trim() || undefined }).then(enable);
		};
		controls.append(...(input ? [input] : []), create("button", { type: "button", onclick }, label));
	}
	const format = /^(@@|\+)/m.test(body ?? "") ? "diff" : "text";
	return create(
		"section",
		{ ariaLabel: "Question" },
		create("h2", {}, title),
		body && codeBlock(body, format),
		controls,
	);
}

function drawCommand({ id, command }: View["backgroundCommands"][number], request: Request): HTMLElement {
	const stop = create("button", { type: "button", className: "small", ariaLabel: `Stop ${command}` }, "Stop");
	stop.onclick = async () => {
		stop.disabled = true;
		await request({ type: "stop-command", id });
		stop.disabled = false;
	};
	return create("li", {}, create("code", {}, command), stop);
}

/** Returns the function that shows a view's questions and commands. */
export function createPanels(request: Request): (view: View) => void {
	const byId = ({ id }: { id: string | number }) => id;
	const showQuestions = keyedList(element("questions"), byId, (each: PhoneQuestion) => drawQuestion(each, request));
	const showCommands = keyedList<View["backgroundCommands"][number]>(element("commands"), byId, (each) =>
		drawCommand(each, request),
	);
	return ({ questions, backgroundCommands }) => {
		// One at a time, as in the terminal.
		showQuestions(questions.slice(0, 1));
		showCommands(backgroundCommands);
		element("background").hidden = backgroundCommands.length === 0;
	};
}
