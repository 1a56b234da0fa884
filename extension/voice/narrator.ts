/** Carries Pi's work to a call: progress as it streams, and each answer to the task that asked for it. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Utterance } from "../../src/voice/call-events.ts";
import { speakableLength } from "../../src/voice/progress.ts";
import type { Host } from "../host/host.ts";
import { textOf } from "./message-text.ts";

/** How long a reply streams before its start is spoken. A reply that ends sooner is sent whole, as the answer. */
const PROGRESS_MS = 400;
const MAX_CHARACTERS = 12_000;

export interface Narrator {
	/** Notes that a task is about to be given to Pi, so that its answer can be sent back under its id. */
	expect(id: string, text: string): void;
	stop(): void;
}

export function startNarrator(host: Host, send: (utterance: Utterance) => void): Narrator {
	/** The tasks that were given to Pi, and that it has not read yet. */
	let expected: { id: string; text: string }[] = [];
	/** The tasks that Pi has read and not yet answered. */
	const unanswered: string[] = [];
	let reply: AssistantMessage | undefined;
	/** How many characters of `reply` were already spoken as progress. */
	let spoken = 0;
	let timer: NodeJS.Timeout | undefined;

	function say(channel: Utterance["channel"], full: string, task?: string): void {
		const cut = full.length > MAX_CHARACTERS ? "\n(The rest is on screen.)" : "";
		const text = full.slice(0, MAX_CHARACTERS).toWellFormed().trim() + cut;
		if (text) send({ channel, text, task });
	}

	function answer(text: string): void {
		const latest = unanswered.pop();
		for (const id of unanswered.splice(0)) say("commentary", "Pi answers this together with the next task.", id);
		say("speakable", text, latest);
	}

	function sayProgress(): void {
		timer = undefined;
		const text = reply ? textOf(reply) : "";
		const end = speakableLength(text, spoken);
		say("speakable", text.slice(spoken, end));
		spoken = end;
	}

	function readPrompt(text: string): void {
		const task = expected.find((candidate) => text.includes(candidate.text));
		expected = expected.filter((candidate) => candidate !== task);
		if (task) unanswered.push(task.id);
		else say("commentary", `The user typed this to Pi: ${text}`);
	}

	function finishReply(message: AssistantMessage): void {
		const rest = textOf(message).slice(spoken);
		clearTimeout(timer);
		[reply, spoken, timer] = [message, 0, undefined];
		if (message.stopReason === "toolUse") say("speakable", rest);
		// A failure is reported only when the run settles, because Pi may still retry it.
		else if (message.stopReason !== "error" && message.stopReason !== "aborted" && rest.trim()) answer(rest);
	}

	const { pi } = host;
	const subscriptions = [
		pi.on("message_start", ({ message }) => void (message.role === "user" && readPrompt(textOf(message)))),
		pi.on("message_end", ({ message }) => void (message.role === "assistant" && finishReply(message))),
		pi.on("message_update", ({ message, assistantMessageEvent: update }) => {
			if (message.role !== "assistant") return;
			reply = message;
			if (update.type === "text_delta") timer ??= setTimeout(sayProgress, PROGRESS_MS);
			// Only the Responses APIs stream summaries of the reasoning. The others stream raw thoughts, too long to speak.
			const summarised = update.type === "thinking_end" && message.api.endsWith("responses");
			if (summarised && host.settings().voice.forwardReasoningSummaries) say("speakable", update.content);
		}),
		pi.on("ui_prompt_start", ({ title = "a question" }, ctx) => {
			if (!ctx.isIdle()) say("speakable", `Pi is waiting for the user's answer on screen: ${title.split("\n")[0]}`);
		}),
		pi.on("agent_settled", ({ aborted }) => {
			if (aborted) unanswered.push(...expected.splice(0).map(({ id }) => id));
			if (reply?.stopReason === "error" && !aborted) answer(`Pi failed: ${reply.errorMessage}`);
			else if (unanswered.length > 0)
				answer(aborted ? "The user stopped Pi before it finished." : "Pi ended without a reply.");
			reply = undefined;
		}),
	];

	return {
		expect: (id, text) => void expected.push({ id, text }),
		stop() {
			clearTimeout(timer);
			for (const unsubscribe of subscriptions) unsubscribe();
		},
	};
}
