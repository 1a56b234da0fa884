/** Questions to the user. Each is a dialog in Pi, and can also be answered from elsewhere, such as the phone remote. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { inert } from "../../src/common/text.ts";
import type { Keyboard } from "./keyboard.ts";

export interface Choice<Id extends string = string> {
	id: Id;
	label: string;
	/** With this prompt, picking the choice goes on to ask for a line of text. */
	messagePrompt?: string;
}

export interface Question<Id extends string = string> {
	title: string;
	/** Plain text under the title, such as the command or diff to approve. */
	body?: string;
	/** The first is preselected. */
	choices: readonly Choice<Id>[];
}

export interface Answer<Id extends string = string> {
	choice: Id;
	/** What the user typed for a choice with a `messagePrompt`. */
	message?: string;
}

export interface OpenQuestion extends Question {
	id: string;
}

export interface Questions {
	/** Resolves to undefined when there is no UI, the user dismisses the dialog, `signal` fires or the session ends. */
	ask<Id extends string>(question: Question<Id>, signal?: AbortSignal): Promise<Answer<Id> | undefined>;
	/** The questions that wait for an answer, oldest first. */
	open(): OpenQuestion[];
	/** Answers an open question and closes its dialog. False when it is no longer open or has no such choice. */
	answer(id: string, answer: Answer): boolean;
	/** Runs whenever a question opens or closes. */
	onChange(listener: () => void): void;
}

export function createQuestions(
	context: () => ExtensionContext | undefined,
	keyboard: Keyboard,
): Questions & { dismissAll(): void } {
	const waiting = new Map<string, { question: Question; settle(answer: Answer | undefined): void }>();
	const listeners: (() => void)[] = [];
	/** Older releases of Pi replace an open dialog with the next, so ours take turns. */
	let lastDialog: Promise<unknown> = Promise.resolve();

	function announceChange(): void {
		for (const listener of listeners) listener();
	}

	async function ask<Id extends string>(question: Question<Id>, signal?: AbortSignal) {
		const ctx = context();
		if (!ctx?.hasUI || signal?.aborted) return undefined;
		const id = crypto.randomUUID();
		const closed = new AbortController();
		const { promise, resolve: settle } = Promise.withResolvers<Answer | undefined>();
		const dismiss = () => settle(undefined);
		signal?.addEventListener("abort", dismiss, { signal: closed.signal });
		waiting.set(id, { question, settle });
		announceChange();
		lastDialog = lastDialog.then(() => showDialog(ctx, keyboard, question, closed.signal)).then(settle, dismiss);
		const answer = await promise;
		closed.abort();
		waiting.delete(id);
		announceChange();
		return answer as Answer<Id> | undefined;
	}

	return {
		ask,
		open: () => [...waiting].map(([id, { question }]) => ({ ...question, id })),
		answer(id, answer) {
			const { question, settle } = waiting.get(id) ?? {};
			if (!question?.choices.some((choice) => choice.id === answer.choice)) return false;
			settle?.(answer);
			return true;
		},
		onChange: (listener) => void listeners.push(listener),
		dismissAll() {
			for (const { settle } of waiting.values()) settle(undefined);
		},
	};
}

async function showDialog(
	ctx: ExtensionContext,
	keyboard: Keyboard,
	{ title, body, choices }: Question,
	signal: AbortSignal,
): Promise<Answer | undefined> {
	if (signal.aborted) return undefined;
	const labels = choices.map(({ label }) => inert(label));
	const text = { title: inert(title), body: inert(body ?? ""), labels };
	const picked =
		ctx.mode === "tui"
			? await (await import("./terminal-question.ts")).selectInTerminal(ctx, keyboard, text, signal)
			: await ctx.ui.select(body ? `${text.title}\n\n${text.body}` : text.title, labels, { signal });
	const choice = choices[labels.indexOf(picked as string)];
	if (!choice?.messagePrompt) return choice && { choice: choice.id };
	const message = await ctx.ui.input(inert(choice.messagePrompt), undefined, { signal });
	return { choice: choice.id, message: message?.trim() || undefined };
}
