/** Dictation into Pi's editor. */

import { explainError, UserError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import type { Endpoint } from "../../src/voice/helper.ts";
import { dictationEndpoint } from "../../src/voice/service.ts";
import { insertWords } from "../../src/voice/text-edits.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { codexLogin } from "../host/login.ts";
import { audioSetup, type HelperLease, type LeaseHelper, nameDevicesOnFirstUse } from "./helper.ts";

/** One dictation. The helper keeps its audio until the lease is released, so that a failed one can be retried. */
interface Recording extends HelperLease {
	id: string;
	/** Resolves to whether the microphone opened. */
	started: Promise<boolean>;
	listening: boolean;
	/** What a failed attempt has put in the editor. */
	partial: string;
}

export async function transcriptionEndpoint(host: Host): Promise<Endpoint> {
	const ctx = liveContext(host);
	return dictationEndpoint(await codexLogin(ctx), ctx.sessionManager.getSessionId());
}

export function createDictation(host: Host, leaseHelper: LeaseHelper, onChange: () => void) {
	/** The recording whose microphone is open. */
	let current: Recording | undefined;
	/** The latest recording whose transcription failed, kept for a retry. */
	let failed: Recording | undefined;
	const transcribing = new Set<Recording>();
	/** Texts reach the editor in the order in which they were spoken. */
	let writing: Promise<unknown> = Promise.resolve();

	function discard(recording: Recording): void {
		if (current === recording) current = undefined;
		if (failed === recording) failed = undefined;
		transcribing.delete(recording);
		recording.release();
		onChange();
	}

	async function open(recording: Recording): Promise<void> {
		await transcriptionEndpoint(host);
		const inUse = await recording.helper.call("dictate", recording.id, audioSetup(host));
		recording.listening = true;
		nameDevicesOnFirstUse(host, inUse);
		onChange();
	}

	async function start(): Promise<void> {
		const started = Promise.withResolvers<boolean>();
		const lease = leaseHelper((cause) => {
			discard(recording);
			host.tell(`Dictation has stopped. ${cause}`, "error");
		});
		const recording: Recording = {
			...lease,
			id: crypto.randomUUID(),
			started: started.promise,
			listening: false,
			partial: "",
		};
		current = recording;
		onChange();
		try {
			await open(recording);
		} catch (error) {
			discard(recording);
			if (host.context()) throw error;
		} finally {
			started.resolve(recording.listening);
		}
	}

	function writeToEditor(recording: Recording, text: string, error: string | undefined): void {
		const ui = host.context()?.ui;
		if (text) ui?.setEditorText(insertWords(ui.getEditorText(), recording.partial, text));
		if (!error) {
			if (!text) host.tell("Dictation heard no words.", "warning");
			discard(recording);
			return;
		}
		if (failed) discard(failed);
		failed = recording;
		recording.partial = text;
		transcribing.delete(recording);
		onChange();
		host.tell(`Dictation is incomplete: ${error}\nThe recording is kept. Try again with /codex voice retry.`, "error");
	}

	async function transcribe(recording: Recording): Promise<void> {
		transcribing.add(recording);
		onChange();
		if (!(await recording.started)) return;
		const result = recording.helper
			.call("transcribe", recording.id)
			.catch((error) => ({ text: "", error: explainError(error) }));
		const written = Promise.all([result, writing]).then(([{ text, error }]) => {
			if (transcribing.has(recording)) writeToEditor(recording, inert(text), error);
		});
		writing = written.catch(() => {});
		await written;
	}

	async function finish(): Promise<void> {
		const recording = current;
		current = undefined;
		if (recording) await transcribe(recording);
	}

	return {
		finish,
		toggle: () => (current ? finish() : start()),
		status(): string | undefined {
			if (current) return current.listening ? "listening" : "starting";
			return transcribing.size > 0 ? "transcribing" : failed && "failed";
		},
		retry(): Promise<void> {
			const recording = failed;
			if (!recording) throw new UserError("There is no failed dictation to retry.");
			failed = undefined;
			return transcribe(recording);
		},
		async trouble(cause: string, fatal: boolean): Promise<void> {
			host.tell(fatal ? cause : `${cause}\nDictation is still recording, and will try again at the end.`, "warning");
			if (fatal) await finish();
		},
		discard(): void {
			for (const recording of [current, failed, ...transcribing]) if (recording) discard(recording);
		},
	};
}
