/** Dictation into Pi's editor. */

import { explainError, UserError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { completeWords } from "../../src/voice/draft.ts";
import type { Endpoint } from "../../src/voice/hub.ts";
import { dictationEndpoint } from "../../src/voice/service.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { codexLogin } from "../host/login.ts";
import { audioSetup, type Hold, type HoldHub, introduceDevices } from "./link.ts";

/** One recording. The helper keeps its audio for as long as it is held. */
interface Take extends Hold {
	id: string;
	/** Resolves to whether the microphone opened. */
	started: Promise<boolean>;
	listening: boolean;
	/** What a failed attempt has put in the editor. */
	partial: string;
}

export async function transcriber(host: Host): Promise<Endpoint> {
	const ctx = liveContext(host);
	return dictationEndpoint(await codexLogin(ctx), ctx.sessionManager.getSessionId());
}

export function createDictation(host: Host, holdHub: HoldHub, onChange: () => void) {
	let recording: Take | undefined;
	let failed: Take | undefined;
	const transcribing = new Set<Take>();
	/** Texts reach the editor in the order in which they were spoken. */
	let writing: Promise<unknown> = Promise.resolve();

	function drop(take: Take): void {
		if (recording === take) recording = undefined;
		if (failed === take) failed = undefined;
		transcribing.delete(take);
		take.release();
		onChange();
	}

	async function open(take: Take): Promise<void> {
		await transcriber(host);
		const inUse = await take.hub.call("dictate", take.id, audioSetup(host));
		take.listening = true;
		introduceDevices(host, inUse);
		onChange();
	}

	async function start(): Promise<void> {
		const started = Promise.withResolvers<boolean>();
		const hold = holdHub((cause) => {
			drop(take);
			host.tell(`Dictation has stopped. ${cause}`, "error");
		});
		const take: Take = { ...hold, id: crypto.randomUUID(), started: started.promise, listening: false, partial: "" };
		recording = take;
		onChange();
		try {
			await open(take);
		} catch (error) {
			drop(take);
			if (host.context()) throw error;
		} finally {
			started.resolve(take.listening);
		}
	}

	function write(take: Take, text: string, error: string | undefined): void {
		const ui = host.context()?.ui;
		if (text) ui?.setEditorText(completeWords(ui.getEditorText(), take.partial, text));
		if (!error) {
			if (!text) host.tell("Dictation heard no words.", "warning");
			drop(take);
			return;
		}
		if (failed) drop(failed);
		failed = take;
		take.partial = text;
		transcribing.delete(take);
		onChange();
		host.tell(`Dictation is incomplete: ${error}\nThe recording is kept. Try again with /codex voice retry.`, "error");
	}

	async function transcribe(take: Take): Promise<void> {
		transcribing.add(take);
		onChange();
		if (!(await take.started)) return;
		const result = take.hub.call("transcribe", take.id).catch((error) => ({ text: "", error: explainError(error) }));
		const written = Promise.all([result, writing]).then(([{ text, error }]) => {
			if (transcribing.has(take)) write(take, inert(text), error);
		});
		writing = written.catch(() => {});
		await written;
	}

	async function finish(): Promise<void> {
		const take = recording;
		recording = undefined;
		if (take) await transcribe(take);
	}

	return {
		finish,
		toggle: () => (recording ? finish() : start()),
		status(): string | undefined {
			if (recording) return recording.listening ? "listening" : "starting";
			return transcribing.size > 0 ? "transcribing" : failed && "failed";
		},
		retry(): Promise<void> {
			const take = failed;
			if (!take) throw new UserError("There is no failed dictation to retry.");
			failed = undefined;
			return transcribe(take);
		},
		async trouble(cause: string, fatal: boolean): Promise<void> {
			host.tell(fatal ? cause : `${cause}\nDictation is still recording, and will try again at the end.`, "warning");
			if (fatal) await finish();
		},
		discard(): void {
			for (const take of [recording, failed, ...transcribing]) if (take) drop(take);
		},
	};
}
